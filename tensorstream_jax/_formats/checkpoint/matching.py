"""Which entry of a checkpoint is a variable's."""

import functools
import warnings
from collections import Counter
from collections.abc import Container, Mapping, Sequence

from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, Entry, NotSaved, listed
from tensorstream_jax._formats.checkpoint.saved_graph import records_beside
from tensorstream_jax._formats.checkpoint.slots import pair_slots
from tensorstream_jax._formats.yaml_graph.records import GraphFile
from tensorstream_jax._formats.yaml_graph.slots import slots_in
from tensorstream_jax._graph.slots import Slot

_NODE_NAME = "variable_v2"  # In a slot's name, it stands for whichever variable was made then.


class Matcher:
    """Finds variables in a checkpoint.

    Args:
        checkpoint: Where to look.
        names: Of all the graph's variables, in order. Those not asked for still claim entries.
        slots: Those of them that belong to optimizers.
        given: The names of the variables to find, by the keys that the caller has for them.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        names: Sequence[str],
        slots: Mapping[str, Slot],
        given: Mapping[str, str],
    ) -> None:
        self._checkpoint, self._names, self._slots, self._given = checkpoint, names, slots, given
        self._present = set(checkpoint.keys)
        self._given_keys = {name: key for key, name in given.items()}

    def saved_keys(self) -> list[str]:
        """The key in the file for each given key. All that are missing are named in one error."""
        found = [self._find(key) for key in self._given]
        if missing := [key for key, entry in zip(self._given, found) if entry is None]:
            raise NotSaved(self._checkpoint.why_missing(missing))
        return [key for key in found if key is not None]

    def values(self, dtypes: Sequence[Types], shapes: Sequence[Dims]) -> list[HostArray]:
        """The value of each given variable, for its dtype and static shape."""
        keys = self.saved_keys()
        if self._slots_are_in_doubt(keys):
            warnings.warn(
                f"{self._checkpoint.path} does not say whose its optimizer's slots are, and lists "
                "its variables in another order than this model makes them. If the model that "
                "saved it made them so, slots have gone to the wrong variables",
                stacklevel=4,
            )
        return [
            self._checkpoint.value(key, dtype, dims, self._declared_dtype(key))
            for key, dtype, dims in zip(keys, dtypes, shapes)
        ]

    def value(self, key: str, dtype: Types, dims: Dims) -> HostArray:
        """The value for one given key."""
        found = self._find(key) or key
        return self._checkpoint.value(found, dtype, dims, self._declared_dtype(found))

    def saved_dtype(self, key: str) -> Types | None:
        """The dtype for a given key, if the checkpoint or the graph file beside it tells."""
        return self.entry(key).dtype or self._declared_dtype(self._find(key) or key)

    def entry(self, key: str) -> Entry:
        """The entry for a given key."""
        return self._checkpoint.entry(self._find(key) or key)

    def _find(self, key: str) -> str | None:
        """The key in the file for a given key."""
        name = self._given[key]
        if name in self._slots and not self._graph_is_doubtful and self._follows(key, name):
            if self._pairs.get(name) in self._present:
                return self._pairs[name]
            if key in self._saved_slots and key in self._present:
                slot = self._slots[name]
                served = "" if slot.owner is None else f" for {slot.owner!r}"
                raise NotSaved(
                    f"{self._checkpoint.path} has no {slot.role!r} of the optimizer "
                    f"{slot.optimizer_name!r}{served}; its {key!r} is another's. "
                    "Initialise that slot, and leave it out of var_list"
                )
        return self._spelled(key)

    def _follows(self, key: str, name: str) -> bool:
        """Whether to go by a slot's purpose. A key that the caller chose stands, if it can."""
        owner, saved = self._slots[name].owner, self._saved_slots.get(key)
        if key == name or (key.endswith(name) and name in self._pairs):
            return True
        if owner is None or saved is None or owner not in self._given_keys:
            return False
        return saved.owner != self._key_of(owner)

    @functools.cached_property
    def _pairs(self) -> dict[str, str]:
        as_saved = {
            name: slot._replace(owner=slot.owner and self._key_of(slot.owner))
            for name, slot in self._slots.items()
        }
        return pair_slots(as_saved, self._saved_slots)

    def _key_of(self, name: str) -> str:
        key = self._given_keys.get(name, name)
        if self._is_average(key, name):
            return name
        return key if key in self._present else min(self._spellings[key], default=key)

    def _is_average(self, key: str, name: str) -> bool:
        """Whether a key is that of a variable's moving average, which has no slots of its own."""
        is_below = key.rpartition("/")[0] == name.removesuffix(":0")
        return is_below and name in self._present and key not in self._saved_owners

    @functools.cached_property
    def _saved_owners(self) -> set[str | None]:
        return {slot.owner for slot in self._saved_slots.values()}

    def _spelled(self, key: str) -> str | None:
        """The key itself, or else what the gem would have called it."""
        if key in self._present:
            return key
        options = sorted(self._spellings[key])
        if options[1:] or any(self._claims[option] > 1 for option in options):
            raise NotSaved(
                f"{self._checkpoint.path} has no variable named {key!r}, and it is ambiguous "
                f"whether {listed(options)} stands for it; give Saver a dict of names to variables"
            )
        return options[0] if options else None

    @functools.cached_property
    def _spellings(self) -> dict[str, set[str]]:
        keys = {*self._names, *self._given}
        owners = (slot.owner for slot in self._slots.values() if slot.owner)
        free = self._present - keys
        return {key: self._gem_spellings(key) & free for key in {*keys, *owners} - self._present}

    @functools.cached_property
    def _claims(self) -> Counter[str]:
        return Counter(key for options in self._spellings.values() for key in options)

    def _gem_spellings(self, name: str) -> set[str]:
        if name in self._slots and (owner := self._slots[name].owner):
            # Up to 1.0.8 a slot is named after its variable, not after the variable's node.
            ending = name.rpartition("/")[2]
            return {f"{start}/{ending}" for start in (owner, *_without_outer_scopes(owner))}
        return _without_outer_scopes(name)

    @functools.cached_property
    def _graph_file(self) -> GraphFile | None:
        return records_beside(self._checkpoint)

    @functools.cached_property
    def _saved_slots(self) -> Mapping[str, Slot]:
        """The gem and release 1.0.0 did not record them, but their graph files show them."""
        if self._checkpoint.slots or self._graph_file is None:
            return self._checkpoint.slots
        slots = slots_in(self._graph_file).items()
        return {key: s for key, s in slots if s.owner is None or s.owner in self._present}

    @functools.cached_property
    def _variables_in_graph_file(self) -> dict[str, Types | None]:
        records = self._graph_file.records.values() if self._graph_file else ()
        variables = (record.attrs for record in records if record.op == "variable_v2")
        return {attrs["var_name"]: attrs.get("data_type") for attrs in variables}

    def _declared_dtype(self, key: str) -> Types | None:
        return None if self._checkpoint.entry(key).dtype else self._variables_in_graph_file.get(key)

    @functools.cached_property
    def _graph_is_doubtful(self) -> bool:
        """Whether the graph file may be of a model that made its variables in another order."""
        if self._checkpoint.slots:
            return False
        saved, made = self._checkpoint.keys, list(self._variables_in_graph_file)
        # A `var_list` in another order would be likely to have the slots in another order too.
        slots = {key for key, slot in self._saved_slots.items() if slot.owner} & self._present
        return _in_order(saved, made, slots) and not _in_order(saved, made, self._saved_owners)

    def _slots_are_in_doubt(self, keys: Sequence[str]) -> bool:
        found = zip(self._given.values(), keys)
        by_order = {name: key for name, key in found if name in self._slots and _NODE_NAME in key}
        if not by_order or self._checkpoint.slots:
            return False
        if self._saved_slots:
            return any(self._pairs.get(name, key) != key for name, key in by_order.items())
        made = [self._key_of(name) for name in self._names]
        owners = {self._key_of(owner) for name in by_order if (owner := self._slots[name].owner)}
        saved = [key for key in self._checkpoint.keys if _NODE_NAME not in key]
        while saved and saved[-1] not in owners:
            saved.pop()
        return not _in_order(saved, made, (owners | set(saved).difference(made)) & set(saved))


def _in_order(first: Sequence[str], second: Sequence[str], keys: Container[str | None]) -> bool:
    return [key for key in first if key in keys] == [key for key in second if key in keys]


def _without_outer_scopes(name: str) -> set[str]:
    """The gem keeps only the innermost variable scope: `b/v` for `a/b/v`."""
    parts = name.split("/")
    return {"/".join(parts[start:]) for start in range(1, len(parts) - 1)}
