"""Lining up the passes of an unrolled loop, given some instructions that correspond."""

import bisect
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TypeAlias

from tensorstream_jax._compiler.analysis.guards import ALWAYS, Guard
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.dims import element_count
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import SMALL, Kind

# An instruction for each pass, all in the same role.
Column: TypeAlias = tuple[int, ...]

_LONGEST_DELAY = 4  # How many passes back a pass may look.
# Look-ups in a table of more elements stay outside, if that keeps their gradient as rows.
_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True, eq=False)
class Roll:
    """Instructions that one loop can compute.

    Attributes:
        body: In an order in which a pass can compute them.
        lazy: Those of them that only a branch of the same pass needs.
        carried: The inputs that come from the pass before, each with the column that gives them.
        given: The other inputs, from outside. They may be the same in each pass.
        barrier: The last write or effect before the loop. There is none within its span.
    """

    body: Sequence[Column]
    lazy: Set[Column]
    carried: Mapping[Column, Column]
    given: Sequence[Column]
    barrier: int

    @property
    def passes(self) -> int:
        return len(self.body[0])

    @property
    def size(self) -> int:
        return self.passes * len(self.body)

    def outside(self) -> Iterator[int]:
        """What the body needs of other instructions."""
        yield from (column[0] for column in self.carried)
        for column in self.given:
            yield from column


def inputs_of(plan: Plan, column: Column) -> list[Column]:
    return list(zip(*(_inputs(plan, plan[index]) for index in column)))


def needs_of(plan: Plan, column: Column) -> Iterable[Column]:
    return zip(*(needs(plan, index) for index in column))


def needs(plan: Plan, index: int) -> tuple[int, ...]:
    return (*plan[index].controls, *_inputs(plan, plan[index]))


def _inputs(plan: Plan, instruction: Instruction) -> Sequence[int]:
    """After control dependencies, an op reads its variables itself."""
    if not instruction.controls or instruction.op.kind is Kind.BRANCH:
        return instruction.inputs
    return [index for index in instruction.inputs if plan[index].op.kind is not Kind.VARIABLE]


def is_observable(instruction: Instruction) -> bool:
    """Whether users could tell if this came earlier or later."""
    op = instruction.op
    return op.kind is Kind.STATEFUL or op.has_effect or instruction.breakpoint is not None


def selects_from_one(plan: Plan, column: Column) -> bool:
    """Whether each instruction picks a fixed part of one and the same tensor."""
    return not plan[column[0]].op.multiple and picks_fixed_parts(plan, column)


def picks_fixed_parts(plan: Plan, column: Column) -> bool:
    first = plan[column[0]]
    return first.op.selects and all(
        (other := plan[index]).op is first.op
        and other.inputs[0] == first.inputs[0]
        and not (other.controls or other.breakpoint)
        and all(plan[item].op.kind is Kind.CONSTANT for item in other.inputs[1:])
        for index in column
    )


