"""Finding the unrolled loops of a plan, from its structure alone.

A recurrence shows as a stretch of a longest path whose labels repeat. What is computed from each
of its passes, such as a loss, shows as alike inputs of one join, or as alike fetches.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from tensorstream_jax._compiler.analysis.alignment import Aligner, Column, Roll, needs
from tensorstream_jax._compiler.analysis.guards import find_guards
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._core.registry import Kind

# Less than this compiles as fast unrolled, and then runs faster.
FEWEST_PASSES, FEWEST_INSTRUCTIONS = 4, 48
_LONGEST_PERIOD = 512


class Rolls:
    """The rolls of a plan, and of each instruction in one its roll, column and pass.

    Attributes:
        wanted: The instructions in a roll whose values something outside it takes.
        joins: The instructions that join values, some of which are in a roll.
    """

    def __init__(self, plan: Plan | None = None) -> None:
        self.places: dict[int, tuple[Roll, Column, int]] = {}
        self.wanted: set[int] = set()
        self.joins: set[int] = set()
        if plan is not None and len(plan.instructions) >= FEWEST_INSTRUCTIONS:
            self._find(plan)

    def _find(self, plan: Plan) -> None:
        has_conditions = plan.of_kind(Kind.BRANCH) or plan.of_kind(Kind.LOOP)
        aligner = Aligner(plan, find_guards(plan) if has_conditions else ())
        # One recurrence can hide another, whose longest path leads through the first.
        found = -1
        while found < (found := len(self.places)):
            for path in _longest_paths(plan, aligner.free):
                self._search(aligner, path)
        if not self.places:
            return
        joins = [index for index, item in enumerate(plan.instructions) if item.op.joins]
        for group in (*(plan[index].inputs for index in joins), plan.fetches):
            for seed in _alike(group, aligner.labels):
                # Passes that all read the last one's result can be rolled only without it.
                roll = aligner.grow([seed]) or aligner.grow([seed[:-1]])
                if roll and not self.places.keys().isdisjoint(roll.outside()):
                    self._add(aligner, roll)
        self.joins = {
            index
            for index in joins
            if index not in self.places and not self.places.keys().isdisjoint(plan[index].inputs)
        }
        self.wanted = self.places.keys() & plan.fetches
        for index in range(len(plan.instructions)):
            own = self.places[index][0] if index in self.places else None
            taken = self.places.keys() & needs(plan, index)
            self.wanted.update(item for item in taken if self.places[item][0] is not own)

    def _search(self, aligner: Aligner, path: Sequence[int]) -> None:
        stretches = [path]
        while stretches:
            path = stretches.pop()
            start, stop, period = _longest_repeat([aligner.labels[index] for index in path])
            if not period:
                continue
            stretches += path[:start], path[stop:]
            roll = _largest_roll(aligner, path[start:stop], period)
            if roll and roll.size >= FEWEST_INSTRUCTIONS:
                self._add(aligner, roll)

    def _add(self, aligner: Aligner, roll: Roll) -> None:
        for column in roll.body:
            aligner.free.difference_update(column)
            self.places.update((index, (roll, column, at)) for at, index in enumerate(column))


def _largest_roll(aligner: Aligner, stretch: Sequence[int], period: int) -> Roll | None:
    """What comes before or after a loop may look like a part of it, as a sum's further terms do."""
    best = None
    starts = dict.fromkeys((0, len(stretch) % period, period))
    for spare, start in itertools.product(range(3), starts):
        trimmed = stretch[start : len(stretch) - spare * period]
        roll = aligner.grow(_seeds(trimmed, period)) if len(trimmed) >= 2 * period else None
        if roll and (best is None or roll.size > best.size):
            best = roll
            left_out = aligner.free.intersection(roll.outside())
            if len(left_out) < roll.passes // 2:
                break
    return best


def _seeds(stretch: Sequence[int], period: int) -> list[Column]:
    whole = len(stretch) - len(stretch) % period
    return [tuple(stretch[first:whole:period]) for first in range(period)]


def _alike(indices: Iterable[int], labels: Sequence[int]) -> list[Column]:
    groups = defaultdict(list)
    for index in dict.fromkeys(indices):
        groups[labels[index]].append(index)
    return [tuple(group) for group in groups.values() if len(group) >= FEWEST_PASSES]


def _longest_paths(plan: Plan, free: Collection[int]) -> Iterator[list[int]]:
    """The free instructions, cut into paths: the longest, the longest of the rest, and so on."""
    depths: dict[int, int] = {}
    parents: dict[int, int] = {}
    for index in sorted(free):
        inputs = [item for item in plan[index].inputs if item in depths]
        parents[index] = max(inputs, key=depths.__getitem__, default=-1)
        depths[index] = depths.get(parents[index], 0) + 1
    for index in sorted(depths, key=depths.__getitem__, reverse=True):
        path = []
        while index in parents:
            path.append(index)
            index = parents.pop(index)
        if len(path) >= FEWEST_PASSES:
            yield path[::-1]


def _longest_repeat(labels: Sequence[int]) -> tuple[int, int, int]:
    """The start, end and period of the longest stretch that repeats often enough; else zeros."""
    array, best = np.array(labels), (0, 0, 0)
    for period in range(1, min(len(array) // FEWEST_PASSES, _LONGEST_PERIOD) + 1):
        if best[1] - best[0] >= len(array) - period:
            break
        breaks = np.flatnonzero(np.concatenate([[True], array[period:] != array[:-period], [True]]))
        widest = np.diff(breaks).argmax()
        start, stop = int(breaks[widest]), int(breaks[widest + 1]) - 1 + period
        if stop - start >= max(period * FEWEST_PASSES, best[1] - best[0] + 1):
            best = start, stop, period
    return best
