"""The walk: visits steps in the order that the API promises, and threads state through them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.autodiff import gradients
from tensorstream_jax._compiler.control import branches, loops
from tensorstream_jax._compiler.lowering import StepLowering, lower_step
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.guards import ALWAYS, Guard, find_guards
from tensorstream_jax._compiler.walk.journal import Journal
from tensorstream_jax._compiler.walk.values import Cut, Event, StepError, is_known
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense

_CONSTRUCTS = {Kind.BRANCH: branches.visit, Kind.GRADIENT: gradients.visit, Kind.LOOP: loops.visit}


@dataclass
class Given:
    """What one lowering of a plan starts from. All its walks share this.

    Attributes:
        sources: The values of constants and fed placeholders, by step.
        keys: Random keys by step, each two 32-bit words.
        answers: What the host has computed, by `Cut.key`.
        observer: If set, the walk runs op by op on real arrays, and reports each step's value.
        largest: The most elements that any value has had so far.
    """

    plan: Plan
    options: Options
    sources: Mapping[int, Value]
    keys: Callable[[int], Value]
    answers: dict[Hashable, Any] = field(default_factory=dict)
    observer: Callable[[int, Value], None] | None = None
    largest: int = 0

    @cached_property
    def guards(self) -> list[frozenset[Guard]]:
        return find_guards(self.plan)


class Walk:
    """Evaluates steps at most once each, on values that may be traced.

    Branches, loop bodies and derivatives each run in a `fork`.
    """

    def __init__(self, given: Given, variables: Mapping[int, Value]) -> None:
        self.given, self.steps = given, given.plan.steps
        self.values: dict[int, Value] = {}
        self.variables = dict(variables)  # What each stores at this point of the run.
        self.events: list[Event] = []
        self.order = branches.Order()
        self.entered: frozenset[Guard] = frozenset([ALWAYS])
        self.in_region = False  # Within XLA's own control flow.
        self.passes: tuple[Value, ...] = ()  # The counters of the enclosing loops.
        self.unrolled: tuple[Hashable, ...] = ()  # Which pass this is of those that are unrolled.
        self.journal: Journal | None = None  # Within a compiled loop.
        self.replay: gradients.Replay | None = None
        # What steps saw of the variables, for derivatives to see the same.
        self.seen: dict[int, Mapping[int, Value]] = {}
        # Each result of `set_rows`, with how many events had been recorded by then.
        self.guarded: list[tuple[Value, int]] = []

    def fork(self) -> Walk:
        """A walk that starts from here, and whose work this one does not see."""
        fork = copy.copy(self)
        fork.values, fork.variables = dict(self.values), dict(self.variables)
        fork.seen, fork.order = dict(self.seen), self.order.fork()
        fork.events, fork.guarded = [], []
        return fork

    def evaluate(self, roots: Sequence[int]) -> list[Value]:
        """The values of `roots`, computed left to right, each depth first."""
        # Visits are generators of what they need, so that depth costs no Python stack.
        stack = [iter(roots)]
        while stack:
            index = next(stack[-1], None)
            if index is None:
                stack.pop()
                continue
            self.order.early.pop(index, None)
            if index not in self.values:
                stack.append(self._visit(index))
        return [self.values[index] for index in roots]

    def _visit(self, index: int) -> Iterator[int]:
        step = self.steps[index]
        kind = step.op.kind
        yield from step.controls
        if kind in _CONSTRUCTS:
            yield from step.strict_inputs()
            value = yield from _CONSTRUCTS[kind](self, index)
            inputs = [self.values.get(item) for item in step.inputs[:2]]
        elif kind is Kind.VARIABLE:
            self.order.note_read(index, self.variables[index])
            value, inputs = self._read(index), []
        elif kind is Kind.CONSTANT or kind is Kind.PLACEHOLDER:
            if index not in self.given.sources:
                raise StepError(index, errors.ValueError("a value must be fed for the placeholder"))
            value, inputs = self.given.sources[index], []
        else:
            afresh = self._variables_among(step.inputs) if step.controls else ()
            yield from (item for item in step.strict_inputs() if item not in afresh)
            inputs = self._operands(index, afresh)
            value = (
                self._write(index, inputs) if kind is Kind.STATEFUL else self._apply(index, inputs)
            )
        if step.breakpoint is not None:
            a, b = [*inputs, None, None][:2]
            StepLowering(self, index).effect(step.breakpoint, *dense((a, b, value)))
        if self.replay is not None and kind is not Kind.VARIABLE:
            value = self.replay.tap(index, value)
        self.values[index] = value
        if isinstance(size := getattr(value, "size", 0), int):
            self.given.largest = max(self.given.largest, size)
        if self.runs_at_once and self.replay is None and self.given.observer is not None:
            self.given.observer(index, value)

    def _variables_among(self, indices: Iterable[int]) -> list[int]:
        return [index for index in indices if index in self.variables]

    def _operands(self, index: int, afresh: Sequence[int]) -> list[Value]:
        step = self.steps[index]
        if afresh:
            self.recall_variables(index, afresh)
        written = step.op.written(len(step.inputs))
        stored = self.variables.get if step.op.overwrites else self._read
        return [
            *map(stored, step.inputs[:written]),
            *(self._read(i) if i in afresh else self.values[i] for i in step.inputs[written:]),
        ]

    def _apply(self, index: int, inputs: list[Value]) -> Value:
        if self.replay is not None:
            return self.replay.lower(self, index, inputs)
        return lower_step(self, index, inputs)

    def _read(self, index: int) -> Value:
        value = self.variables[index]
        if value is None:
            cause = (
                "the variable is not initialised; run an initializer that was made after it, "
                "or restore a checkpoint"
            )
            raise StepError(index, errors.FailedPreconditionError(cause))
        return value if self.replay is None else self.replay.tap(index, value)

    def _write(self, index: int, inputs: list[Value]) -> Value:
        self.order.note_effect(index)
        stored = self._apply(index, inputs)
        if self.replay is not None:  # No gradient passes through a variable.
            stored = [jax.lax.stop_gradient(v) if isinstance(v, jax.Array) else v for v in stored]
        self.variables.update(zip(self.steps[index].inputs, stored))
        return None if self.steps[index].dtype is None else stored[0]

    def recall_variables(self, index: int, variables: Iterable[int]) -> None:
        """Note what a step sees of `variables` or, in a replay, see that again."""
        if self.replay is not None and index in self.seen:
            self.variables.update(self.seen[index])
        else:
            self.seen[index] = {variable: self.variables[variable] for variable in variables}

    @property
    def runs_at_once(self) -> bool:
        return self.given.observer is not None and not self.in_region

    def key(self, *question: Hashable) -> Hashable:
        """A `Cut.key`. A step of an unrolled loop asks anew in each pass."""
        return (*question, *self.unrolled)

    def ask(self, cut: Cut) -> Any:
        """The host's answer, if it can be had now. Otherwise this stage ends here."""
        answers = self.given.answers
        if cut.key not in answers:
            if not (self.runs_at_once or all(map(is_known, cut.values))):
                raise cut
            answers[cut.key] = jax.tree.map(np.asarray, cut.function(*map(np.asarray, cut.values)))
        return answers[cut.key]

    def known(self, index: int, position: int, value: Value) -> Value:
        """`value`, an input of a step, as a NumPy array that the program may depend on."""
        source = self.steps[index].inputs[position]
        step, key = self.steps[source], self.key(index, "input", position)
        memoized = self.values.get(source) is value
        if not is_known(value) and step.op.packs and not step.controls:
            # Asking for the parts lets everything else that is made of them fold too.
            parts = [self.known(source, i, self.values[part]) for i, part in enumerate(step.inputs)]
            value = lower_step(self, source, parts)
        if not is_known(value):
            value = self.ask(Cut(index, key, np.asarray, [value], static=True))
        self.given.answers[key] = value
        if memoized and self.replay is None:
            self.values[source] = value
        return value