class Aligner:
    """Grows rolls in one plan.

    Attributes:
        labels: For each instruction, a number that all those share which could correspond to it.
        free: The instructions that may yet join a roll.
    """

    def __init__(self, plan: Plan, guards: Sequence[frozenset[Guard]]) -> None:
        self.plan, self._weights = plan, _weights_behind(plan)
        instructions = list(enumerate(plan.instructions))
        self._observable = [index for index, item in instructions if is_observable(item)]
        self._guards = {i: own for i, own in enumerate(guards) if ALWAYS not in own}
        tables = _tables_updated_by_rows(plan)
        self.free = {index for index, item in instructions if _fits_in_a_loop(item, tables)}
        # A roll would compute these outside their checkpoint.
        self.free.difference_update(*plan.recomputed.values())
        numbers: dict[object, int] = {}
        self.labels = [
            numbers.setdefault(self._role(item), len(numbers)) for _, item in instructions
        ]

    def grow(self, seeds: Sequence[Column]) -> Roll | None:
        """The roll of `seeds` and all that corresponds among their inputs, if there is one."""
        owners: dict[int, Column] = {}
        if not all(self._claim(seed, owners) for seed in seeds):
            return None
        # Latest first, so that a state is met in its own pass before it is met in the next.
        waiting = [(-column[-1], column) for seed in seeds for column in needs_of(self.plan, seed)]
        heapq.heapify(waiting)
        while waiting:
            _, column = heapq.heappop(waiting)
            for needed in needs_of(self.plan, column) if self._claim(column, owners) else ():
                heapq.heappush(waiting, (-needed[-1], needed))
        while True:
            roll = self._roll_of(owners)
            entangled = self._needed_by(roll.outside(), owners)
            if not entangled:
                return roll if self._is_sound(roll) and self._stays_lazy(roll) else None
            if not entangled.isdisjoint(seeds):
                return None
            owners = {index: own for index, own in owners.items() if own not in entangled}

    def _role(self, instruction: Instruction) -> object:
        weights = tuple([self._weights[index] for index in instruction.inputs])
        counts = len(instruction.controls), len(_inputs(self.plan, instruction))
        return instruction.op, instruction.attrs, instruction.dtype, counts, weights

    def _claim(self, column: Column, owners: dict[int, Column]) -> bool:
        label = self.labels[column[0]]
        alike = (
            all(i in self.free and i not in owners and self.labels[i] == label for i in column)
            and len(set(column)) == len(column)
            and not selects_from_one(self.plan, column)
        )
        if alike:
            owners.update(dict.fromkeys(column, column))
        return alike

    def _roll_of(self, owners: Mapping[int, Column]) -> Roll:
        body = sorted((own for index, own in owners.items() if index == own[-1]), key=_last)
        carried: dict[Column, Column] = {}
        given = []
        for column in dict.fromkeys(needed for own in body for needed in needs_of(self.plan, own)):
            source = owners.get(column[-1], ())
            delays = range(min(_LONGEST_DELAY + 1, len(source)))
            delay = next((k for k in delays if column[k:] == source[: len(source) - k]), None)
            if delay is None:
                given.append(column)
            for back in range(delay or 0, 0, -1):
                carried[column] = (*column[1:], source[-back])
                column = carried[column]
        before = bisect.bisect(self._observable, min(owners))
        lazy = {column for column in body if not self._guards.keys().isdisjoint(column)}
        return Roll(body, lazy, carried, given, self._observable[before - 1] if before else -1)

    def _needed_by(self, roots: Iterable[int], owners: Mapping[int, Column]) -> set[Column]:
        """The columns that `roots` depend on, and that thus cannot come after them."""
        earliest, stack, met = min(owners), list(roots), set()
        while stack:
            index = stack.pop()
            if index >= earliest and index not in met:
                met.add(index)
                stack += needs(self.plan, index)
        return {owners[index] for index in owners.keys() & met}

    def _is_sound(self, roll: Roll) -> bool:
        last = max(map(max, roll.body))
        quiet = not any(roll.barrier < index <= last for index in self._observable)
        # Layers with weights of their own would have to copy them all into one array.
        weights = ({self._weights[index] for index in column} - {None} for column in roll.given)
        # The last pass stands for all, so no two inputs may meet in it, as in `x[t] * x[-1]`.
        inputs = (*roll.carried, *roll.given)
        is_distinct = len(set(map(_last, inputs))) == len(inputs)
        return quiet and is_distinct and all(len(distinct) < 2 for distinct in weights)

    def _stays_lazy(self, roll: Roll) -> bool:
        """Whether the loop would compute nothing that the run may have to leave out."""
        branches = [own for own in roll.body if self.plan[own[-1]].op.kind is Kind.BRANCH]
        own_branches = [set(of_pass) for of_pass in zip(*branches)] or [set()] * roll.passes
        if not all(
            index in self._guards and own.issuperset(branch for branch, _ in self._guards[index])
            for column in roll.lazy
            for index, own in zip(column, own_branches)
        ):
            return False
        strict = {
            item
            for column in roll.body
            if column not in roll.lazy
            for index in column
            for item in (*self.plan[index].controls, *self.plan[index].strict_inputs())
        }

        def may_come_early(index: int) -> bool:
            kind = self.plan[index].op.kind
            is_certain = index not in self._guards and roll.barrier < 0
            return kind in (Kind.CONSTANT, Kind.PLACEHOLDER) or (
                is_certain and kind is not Kind.VARIABLE
            )

        return all(map(may_come_early, set(roll.outside()) - strict))


def _last(column: Column) -> int:
    return column[-1]


def _fits_in_a_loop(instruction: Instruction, tables: Set[int]) -> bool:
    op = instruction.op
    return (
        op.kind in (Kind.PURE, Kind.RANDOM, Kind.BRANCH)
        and not (is_observable(instruction) or instruction.dtype == Types.string)
        and not (op.gathers_rows and instruction.inputs[0] in tables)
    )


def _tables_updated_by_rows(plan: Plan) -> set[int]:
    updates = (plan[index] for index in plan.of_kind(Kind.STATEFUL))
    return {
        update.inputs[0]
        for update in updates
        if len(update.inputs) - 1 in update.op.takes_rows
        and plan[update.inputs[-1]].op.opaque  # The gradient itself, not clipped or scaled.
        and (element_count(plan[update.inputs[0]].dims) or 0) > _LARGEST_TABLE
    }


def _weights_behind(plan: Plan) -> list[int | None]:
    """For each instruction, the variable or large constant that it is merely a form of."""
    behind: list[int | None] = []
    literals = set()
    for index, item in enumerate(plan.instructions):
        is_constant = item.op.kind is Kind.CONSTANT
        if item.op.kind is Kind.VARIABLE or (
            is_constant and (element_count(item.dims) or 0) > SMALL
        ):
            behind.append(index)
            continue
        if is_constant:
            literals.add(index)
        sources = [source for source in item.inputs if source not in literals]
        behind.append(behind[sources[0]] if len(sources) == 1 else None)
    return behind
