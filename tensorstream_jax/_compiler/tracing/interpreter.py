"""The one way to run a plan: in the promised order, on values that may be traced or real."""

import functools
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import jax

from tensorstream_jax import errors
from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._compiler.autodiff import gradients, recomputing
from tensorstream_jax._compiler.autodiff.gradients import apply_op
from tensorstream_jax._compiler.control import branches, loops
from tensorstream_jax._compiler.finiteness import check_result
from tensorstream_jax._compiler.lowering import OpLowering
from tensorstream_jax._compiler.rolling import visiting as rolling
from tensorstream_jax._compiler.rolling.checks import in_plan_order
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.walk.state import Walk, WalkInputs
from tensorstream_jax._compiler.walk.values import Event, HostRequest, InstructionError, NeedsHost
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense

_CONSTRUCTS = {
    Kind.BRANCH: branches.visit,
    Kind.GRADIENT: gradients.visit,
    Kind.LOOP: loops.visit,
    Kind.RECOMPUTED: recomputing.visit,
}


class Outcome(NamedTuple):
    """What a walk computed. Nothing has taken effect yet.

    Attributes:
        results: The fetched values, or those that `request` takes.
        stored: The variables' new values, by their position among the arguments.
        request: What the host must compute before the walk can go on, if anything.
        guarded: The positions of those new values that a failed check leaves as they were.
    """

    results: Sequence[Value]
    stored: dict[int, Value]
    events: Sequence[Event]
    request: HostRequest | None = None
    guarded: Container[int] = ()


def interpret(
    spec: ProgramSpec,
    arguments: Sequence[Value],
    answers: Mapping[Hashable, Any] | None = None,
    observer: Callable[[int, Value], None] | None = None,
    lower: Callable[..., Value] | None = None,
) -> Outcome:
    """Walk a program up to its end or its first request to the host. See `WalkInputs`."""
    variables, sources, key = spec.read_arguments(arguments)

    def walk_with(rolls: Rolls) -> Outcome:
        known = dict(answers or {})
        given = WalkInputs(
            spec.plan, spec.options, sources, key, _visit, known, observer, lower, rolls
        )
        return _outcome(Walk(given, variables), arguments)

    if spec.options.rolls_loops and observer is None and (rolls := Rolls(spec.plan)).places:
        # Of several errors, the plain walk may meet another first.
        with suppress(InstructionError):
            return walk_with(rolls)
    return walk_with(Rolls())


def _outcome(walk: Walk, arguments: Sequence[Value]) -> Outcome:
    with standard_promotion():
        try:
            results = dense(tuple(walk.evaluate(walk.plan.fetches)))
        except NeedsHost as need:
            values = dense(tuple(need.request.values))
            return Outcome(values, {}, _events(walk), need.request._replace(values=()))
    pairs = enumerate(zip(walk.variables.values(), arguments))
    stored = {position: new for position, (new, old) in pairs if new is not old}
    final = {id(rows) for rows, count in walk.guarded if count == len(walk.events)}
    guarded = {position for position, value in stored.items() if id(value) in final}
    return Outcome(results, stored, _events(walk), None, guarded)


def _events(walk: Walk) -> Sequence[Event]:
    return in_plan_order(walk.events) if walk.given.rolls.places else walk.events


@contextmanager
def standard_promotion() -> Iterator[None]:
    """Lowerings rely on NumPy's rules, whatever stricter ones the user has chosen."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def _visit(walk: Walk, index: int) -> Iterator[int]:
    if walk.given.rolls.places and (yield from rolling.visit(walk, index)):
        return
    instruction = walk.plan[index]
    kind = instruction.op.kind
    yield from instruction.controls
    if kind in _CONSTRUCTS:
        yield from instruction.strict_inputs()
        value = yield from _CONSTRUCTS[kind](walk, index)
        inputs = [walk.values.get(item) for item in instruction.inputs[:2]]
    elif kind is Kind.VARIABLE:
        walk.order.note_read(index, walk.variables[index])
        value, inputs = _read(walk, index), []
    elif kind is Kind.CONSTANT or kind is Kind.PLACEHOLDER:
        if index not in walk.given.sources:
            raise InstructionError(
                index, errors.ValueError("a value must be fed for the placeholder")
            )
        value, inputs = walk.given.sources[index], []
    else:
        afresh = (
            [i for i in instruction.inputs if i in walk.variables] if instruction.controls else ()
        )
        yield from (item for item in instruction.strict_inputs() if item not in afresh)
        inputs = _operands(walk, index, afresh)
        value = (
            _write(walk, index, inputs) if kind is Kind.STATEFUL else apply_op(walk, index, inputs)
        )
    if instruction.breakpoint is not None:
        a, b = [*inputs, None, None][:2]
        OpLowering(walk, index).effect(instruction.breakpoint, *dense((a, b, value)))
    if instruction.checked and kind is not Kind.STATEFUL:
        check_result(walk, index, inputs, value)
    if walk.replay is not None and kind is not Kind.VARIABLE:
        value = walk.replay.tap(index, value)
    walk.values[index] = value
    if walk.runs_at_once and walk.replay is None and walk.given.observer is not None:
        walk.given.observer(index, value)


def _operands(walk: Walk, index: int, afresh: Sequence[int]) -> list[Value]:
    instruction = walk.plan[index]
    if afresh:
        walk.recall_variables(index, afresh)
    written = instruction.op.written(len(instruction.inputs))
    stored = walk.variables.get if instruction.op.overwrites else functools.partial(_read, walk)
    return [
        *map(stored, instruction.inputs[:written]),
        *(_read(walk, i) if i in afresh else walk.values[i] for i in instruction.inputs[written:]),
    ]


def _read(walk: Walk, index: int) -> Value:
    value = walk.variables[index]
    if value is None:
        cause = (
            "the variable is not initialised; run an initializer that was made after it, "
            "or restore a checkpoint"
        )
        raise InstructionError(index, errors.FailedPreconditionError(cause))
    return value if walk.replay is None else walk.replay.tap(index, value)


def _write(walk: Walk, index: int, inputs: list[Value]) -> Value:
    walk.order.note_effect(index)
    stored = apply_op(walk, index, inputs)
    if walk.plan[index].checked:
        check_result(walk, index, inputs, stored)
    if walk.replay is not None:  # No gradient passes through a variable.
        stored = [jax.lax.stop_gradient(v) if isinstance(v, jax.Array) else v for v in stored]
    walk.variables.update(zip(walk.plan[index].inputs, stored))
    return None if walk.plan[index].dtype is None else stored[0]
