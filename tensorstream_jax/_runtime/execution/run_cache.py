"""What one session keeps about one graph."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._graph.variable import Cells, cell_of
from tensorstream_jax._runtime.compilation.log import CompilationLog
from tensorstream_jax._runtime.compilation.programs import PROGRAMS_PER_GRAPH, cached_program
from tensorstream_jax._runtime.devices.limits import refuse_unsupported
from tensorstream_jax._runtime.devices.lookup import full_name
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution.bound_program import Delivery, History, only_initialises
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.randomness import Stream, Streams
from tensorstream_jax._runtime.planning.feeds import fed_node
from tensorstream_jax._runtime.planning.planner import make_plan

RUNS_PER_GRAPH = 256


class RunCache:
    """Owned by the graph, so that a session keeps no graph alive but that of its last run.

    Attributes:
        runs: By their fetches and feed keys.
    """

    def __init__(
        self,
        builder: GraphBuilder,
        placement: Placement,
        entropy: int,
        delivery: Delivery,
        log: CompilationLog,
        logs_placement: bool = False,
        cells: Cells = cell_of,
    ) -> None:
        self._cells = cells
        self._builder, self._placement, self.streams = builder, placement, Streams(entropy)
        self._delivery, self._log, self._logs_placement = delivery, log, logs_placement
        self._histories: RecentlyUsed[Hashable, History] = RecentlyUsed(PROGRAMS_PER_GRAPH)
        self.runs: RecentlyUsed[Hashable, PreparedRun] = RecentlyUsed(RUNS_PER_GRAPH)
        self._node_count = 0  # The graph's, when the last run was planned.
        self._placed_constants: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def prepare(
        self,
        fetches: tuple[Tensor, ...],
        feed_keys: Sequence[Any],
        fed_tensors: Mapping[Any, Tensor],
    ) -> PreparedRun:
        """`fed_tensors` is the part of the run's feed whose values are tensors."""
        key = (fetches, *feed_keys, *fed_tensors.items())
        return self.runs.get(key) or self.runs.put(key, self._plan(fetches, feed_keys, fed_tensors))

    def _plan(
        self, fetches: Sequence[Tensor], feed_keys: Sequence[Any], fed_tensors: Mapping[Any, Tensor]
    ) -> PreparedRun:
        builder, graph = self._builder, self._builder.graph
        placeholders = [fed_node(graph, key) for key in feed_keys]
        if len(set(placeholders)) < len(placeholders):
            twice = next(node for node in placeholders if placeholders.count(node) > 1)
            raise errors.ValueError(f"{twice.name!r} is fed twice")
        stand_ins = dict(self._stand_in(key, tensor) for key, tensor in fed_tensors.items())
        plan, nodes = make_plan(list(map(builder.own, fetches)), stand_ins, placeholders)
        index_of = {nodes[index]: index for index in plan.of_kind(Kind.PLACEHOLDER)}
        fed = tuple(index_of[node] for node in placeholders if node in index_of)
        constants: dict[int, Any] = {
            i: spec_of(nodes[i]).value for i in plan.of_kind(Kind.CONSTANT)
        }
        variables = [nodes[index] for index in plan.of_kind(Kind.VARIABLE)]
        placement = self._placement.for_nodes(nodes).for_variables(variables)
        refuse_unsupported(plan, nodes, placement)
        with builder.store.lock:
            program = cached_program(builder, plan, placement, fed, constants)
            stay_on_host = only_initialises(plan, nodes)
            supplied = [
                constants[index] if stay_on_host else self._constant(nodes[index], placement)
                for index in program.spec.constants
            ]
            streams = [self._stream(nodes[index]) for index in plan.of_kind(Kind.RANDOM)]
        for node in nodes if self._logs_placement else ():
            print(node.name, ":", ", ".join(map(full_name, placement.devices_of(node))))
        feeds = [node if node in index_of else None for node in placeholders]
        key = plan, placement, *(nodes[index] for index in fed), *variables
        history = self._history(key, [nodes[index] for index in plan.fetches])
        return PreparedRun(
            program, nodes, feeds, supplied, streams, self._delivery, history, self._cells
        )

    def _history(self, key: Hashable, fetches: Sequence[Operation]) -> History:
        """Fetches that are made anew in a loop, each for one run, carry on one history."""
        nodes, history = self._builder.graph.nodes, self._histories.get(key)

        def are_newer_than(node_count: int) -> bool:
            newer = islice(reversed(nodes.values()), len(nodes) - node_count)
            return not set(fetches).isdisjoint(newer)

        if history is None or history.runs > 1 or not are_newer_than(history.node_count):
            history = self._histories.put(key, History(self._log))
        history.has_new_ops = are_newer_than(self._node_count)
        history.runs, history.node_count = 0, len(nodes)
        self._node_count = len(nodes)
        return history

    def _stand_in(self, key: Any, tensor: Tensor) -> tuple[Operation, Operation]:
        placeholder = fed_node(self._builder.graph, key)
        if tensor.dtype != placeholder.dtype:
            cause = f"cannot feed {tensor!r} for dtype {placeholder.dtype}; use cast"
            raise blame(placeholder, errors.ValueError(cause))
        return placeholder, self._builder.own(tensor)

    def _stream(self, node: Operation) -> Stream:
        definition = node_def(node)
        assert definition.random_position is not None
        seeds = node.graph.random_seed, definition.attrs.get("seed")
        return self.streams.of(*seeds, definition.random_position)

    def _constant(self, node: Operation, placement: Placement) -> Value:
        value: Any = spec_of(node).value
        if value.dtype == object:
            return value
        key = node, placement.devices_of(node)
        placed = self._placed_constants.get(key)
        if placed is None:
            sharding = placement.constant_sharding(node)
            placed = self._placed_constants[key] = placement.place(value, node, sharding)
        return placed
