"""One walk over a plan with NumPy arrays, through the ops' own lowerings."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from tensorstream_jax._compiler.lowering import OpLowering
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._compiler.tracing.interpreter import Outcome, interpret
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.walk.values import InstructionError, is_known
from tensorstream_jax._core.dims import element_count
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import SMALL, HostLowering, Kind, Value
from tensorstream_jax._core.support import logger
from tensorstream_jax._runtime.host import draws

# XLA compiles each op that NumPy cannot run by itself, which pays only for a few.
_MOST_XLA_OPS = 4
# Beyond these, compiling is the faster: a loop of so many ops, and initial values of so many
# elements, which also would be in memory more than once.
_MOST_OPS_IN_LOOPS = 5000
_MOST_INITIAL_ELEMENTS = 1 << 25


class _GiveUp(Exception):
    """The plan is better compiled, now and from now on."""


class HostWalk:
    """Runs a plan that takes no derivative and updates no variable.

    Attributes:
        exact: Whether results must be XLA's to the bit. They are initial values if so.
        is_usable: Whether to try `run`.
        elements_per_op: The mean size of the last run's values.
    """

    def __init__(self, plan: Plan, exact: bool) -> None:
        self._plan, self.exact = plan, exact
        self._constant = _made_of_small_constants(plan) if exact else set()
        self._xla_forms: dict[int, list[Any]] = {}
        self._drawn: dict[int, draws.Draw] = {}
        self._ops = self._elements = 0
        barred = (Kind.GRADIENT, Kind.LOOP) if exact else (Kind.GRADIENT, Kind.STATEFUL)
        on_xla = list(filter(self._needs_xla, range(len(plan.instructions))))
        sizes = (element_count(plan[index].dims) or 0 for index in plan.of_kind(Kind.VARIABLE))
        self.is_usable = (
            not any(map(plan.of_kind, barred))
            and not plan.calls_out  # Giving up half way would call them twice.
            and len(on_xla) <= _MOST_XLA_OPS
            and not (exact and sum(sizes) > _MOST_INITIAL_ELEMENTS)
            # By itself, an op may round otherwise than where XLA can fold or fuse it.
            and not (exact and any(_is_float(plan[index]) for index in on_xla))
        )

    @property
    def elements_per_op(self) -> float:
        return self._elements / max(self._ops, 1)

    def run(self, spec: ProgramSpec, arguments: Sequence[Value], device: Any) -> Outcome | None:
        """The outcome, whose arrays may be views of the arguments; None if XLA must run the plan.

        That is also so for any error, which then reads as it always does.
        """
        self._ops = self._elements = 0
        arrays = [to_host(value) if isinstance(value, jax.Array) else value for value in arguments]
        try:
            with jax.default_device(device), np.errstate(all="ignore"):
                outcome = interpret(spec, arrays, observer=lambda *_: None, lower=self._lower)
        except _GiveUp:
            self.is_usable = False
            return None
        except InstructionError as failure:
            logger.debug("XLA takes over a run from the host, because of %r.", failure.error)
            return None
        failed = any(event.is_check and event.happened for event in outcome.events)
        return None if failed else outcome

    def _needs_xla(self, index: int) -> bool:
        instruction = self._plan[index]
        op = instruction.op
        if op.kind is Kind.RANDOM:
            return not op.draws or (self.exact if op.approximates else not _is_shared(instruction))
        if op.kind is not Kind.PURE or op.opaque:
            return False
        if self.exact and op.approximates:
            return not (op.folds and index in self._constant)
        return not (op.folds or op.approximates)

    def _lower(self, index: int, lowering: OpLowering, /, *inputs: Value, **attrs: Any) -> Value:
        op = self._plan[index].op
        self._ops += 1
        if self._ops > len(self._plan.instructions) + _MOST_OPS_IN_LOOPS:
            raise _GiveUp
        if op.opaque:
            return op.lower(lowering, *inputs, **attrs)
        if self._needs_xla(index):
            form = [x.tolist() if i in op.static else x.shape for i, x in enumerate(inputs)]
            if self._xla_forms.setdefault(index, form) != form:
                raise _GiveUp
            result = jax.tree.map(to_host, op.lower(lowering, *inputs, **attrs))
        elif op.kind is Kind.RANDOM:
            drawing = _Drawing(lowering, functools.partial(self._drawn.__setitem__, index))
            result = op.lower(drawing, *inputs, **attrs)
        elif self.exact and (draw := self._draw_with(index, inputs)):
            result = draw.values()
        else:
            result = op.lower_on_host(lowering.dtype, inputs, attrs)
        self._elements += result.size if is_known(result) else 0
        return result

    def _draw_with(self, index: int, inputs: Sequence[Value]) -> draws.Draw | None:
        """A draw that includes this op, if XLA would merge the op's constant with the draw's."""
        op, sources = self._plan[index].op, self._plan[index].inputs
        for at in (0, 1) if op.name in ("add", "sub", "mul") else ():
            if sources[at] in self._drawn and not inputs[1 - at].ndim:
                step = draws.Step(op, at, inputs[1 - at].item())
                return self._drawn[sources[at]]._replace(then=step)
        return None


class _Drawing(HostLowering):
    def __init__(self, lowering: OpLowering, note: Callable[[draws.Draw], None]) -> None:
        super().__init__(lowering.dtype)
        self._lowering, self._note = lowering, note

    def draw(self, sample: Callable[..., Value], shape: Any, dtype: Any, *numbers: float) -> Value:
        if not draws.can_draw(dtype):
            return to_host(self._lowering.draw(sample, shape, dtype, *numbers))
        draw = draws.Draw(sample, np.asarray(self._lowering.key_words()), shape, dtype, numbers)
        self._note(draw)
        return draw.values()


def _is_float(instruction: Instruction) -> bool:
    return instruction.dtype is not None and instruction.dtype.is_floating


def _is_shared(instruction: Instruction) -> bool:
    return instruction.dtype is not None and draws.can_draw(instruction.dtype.as_numpy_dtype)


def _made_of_small_constants(plan: Plan) -> set[int]:
    """What a traced walk would compute on the host too."""
    found: set[int] = set()
    for index, item in enumerate(plan.instructions):
        if item.op.kind is Kind.CONSTANT:
            folds = (element_count(item.dims) or 0) <= SMALL
        else:
            passes = item.op.folds or (item.op.opaque and item.op.kind is Kind.PURE)
            folds = passes and found.issuperset(item.inputs)
        if folds:
            found.add(index)
    return found
