"""Finding out how long a loop will run, for what needs memory for each pass.

That is a derivative, and a buffer that grows. The host follows a loop that only counts. Any other
is rehearsed in a stage of its own.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorstream_jax._compiler.control.loop_passes import BODY, Loop, will_be_differentiated
from tensorstream_jax._compiler.control.regions import pending
from tensorstream_jax._compiler.walk.values import HostRequest, is_known
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Kind, Value

_MOST_PASSES_ON_HOST = 2048  # Following so many takes about as long as compiling a rehearsal.
_FIRST_ROOM, _GROWTH = 128, 8

# From the room for each growing buffer, to the number of passes and then the buffers' sizes.
# The loop stops at the first write that finds no room.
Rehearsal = Callable[[Sequence[int]], Sequence[Value]]


class Forecast(NamedTuple):
    """At most how many passes a loop makes, if that is known, and how far its buffers grow."""

    passes: int | None
    is_exact: bool = False
    sizes: Sequence[int] = ()


def forecast(loop: Loop, rehearse: Rehearsal) -> Forecast:
    walk = loop.walk
    if not (loop.growing or (loop.layout.condition and will_be_differentiated(loop))):
        return Forecast(loop.limit)
    # Answers are kept, since a replay must run as the first pass did, but may know less.
    answers, key = walk.given.answers, walk.key(loop.index, "counted")
    if key not in answers and (counted := _count_on_host(loop)) is not None:
        answers[key] = np.array(counted)
    if key in answers or loop.growing:
        found = answers[key] if key in answers else _rehearse_until_it_fits(loop, rehearse)
        passes, *sizes = found.tolist()
        return Forecast(passes, True, sizes)
    if loop.limit is not None:
        return Forecast(loop.limit)
    return Forecast(int(_ask(loop, rehearse, [], _rounded_up)))


def _rounded_up(passes: HostArray) -> int:
    """To a power of two, so that few programs serve all counts."""
    return 1 << int(passes).bit_length()


def _rehearse_until_it_fits(loop: Loop, rehearse: Rehearsal) -> HostArray:
    room = np.array([len(loop.initial[rows]) + _FIRST_ROOM for rows, _ in loop.growing])
    while True:
        found = _ask(loop, rehearse, room.tolist(), lambda *numbers: np.array(numbers))
        if (found[1:] <= room).all():
            return found
        room = np.where(found[1:] <= room, room, found[1:] * _GROWTH)


def _ask(
    loop: Loop, rehearse: Rehearsal, room: Sequence[int], read: Callable[..., object]
) -> HostArray:
    walk, key = loop.walk, loop.walk.key(loop.index, "rehearsed", *room)
    values = () if key in walk.given.answers else rehearse(room)
    answer: HostArray = walk.ask(HostRequest(loop.index, key, read, values, static=True))
    return answer


def _count_on_host(loop: Loop) -> list[int] | None:
    """What a rehearsal would give, if that follows from known values alone."""
    layout = loop.layout
    sizes = [layout.arguments[size] for _, size in loop.growing]
    updates = dict(zip(layout.arguments, layout.updated))
    needed = _needed_by(loop, [*layout.condition, *sizes], updates)
    counters = {a: value for a, value in zip(updates, loop.initial) if a in needed}
    if not layout.condition or not all(_only_computes(loop, index, updates) for index in needed):
        return None
    for passes in range(_MOST_PASSES_ON_HOST):
        fork = loop.start(BODY, np.int32(passes), [])
        fork.unrolled += ((loop.index, passes, "counting"),)
        fork.values.update(counters)
        if not all(map(is_known, counters.values())):
            return None
        (going,) = fork.evaluate(layout.condition)
        if not is_known(going):
            return None
        if passes == loop.limit or not loop.decision(going):
            return [passes, *(int(counters[size]) for size in sizes)]
        counters = dict(zip(counters, fork.evaluate([updates[a] for a in counters])))
    return None


def _needed_by(loop: Loop, roots: Sequence[int], updates: dict[int, int]) -> set[int]:
    """The loop's own instructions that `roots` need, in the same pass or in earlier ones."""
    start, needed = loop.start(BODY, 0, []), set[int]()
    while more := set(pending(start, roots)) - needed:
        needed |= more
        roots = [updates[index] for index in more if index in updates]
    return needed


def _only_computes(loop: Loop, index: int, updates: dict[int, int]) -> bool:
    instruction = loop.walk.plan[index]
    op = instruction.op
    if op.kind is not Kind.PURE:
        return op.kind is Kind.CONSTANT or index in updates
    return (op.folds or op.opaque) and not op.has_effect and instruction.breakpoint is None
