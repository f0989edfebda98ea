"""The walk: one pass over a plan, with the values and variables as they stand."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np

from tensorstream_jax._compiler.analysis.alignment import Column, Roll
from tensorstream_jax._compiler.analysis.guards import ALWAYS, Guard, find_guards
from tensorstream_jax._compiler.analysis.narrowing import find_narrowed
from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._compiler.options import MIXED, Options
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.journal import Journal
from tensorstream_jax._compiler.walk.order import Order
from tensorstream_jax._compiler.walk.replay import Replay
from tensorstream_jax._compiler.walk.values import Event, HostRequest, NeedsHost, is_known
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Value


@dataclass
class WalkInputs:
    """What one lowering of a plan starts from. All its walks share this.

    Attributes:
        sources: The values of constants and fed placeholders, by instruction.
        keys: Random keys by instruction, each two 32-bit words; stacked, for a column.
        visit: Computes one instruction, yielding the others that it needs first.
        answers: What the host has computed, by `HostRequest.key`.
        observer: If set, the walk runs op by op on real arrays, and reports each value.
        lower: If set too, it gets each op's index and the arguments of the op's lowering, and
            sees to the rest. Loops are then unrolled.
        rolls: The unrolled loops to lower as loops.
    """

    plan: Plan
    options: Options
    sources: Mapping[int, Value]
    keys: Callable[[int | Column], Value]
    visit: Callable[[Walk, int], Iterator[int]]
    answers: dict[Hashable, Any] = field(default_factory=dict)
    observer: Callable[[int, Value], None] | None = None
    lower: Callable[..., Value] | None = None
    rolls: Rolls = field(default_factory=Rolls)

    @cached_property
    def guards(self) -> list[frozenset[Guard]]:
        return find_guards(self.plan)


class Walk:
    """Evaluates instructions at most once each, on values that may be traced.

    Branches, loop bodies and derivatives each run in a `fork`.
    """

    def __init__(self, given: WalkInputs, variables: Mapping[int, Value]) -> None:
        self.given, self.plan = given, given.plan
        self.values: dict[int, Value] = {}
        self.variables = dict(variables)  # What each stores at this point of the run.
        self.events: list[Event] = []
        self.order = Order()
        self.entered: frozenset[Guard] = frozenset([ALWAYS])
        self.in_region = False  # Within XLA's own control flow.
        self.passes: tuple[Value, ...] = ()  # The counters of the enclosing loops.
        self.unrolled: tuple[Hashable, ...] = ()  # Which pass this is of those that are unrolled.
        self.journal: Journal | None = None  # Within a compiled loop.
        self.reserved: frozenset[int] = frozenset()  # Those for whose buffers it has made room.
        self.replay: Replay | None = None
        # What instructions saw of the variables, for derivatives to see the same.
        self.seen: dict[int, Mapping[int, Value]] = {}
        # Each result of `set_rows`, with how many events had been recorded by then.
        self.guarded: list[tuple[Value, int]] = []
        self.stacks: dict[Column, Value] = {}  # The values of rolls, for all passes at once.
        self.plain: frozenset[Roll] = frozenset()  # The rolls that stay unrolled.
        is_mixed = given.options.precision == MIXED
        self.narrowed = find_narrowed(given.plan, given.rolls) if is_mixed else frozenset()

    def fork(self) -> Walk:
        """A walk that starts from here, and whose work this one does not see."""
        fork = copy.copy(self)
        fork.values, fork.variables = dict(self.values), dict(self.variables)
        fork.seen, fork.order = dict(self.seen), self.order.fork()
        fork.events, fork.guarded, fork.stacks = [], [], dict(self.stacks)
        return fork

    def evaluate(self, roots: Sequence[int]) -> list[Value]:
        """The values of `roots`, computed left to right, each depth first."""
        # Visits are generators of what they need, so that depth costs no Python stack.
        stack = [iter(roots)]
        # For a user's JAX code. Not around its op alone, as a derivative traces its rules later.
        with jax.default_matmul_precision(self.given.options.matmul_precision):
            while stack:
                index = next(stack[-1], None)
                if index is None:
                    stack.pop()
                    continue
                self.order.early.pop(index, None)
                if index not in self.values:
                    stack.append(self.given.visit(self, index))
        return [self.values[index] for index in roots]

    def recall_variables(self, index: int, variables: Iterable[int]) -> None:
        """Note what an instruction sees of `variables` or, in a replay, see that again."""
        if self.replay is not None and index in self.seen:
            self.variables.update(self.seen[index])
        else:
            self.seen[index] = {variable: self.variables[variable] for variable in variables}

    @property
    def runs_at_once(self) -> bool:
        return self.given.observer is not None and not self.in_region

    def key(self, *question: Hashable) -> Hashable:
        """A `HostRequest.key`. An unrolled loop asks anew in each pass."""
        return (*question, *self.unrolled)

    def ask(self, request: HostRequest) -> Any:
        """The host's answer, if it can be had now. Otherwise this stage ends here."""
        answers = self.given.answers
        if request.key not in answers:
            is_settled = not request.acts and all(map(is_known, request.values))
            if not (self.runs_at_once or is_settled):
                raise NeedsHost(request)
            answer = request.function(*map(to_host, request.values))
            answers[request.key] = jax.tree.map(np.asarray, answer)
        return answers[request.key]
