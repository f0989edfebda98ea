"""Lowering a roll, given its inputs.

What is the same in all passes is computed once, what needs no earlier pass for all of them at
once, and the rest in one `lax.scan`. The last pass's instructions stand for those of all.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.analysis.alignment import Column, Roll, needs_of
from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.rolling.checks import of_all_passes
from tensorstream_jax._compiler.rolling.passes import Each, Unfit, require_arrays
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import (
    Event,
    InstructionError,
    NeedsHost,
    extract,
    fill,
    is_known,
)
from tensorstream_jax._core.registry import Kind, Value

# In elements. Unrolled, one pass's value can be freed before the next one's is made.
_LARGEST_BATCH = 1 << 23
_LARGEST_HISTORY, _LARGE_PASS = 1 << 27, 1 << 17
_KEPT_PER_STATE = 8

Values = dict[Column, Value]


class RolledLoop:
    """A roll's values and checks. Making it changes nothing of the walk, or raises `Unfit`.

    Attributes:
        values: Those of the columns that are `wanted`. One that is not an `Each` holds for all
            the wanted passes.
    """

    def __init__(
        self, walk: Walk, roll: Roll, given: Values, initial: Values, wanted: Set[int]
    ) -> None:
        self._walk, self._roll, self._wanted = walk, roll, wanted
        self._fork = walk.fork()
        self._columns = {column[-1]: column for column in roll.body}
        self._parts: dict[Column, list[Column]] = {}
        self._inputs: dict[Column, list[Column]] = {}
        for column in (own for own in roll.body if own not in roll.lazy):
            self._parts[column], self._inputs[column] = _parts_and_inputs(walk.plan, roll, column)
        self.values, self.events = dict(given), list[Event]()
        try:
            recurrent = [column for column in self._parts if not self._lower_ahead(column)]
            if recurrent:
                self._scan(recurrent, initial)
        except InstructionError:
            raise Unfit from None  # The plain walk knows which pass to blame.
        except NeedsHost as need:
            shared = (value for value in self.values.values() if not isinstance(value, Each))
            if set(map(id, shared)).issuperset(map(id, need.request.values)):
                raise
            raise Unfit from None

    def variables_seen(self) -> Iterator[tuple[int, Mapping[int, Value]]]:
        """`Walk.seen` for the instructions of all passes."""
        for index in self._columns.keys() & self._fork.seen.keys():
            yield from ((item, self._fork.seen[index]) for item in self._columns[index])

    def _lower_ahead(self, column: Column) -> bool:
        """Compute a column outside the loop, if it can be."""
        if not all(source in self.values for source in self._inputs[column]):
            return False
        sequences = self._sequences([column])
        if not sequences[1]:
            values, events = self._one_pass([column], {}, *sequences)
            self.values[column] = values[column]
            self.events += [
                e._replace(instruction=min(self._columns[e.instruction])) for e in events
            ]
            return True
        if self._walk.plan[column[-1]].op.kind is Kind.BRANCH:
            return False  # Under `vmap`, both sides might run.

        def one_pass(rows: list[Value]) -> tuple[list[Value], "_Template"]:
            values, events = self._one_pass([column], {}, sequences[0], rows)
            return _flattened([values[column]], events)

        arrays, template = jax.vmap(one_pass)(sequences[1])
        if any(array.size > _LARGEST_BATCH for array in arrays):
            return False
        self._keep([column], *fill(template.tree, arrays))
        return True

    def _scan(self, columns: Sequence[Column], initial: Values) -> None:
        roll, walk = self._roll, self._walk
        slow = any(walk.plan[column[-1]].op.slow_in_cpu_loops for column in columns)
        if slow and walk.given.options.tuned_for_cpu:
            raise Unfit
        require_arrays(list(initial.values()))
        wanted = [column for column in columns if not self._wanted.isdisjoint(column)]
        # The loop gives the last values of what it carries for free.
        final = {
            source: position
            for position, source in enumerate(roll.carried.values())
            if source in wanted and self._wanted.isdisjoint(source[:-1])
        }
        collected = [column for column in wanted if column not in final]
        # A state may be handed on as it was computed ahead.
        names, sequences = self._sequences(columns, list(roll.carried.values()))

        def one_pass(state: list[Value], rows: list[Value]) -> tuple[list[Value], Any]:
            values, events = self._one_pass(columns, dict(zip(roll.carried, state)), names, rows)
            updated = jax.tree.map(jnp.asarray, [values[c] for c in roll.carried.values()])
            return updated, _flattened([values[c] for c in collected], events)

        first = jax.tree.map(jnp.asarray, [initial[column] for column in roll.carried])
        state, (arrays, template) = _repeat(one_pass, first, sequences, roll.passes)
        values, events = fill(template.tree, arrays)
        # A derivative keeps every pass's values anyway.
        if any(map(_is_huge, jax.tree.leaves(values))) and not walk.plan.of_kind(Kind.GRADIENT):
            raise Unfit
        self._keep(collected, values, events)
        self.values.update((column, state[position]) for column, position in final.items())

    def _sequences(
        self, columns: Sequence[Column], also: Sequence[Column] = ()
    ) -> tuple[list[tuple[Column, Any]], list[Value]]:
        """What varies among the inputs and keys of `columns`: templates by column, and arrays."""
        arrays: list[Value] = []
        sources = dict.fromkeys([*(s for column in columns for s in self._inputs[column]), *also])
        varying = [(source, self.values.get(source)) for source in sources]
        names = [(c, extract(v.stacked, arrays)) for c, v in varying if isinstance(v, Each)]
        for column in dict.fromkeys(part for own in columns for part in self._parts[own]):
            if self._walk.plan[column[-1]].op.kind is Kind.RANDOM:
                # Until it is lowered, a random column's value is its key.
                keys = jnp.asarray(self._walk.given.keys(column))
                names.append((column, extract(keys, arrays)))
        return names, arrays

    def _one_pass(
        self,
        columns: Sequence[Column],
        state: Values,
        names: Sequence[tuple[Column, Any]],
        rows: Sequence[Value],
    ) -> tuple[Values, list[Event]]:
        fork = self._fork
        values = self.values | state | {column: fill(name, rows) for column, name in names}
        keys: dict[Any, Value] = {column[-1]: values[column] for column, _ in names}
        fork.given = dataclasses.replace(fork.given, keys=keys.__getitem__, rolls=Rolls())
        fork.events = []
        # The host's answers hold for all passes that start from these shapes.
        fork.unrolled = (
            *self._walk.unrolled,
            *(x.shape for x in jax.tree.leaves([*state.values()])),
            "rolled",
        )
        for column in columns:
            for part in self._parts[column]:
                fork.values.pop(part[-1], None)
            fork.values.update((source[-1], values[source]) for source in self._inputs[column])
            (values[column],) = fork.evaluate(column[-1:])
        return values, fork.events

    def _keep(
        self, columns: Sequence[Column], values: Sequence[Value], checks: Sequence[Event]
    ) -> None:
        for column, value in zip(columns, values):
            varies = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
            self.values[column] = Each(value) if varies else value
        self.events += [of_all_passes(self._columns[c.instruction], c) for c in checks]


def _is_huge(history: Value) -> bool:
    passes_are_large = history.size > _LARGEST_BATCH and history.size > _LARGE_PASS * len(history)
    return bool(passes_are_large or history.size > _LARGEST_HISTORY)


def _parts_and_inputs(plan: Plan, roll: Roll, column: Column) -> tuple[list[Column], list[Column]]:
    """A column and the lazy ones behind it, and what those take from other columns."""
    parts, inputs = [column], dict[Column, None]()
    for part in parts:
        for needed in needs_of(plan, part):
            if needed not in roll.lazy:
                inputs[needed] = None
            elif needed not in parts:
                parts.append(needed)
    return parts, list(inputs)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Template:
    """Takes what is not traced past JAX's transformations as it is."""

    tree: Any

    @property
    def holds_values(self) -> bool:
        """Whether a result is known, as a shape is, and so may be another in the first pass."""
        return any(map(is_known, jax.tree.leaves(self.tree[0])))


