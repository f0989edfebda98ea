"""The steps of a pipeline as it runs. Each reads when it is asked, and about as much.

They are closures, not generators, because a pipeline goes on after an element has failed.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._v1.data.elements import NONE, Element, Elements

# Gives so many further elements, and fewer only at the end.
Cursor = Callable[[int], Elements]

_MOST_SKIPPED_AT_ONCE = 1024


def through(elements: Elements) -> Cursor:
    position = 0

    def read(count: int) -> Elements:
        nonlocal position
        start, position = position, min(position + count, len(elements))
        return elements[start:position]

    return read


def counting(numbers: range, dtype: np.dtype) -> Cursor:
    def read(count: int) -> Elements:
        nonlocal numbers
        part, numbers = numbers[:count], numbers[count:]
        values = part.start + part.step * np.arange(len(part), dtype=np.int64)
        return Elements.rows_of([values.astype(dtype)]) if part else NONE

    return read


def one_by_one(elements: Iterator[Element]) -> Cursor:
    return lambda count: Elements.of(list(itertools.islice(elements, count)))


def groups(source: Cursor, size: int, least: int = 1) -> Iterator[Elements]:
    """Of `size` elements each; the last may have as few as `least`."""
    return itertools.takewhile(lambda g: len(g) >= least, map(source, itertools.repeat(size)))


def each(source: Cursor) -> Iterator[Element]:
    return map(lambda group: group.element(0), groups(source, 1))  # noqa: C417


def chained(cursors: Iterator[Cursor]) -> Cursor:
    current: Cursor | None = through(NONE)

    def read(count: int) -> Elements:
        nonlocal current
        parts = []
        while count and current is not None:
            parts.append(current(count))
            if count := count - len(parts[-1]):
                current = next(cursors, None)
        return Elements.joined(parts)

    return read


def observed(source: Cursor, observe: Callable[[Elements, bool], object]) -> Cursor:
    """`observe` is told of all that is read, and whether that was the end."""

    def read(count: int) -> Elements:
        part = source(count)
        observe(part, len(part) < count)
        return part

    return read


def repeated(start: Callable[[], Cursor], epochs: Iterable[int]) -> Cursor:
    """An empty epoch is the last, or an endless repetition of nothing would hang."""
    total = 0

    def note(part: Elements, _: bool) -> None:
        nonlocal total
        total += len(part)

    def cursors(upcoming: Cursor | None) -> Iterator[Cursor]:
        for _ in epochs:
            before = total
            yield observed(upcoming or start(), note)
            if total == before:
                return
            upcoming = None

    return chained(cursors(start()))  # Started now, so that bad arguments fail the initializer.


def taken(source: Cursor, limit: int) -> Cursor:
    def read(count: int) -> Elements:
        nonlocal limit
        part = source(min(count, limit)) if limit else NONE
        limit -= len(part)
        return part

    return read


def skipped(source: Cursor, unwanted: int) -> Cursor:
    def read(count: int) -> Elements:
        nonlocal unwanted
        while unwanted and (dropped := len(source(min(unwanted, _MOST_SKIPPED_AT_ONCE)))):
            unwanted -= dropped
        return source(count)

    return read


def sharded(source: Cursor, shards: int, index: int) -> Cursor:
    return lambda count: source(count * shards)[index::shards]


def filtered(source: Cursor, accepts: Callable[[Elements], Elements]) -> Cursor:
    """Reads ahead by whole blocks: to ask for just what is missing would compile many lengths."""
    kept = NONE

    def read(count: int) -> Elements:
        nonlocal kept
        while len(kept) < count and len(part := source(count)):
            kept = Elements.joined([kept, part[accepts(part).stacked()[0]]])
        found, kept = kept[:count], kept[count:]
        return found

    return read


def zipped(sources: Sequence[Cursor]) -> Cursor:
    def read(count: int) -> Elements:
        parts = []
        for source in sources:
            parts.append(source(count))
            if not (count := len(parts[-1])):
                return NONE
        return Elements.joined([part[:count] for part in parts], axis=1)

    return read


def shuffled(source: Cursor, size: int, random: np.random.Generator) -> Cursor:
    """Each element is drawn from a buffer, in which the source's next takes its place."""
    buffer: Elements | None = None
    rest: Cursor | None = None  # The buffer in random order, once the source has ended.

    def read(count: int) -> Elements:
        nonlocal buffer, rest
        if rest is not None:
            return rest(count)
        if buffer is None:
            first = source(size)
            buffer = first[np.arange(len(first))]  # A copy, to write to.
        drawn = incoming = source(count)
        if len(incoming):
            drawn = _exchanged(buffer, random.integers(len(buffer), size=len(incoming)), incoming)
        if len(drawn) == count:
            return drawn
        rest = through(buffer[random.permutation(len(buffer))])
        return Elements.joined([drawn, rest(count - len(drawn))])

    return read


def _exchanged(buffer: Elements, slots: HostArray, incoming: Elements) -> Elements:
    """What comes out if each of `incoming` in turn replaces the element in its slot."""
    order = slots.argsort(stable=True)
    repeats = slots[order[1:]] == slots[order[:-1]]
    drawn, last = buffer[slots], order[np.append(~repeats, True)]
    drawn[order[1:][repeats]] = incoming[order[:-1][repeats]]
    buffer[slots[last]] = incoming[last]
    return drawn
