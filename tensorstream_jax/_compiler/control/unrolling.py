"""Loops that XLA cannot express: shapes change from pass to pass, or the host is involved."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.control.loop_passes import BODY, CONDITION, Loop
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import HostRequest, is_known, is_text
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.rows import dense


def unroll(loop: Loop) -> tuple[Value, ...]:
    """Visit pass after pass. Each condition that is not known takes a stage of its own."""
    walk, layout, carried = loop.walk, loop.layout, loop.initial

    def evaluate(part: int, count: int, arguments: Sequence[Value]) -> Walk:
        fork = loop.start(part, np.int32(count), arguments)
        fork.unrolled += ((loop.index, count, part),)
        fork.events = walk.events
        fork.evaluate(loop.roots[part])
        if not fork.variables.keys() >= set(fork.order.performed):  # More than reads.
            walk.order.note_effect(loop.index)
        walk.variables.update(fork.variables)
        return fork

    def goes_on(count: int) -> bool:
        fork = evaluate(CONDITION, count, carried)
        going = loop.decision(fork.values[layout.condition[0]])
        key = fork.key(loop.index, "going")
        request = HostRequest(loop.index, key, np.asarray, [going], static=True, is_choice=True)
        return count != loop.limit and bool(walk.ask(request))

    order = -1 if loop.instruction.attr("reverse") else 1
    stacked: list[list[Value]] = []
    for count in itertools.count():
        if not (goes_on(count) if layout.condition else count < loop.sequences[0].shape[0]):
            break
        rows = _rows(loop, count if order == 1 else -1 - count)
        fork = evaluate(BODY, count, [*carried, *rows])
        carried = [loop.entering(*pair, fork) for pair in zip(layout.arguments, layout.updated)]
        loop.require_invariants(carried)
        stacked.append([dense(fork.values[index]) for index in layout.stacked])
    if not stacked:
        return (*carried, *(_no_rows(loop, position) for position in range(len(layout.stacked))))
    columns = enumerate(zip(*stacked[::order]))
    return (*carried, *(_stack(loop, position, column) for position, column in columns))


def _no_rows(loop: Loop, position: int) -> Value:
    """What is stacked of no passes. Sizes that only a pass would show count as 0."""
    layout, index = loop.layout, loop.layout.stacked[position]
    if index in layout.updated:
        dims = loop.initial[layout.updated.index(index)].shape
    else:
        dims = [size or 0 for size in loop.instruction.attr("row_shapes")[position] or ()]
    dtype = loop.walk.plan[index].dtype
    return np.empty((0, *dims), dtype and dtype.as_numpy_dtype)


def _rows(loop: Loop, position: int) -> Sequence[Value]:
    def take(*sequences: Value) -> list[Value]:
        return [sequence[position, ...] for sequence in sequences]

    if not any(map(is_text, loop.sequences)):
        return take(*loop.sequences)
    key = loop.walk.key(loop.index, "rows", position)
    return list(loop.walk.ask(HostRequest(loop.index, key, take, loop.sequences, static=False)))


def _stack(loop: Loop, position: int, values: Sequence[Value]) -> Any:
    if len({value.shape for value in values}) > 1:
        raise loop.error("the results of scan must have one shape in every pass")
    if not any(map(is_text, values)):
        return (np if all(map(is_known, values)) else jnp).stack(values)
    key = loop.walk.key(loop.index, "stack", position)
    return loop.walk.ask(
        HostRequest(loop.index, key, lambda *rows: np.stack(rows), values, static=False)
    )
