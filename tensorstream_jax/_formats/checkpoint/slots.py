"""Pairing the slots of a graph's optimizers with those of a checkpoint."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tensorstream_jax._graph.slots import Slot

_NUMBER = re.compile(r"_[0-9]+$")  # A graph file does not show whether it is part of the name.


class _Optimizer(NamedTuple):
    name: str
    serves: frozenset[tuple[str, str]]  # Owners and roles.
    rank: int  # Among those that nothing else tells from it.


def pair_slots(slots: Mapping[str, Slot], saved: Mapping[str, Slot]) -> dict[str, str]:
    """For each slot that has one, the saved slot of the same owner, role and optimizer.

    Optimizers of one name are told apart by the variables that they train, and else by order.
    """
    ours, theirs = _optimizers(slots), _optimizers(saved)
    keys = defaultdict(list)
    for key, slot in saved.items():
        keys[_purpose(slot)].append(key)
    likeness = {(a, b): _likeness(ours[a], theirs[b]) for a in ours for b in theirs}
    options = [
        (score, name, key)
        for name, slot in slots.items()
        for key in keys[_purpose(slot)]
        if (score := likeness[slot.optimizer, saved[key].optimizer])
    ]
    pairs: dict[str, str] = {}
    taken = set()
    for _, name, key in sorted(options, key=lambda option: option[0], reverse=True):
        if name not in pairs and key not in taken:
            pairs[name] = key
            taken.add(key)
    return pairs


def _purpose(slot: Slot) -> tuple[str, str, str | None]:
    return _NUMBER.sub("", slot.optimizer_name), slot.role, slot.owner


def _optimizers(slots: Mapping[str, Slot]) -> dict[str, _Optimizer]:
    members = defaultdict(list)
    for slot in slots.values():
        members[slot.optimizer].append(slot)
    optimizers, twins = {}, Counter[object]()
    for identity, own in members.items():
        serves = frozenset((slot.owner, slot.role) for slot in own if slot.owner is not None)
        kind = _purpose(own[0])[0], serves
        optimizers[identity] = _Optimizer(own[0].optimizer_name, serves, twins[kind])
        twins[kind] += 1
    return optimizers


def _likeness(a: _Optimizer, b: _Optimizer) -> tuple[float, bool, bool] | None:
    shared = a.serves & b.serves
    if a.serves and b.serves and not shared:
        return None
    return len(shared) / max(1, len(a.serves | b.serves)), a.name == b.name, a.rank == b.rank
