"""What one session keeps about one graph."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import make_plan
from tensorstream_jax._core.registry import SMALL, Kind, Value
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._runtime.compilation.programs import ProgramCache
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.randomness import Stream
from tensorstream_jax._runtime.planning.feeds import resolve_placeholder

BINDINGS_PER_GRAPH = 256


class RunCache:
    """Owned by the graph, so that a session keeps no graph alive but that of its last run.

    Attributes:
        bindings: By the fetches and feed keys of a run.
    """

    def __init__(self, graph: Graph, placement: Placement, entropy: int) -> None:
        self._graph, self._placement, self._entropy = graph, placement, entropy
        self.bindings: RecentlyUsed[Hashable, PreparedRun] = RecentlyUsed(BINDINGS_PER_GRAPH)
        self._streams: dict[Operation, Stream] = {}
        self._placed_constants: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def bind(
        self, fetches: Sequence[Tensor], feed_keys: Sequence[Any], fed_tensors: Mapping[Any, Tensor]
    ) -> PreparedRun:
        """Plan a run. `fed_tensors` is the part of its feed whose values are tensors."""
        graph = self._graph
        placeholders = [resolve_placeholder(graph, key) for key in feed_keys]
        if len(set(placeholders)) < len(placeholders):
            twice = next(node for node in placeholders if placeholders.count(node) > 1)
            raise errors.ValueError(f"placeholder {twice.name!r} is fed twice")
        stand_ins = dict(self._stand_in(key, tensor) for key, tensor in fed_tensors.items())
        plan, nodes = make_plan([graph._own(tensor) for tensor in fetches], stand_ins, placeholders)
        step_of = {nodes[index]: index for index in plan.of_kind(Kind.PLACEHOLDER)}
        fed = tuple(step_of[node] for node in placeholders if node in step_of)
        constants: dict[int, Any] = {i: nodes[i]._spec.value for i in plan.of_kind(Kind.CONSTANT)}
        placement = self._placement.for_nodes(nodes)
        with graph._store.lock:
            graph._programs = graph._programs or ProgramCache()
            program = graph._programs.program(plan, placement, fed, constants)
            supplied = [
                self._constant(nodes[i], placement) for i in program.source.supplied[len(fed) :]
            ]
            streams = [self._stream(nodes[index]) for index in plan.of_kind(Kind.RANDOM)]
        feeds = [node if node in step_of else None for node in placeholders]
        return PreparedRun(program, placement, graph._store, nodes, feeds, supplied, streams)

    def _stand_in(self, key: Any, tensor: Tensor) -> tuple[Operation, Operation]:
        placeholder = resolve_placeholder(self._graph, key)
        if tensor.dtype != placeholder.dtype:
            cause = f"cannot feed {tensor!r} for dtype {placeholder.dtype}; use cast"
            raise placeholder._blame(errors.ValueError(cause))
        return placeholder, self._graph._own(tensor)

    def _stream(self, node: Operation) -> Stream:
        if node not in self._streams:
            self._streams[node] = Stream(node, self._entropy)
        return self._streams[node]

    def _constant(self, node: Operation, placement: Placement) -> Value:
        value: Any = node._spec.value
        if value.dtype == object or (value.size <= SMALL and not placement.spans_hosts):
            return value
        placed = self._placed_constants.get((node, placement))
        if placed is None:
            placed = self._placed_constants[node, placement] = placement.place(value, node)
        return placed