def _flattened(*tree: Any) -> tuple[list[Value], _Template]:
    arrays: list[Value] = []
    return arrays, _Template(extract(tree, arrays))


class _StateChanges(Unfit):
    """A pass hands on another shape than it took."""


def _repeat(one_pass: Callable[..., Any], state: Any, sequences: list[Value], count: int) -> Any:
    """`lax.scan`, but the first pass may start from another shape, as a sum does from 0."""

    def steady_pass(state: Any, rows: list[Value]) -> Any:
        updated, results = one_pass(state, rows)
        if _form(updated) != _form(state):
            raise _StateChanges
        return updated, results

    # For its derivative a scan stacks every pass's values. Those far larger than the state, as
    # in attention, are computed again faster than they are written and read.
    limit = _KEPT_PER_STATE * max((leaf.size for leaf in jax.tree.leaves(state)), default=math.inf)

    def keeps(primitive: Any, *operands: Any, **_: Any) -> bool:
        return primitive.name == "dot_general" or all(x.size <= limit for x in operands)

    body = jax.checkpoint(steady_pass, prevent_cse=False, policy=keeps)
    with contextlib.suppress(_StateChanges):
        return jax.lax.scan(body, state, sequences, count)
    state, (first, _) = one_pass(state, [rows[0] for rows in sequences])
    later = [rows[1:] for rows in sequences]
    state, (rest, template) = jax.lax.scan(body, state, later, count - 1)
    first = [row[None] for row in first]
    if _form(first) != _form([rows[:1] for rows in rest]) or template.holds_values:
        raise Unfit
    return state, (list(map(jnp.concatenate, zip(first, rest))), template)


def _form(tree: Any) -> Any:
    return jax.tree.structure(tree), [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]
