"""Where new ops go: to the current thread's default graph, or to an eager context."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import OpDef

if TYPE_CHECKING:
    from tensorstream_jax._graph.graph import Graph
    from tensorstream_jax._graph.handle import TensorHandle
    from tensorstream_jax._graph.tensor import Tensor


class Builder(Protocol):
    """What op functions need. A graph adds a node; an eager context computes at once."""

    @property
    def _eager(self) -> EagerBuilder | None:
        """What computes the ops while this builder is the default, if they are computed at once."""

    def _emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> Tensor: ...

    def _constant(self, value: HostArray, name: str | None, internal: bool) -> Tensor: ...


class EagerBuilder(Builder, Protocol):
    def _handle(self, tensor: Tensor) -> TensorHandle:
        """The value that `tensor` has now."""


B = TypeVar("B", bound=Builder)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.graph: Graph | None = None  # The default outside any `as_default` block.
        self.stack: list[Builder] = []


state = _ThreadState()


@contextmanager
def entered(builder: B) -> Iterator[B]:
    state.stack.append(builder)
    try:
        yield builder
    finally:
        state.stack.pop()
