"""Where new ops go: each op function hands its op to a builder, so that it is written once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import OpDef

T = TypeVar("T")


class Builder(Generic[T]):
    """Turns ops into tensors `T`. A graph's adds nodes, and an eager context's computes at once.

    Attributes:
        in_order: Ops take effect in the order in which they are written: eagerly, or in a function.
        eager: What computes the ops while this builder is the default, if that happens at once.
    """

    in_order = False
    eager: Builder[T] | None = None

    def route(self, tensors: Iterator[T]) -> Builder[T]:
        """Where an op on `tensors` goes while this builder is the default."""
        raise NotImplementedError

    def emit(self, op: OpDef, inputs: Sequence[T], attrs: Mapping[str, Any], name: str | None) -> T:
        raise NotImplementedError

    def constant(self, value: HostArray, name: str | None = None, internal: bool = False) -> T:
        raise NotImplementedError

    def initial_value(self, variable: T, make: Callable[[], T]) -> T:
        """What a new variable starts at. If `in_order`, that is a handle."""
        return make()

    def pinned(self, variable: T) -> T:
        """The variable as it is at this point of the program, for an op that is made later."""
        return variable


B = TypeVar("B", bound=Builder[Any])


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.outermost: Any = None  # The graph's builder that is the default outside all blocks.
        self.stack: list[Builder[Any]] = []


state = _ThreadState()


@contextmanager
def entered(builder: B) -> Iterator[B]:
    state.stack.append(builder)
    try:
        yield builder
    finally:
        state.stack.pop()
