"""Parts of a plan whose values the backward pass computes again, instead of keeping them.

The walk passes through such a part as through any other, which settles the order of its reads and
writes, and its questions to the host. A replay then computes it once more, under `jax.checkpoint`,
and goes on with those values. The first ones are dead code.
"""

import dataclasses
from collections.abc import Generator, Set
from typing import Any

import jax

from tensorstream_jax._compiler.walk.replay import Replay
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import extract, fill, is_float
from tensorstream_jax._core.registry import Kind, Value


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    if walk.replay is not None and index in walk.replay.between and not walk.runs_at_once:
        _checkpoint(walk, walk.replay, index)
    return walk.values[walk.plan[index].inputs[0]]


def _checkpoint(walk: Walk, replay: Replay, index: int) -> None:
    marker, part = walk.plan[index], walk.plan.recomputed[index]
    repeated = {item for item in part if _is_repeated(walk, replay, item)}
    template: dict[int, Value] = {}

    def compute() -> list[Value]:
        fork = walk.fork()
        values, zeros = _in_step(_varying_inputs(walk, replay, part, repeated))
        fork.values.update(values)
        fork.replay = dataclasses.replace(replay, zeros={**replay.zeros, **zeros})
        for item in repeated:
            del fork.values[item]
        fork.evaluate(marker.strict_inputs())
        # Not only the results: whatever else uses an inner value would keep the first one alive.
        arrays: list[Value] = []
        template.update(extract({i: fork.values[i] for i in repeated if i in fork.values}, arrays))
        return arrays

    with walk.given.options.on_device(marker.device):
        arrays = jax.checkpoint(compute)()
    walk.values.update(fill(template, arrays))


def _is_repeated(walk: Walk, replay: Replay, index: int) -> bool:
    """True of what is differentiated, and of masks and the like, which take as much memory."""
    if index not in walk.values:
        return False
    if index in replay.between:
        return walk.plan[index].op.kind is not Kind.LOOP_ARGUMENT
    return (
        walk.plan[index].op.kind in (Kind.PURE, Kind.RANDOM)
        and isinstance(walk.values[index], jax.Array)
        and not (index in replay.zeros or index in replay.stops)
    )


def _varying_inputs(
    walk: Walk, replay: Replay, part: Set[int], repeated: Set[int]
) -> tuple[dict[int, Value], ...]:
    """The values that a part passes gradients to, and the zeros of variables it reads afresh."""
    values, zeros = {}, {}
    # Of nested derivatives, each would be given zeros for what only the others vary.
    for index in sorted(part & replay.between) if replay.depth == 1 else ():
        instruction = walk.plan[index]
        for position, source in enumerate(instruction.inputs):
            varies = source in replay.zeros or source in replay.between
            if source in repeated or not (varies and instruction.op.passes_gradient(position)):
                continue
            if instruction.controls and source in walk.variables:
                zeros[source] = replay.zeros[source]
            elif is_float(walk.values.get(source)):
                values[source] = walk.values[source]
    return values, zeros


@jax.custom_jvp
def _in_step(arrays: Any) -> Any:
    """`arrays`, of whose gradients none is used before all are complete.

    XLA might otherwise put off the gradients of the weights, and keep the values that they need.
    """
    return arrays


_in_step.defjvp(lambda primals, tangents: (*primals, jax.lax.optimization_barrier(*tangents)))
