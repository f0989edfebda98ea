"""What each pass of a loop starts from, however the loop is lowered."""

import dataclasses
from collections.abc import Collection, Container, Sequence

from tensorstream_jax import errors
from tensorstream_jax._compiler.autodiff.gradients import as_declared, instructions_between
from tensorstream_jax._compiler.autodiff.tangents import carrier
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import InstructionError
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, LoopLayout, Value
from tensorstream_jax._core.rows import dense

CONDITION, BODY = 0, 1


class Loop:
    """A loop instruction at the point where a walk reaches it.

    Attributes:
        roots: What the condition, and what the body, must compute.
        differentiated: The arguments through which a gradient flows.
        growing: The places among the carried values of each buffer that grows, and of its size.
    """

    def __init__(self, walk: Walk, index: int) -> None:
        self.walk, self.index, self.instruction = walk, index, walk.plan[index]
        self.layout = layout = self.instruction.loop_layout()
        self.limit = self.instruction.attr("maximum_iterations")
        self.growing: Sequence[Sequence[int]] = self.instruction.attr("growing") or ()
        self.roots = [layout.condition, [*layout.updated, *layout.stacked]]
        self.replay, self.differentiated = walk.replay, set[int]()
        self._follow_derivative()
        values = list(map(self.entering, layout.arguments, [*layout.initial, *layout.sequences]))
        self.initial, self.sequences = values[: len(layout.initial)], values[len(layout.initial) :]
        lengths = {sequence.shape[:1] for sequence in self.sequences}
        if len(lengths) > 1 or () in lengths:
            listed = " and ".join(show(sequence.shape) for sequence in self.sequences)
            raise self.error(f"the sequences must be of one length, but have shapes {listed}")

    def _follow_derivative(self) -> None:
        """Extend a replay to the arguments, which have no inputs to show what influences them."""
        replay, layout, plan = self.replay, self.layout, self.walk.plan
        if replay is None:
            return
        between, ends = replay.between, replay.dead_ends
        while reached := _reached(plan, layout, between, replay.zeros) - self.differentiated:
            self.differentiated |= reached
            between |= reached | instructions_between(plan, self.roots[BODY], [*reached], ends)
        self.replay = dataclasses.replace(replay, between=between)

    def entering(self, argument: int, source: int, walk: Walk | None = None) -> Value:
        """The value of `source`, in the dtype in which `argument` carries it."""
        value = dense((walk or self.walk).values[source])
        if argument in self.differentiated:
            return carrier(value)
        return as_declared(self.walk.plan[source], value)

    def start(self, part: int, passes: Value, arguments: Sequence[Value]) -> Walk:
        fork = self.walk.fork()
        fork.order.enforced = False
        fork.entered |= {(self.index, part)}
        fork.passes += (passes,)
        fork.replay, fork.reserved = self.replay, frozenset()
        for variable in fork.variables:  # Each pass reads its variables anew.
            fork.values.pop(variable, None)
        fork.values.update(zip(self.layout.arguments, arguments))
        return fork

    def decision(self, going: Value) -> Value:
        if going.size != 1:
            raise self.error(f"a loop's condition is one boolean, not of shape {show(going.shape)}")
        return going.reshape(())

    def require_invariants(self, carried: Sequence[Value]) -> None:
        for argument, value in zip(self.layout.arguments, carried):
            declared = self.walk.plan[argument].attr("shape")
            if not shapes.compatible(declared, value.shape):
                change = f"{show(declared)} to {show(value.shape)}"
                raise self.error(f"a loop variable goes from shape {change}; see shape_invariants")

    def error(self, cause: str) -> InstructionError:
        return InstructionError(self.index, errors.ValueError(cause))


def _reached(
    plan: Plan, layout: LoopLayout, between: Container[int], sources: Collection[int]
) -> set[int]:
    """The arguments of a loop that get their values from `sources` or from `between`."""
    integers = any((dtype := plan[i].dtype) and dtype.is_integer for i in sources)

    def smooth(dtype: Types | None) -> bool:
        return dtype is not None and (dtype.is_floating or (integers and dtype.is_integer))

    feeders = list(zip(layout.arguments, [*layout.initial, *layout.sequences]))
    feeders += zip(layout.arguments, layout.updated)
    return {
        argument
        for argument, feeder in feeders
        if (feeder in between or feeder in sources) and smooth(plan[argument].dtype)
    }


def will_be_differentiated(loop: Loop) -> bool:
    """Whether a derivative passes through what the loop carries, in this walk or a later replay."""
    plan = loop.walk.plan
    layouts = [plan[index].loop_layout() for index in plan.of_kind(Kind.LOOP)]

    def arguments_of(gradient: int) -> set[int]:
        targets, sources, stops = plan[gradient].gradient_parts()
        found = set[int]()
        while True:
            between = instructions_between(plan, targets, [*sources, *found], stops) | found
            reached = {a for layout in layouts for a in _reached(plan, layout, between, sources)}
            if reached <= found:
                return found
            found |= reached

    later = (index for index in plan.of_kind(Kind.GRADIENT) if index > loop.index)
    own = set(loop.layout.arguments)
    return bool(loop.differentiated) or any(own & arguments_of(index) for index in later)
