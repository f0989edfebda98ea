"""A session's iterators. Their elements are fed, so a step stays one compiled call."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._core.literals import HostArray, to_array, to_result
from tensorstream_jax._core.registry import SOURCE_KINDS, Kind
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import Tensor, known_value, node_def
from tensorstream_jax._ops.common.rules import encoded
from tensorstream_jax._runtime.execution.run_cache import RUNS_PER_GRAPH
from tensorstream_jax._runtime.planning.feeds import check_shape, fed_node
from tensorstream_jax._runtime.planning.planner import make_plan
from tensorstream_jax._v1.core.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OutOfRangeError,
    UnimplementedError,
)
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.data.cursors import Cursor
from tensorstream_jax._v1.data.nodes import GET_NEXT, MAKE_ITERATOR, Read, Resource, Start
from tensorstream_jax._v1.data.pipelines import Context, Run, as_array, is_constant
from tensorstream_jax._v1.data.specs import TensorSpec, components

Feed = dict[Any, Any]


class _Needs(NamedTuple):
    """What a run does with iterators. `branches` do more, depending on the way that they go."""

    reads: Sequence[Read]
    starts: Sequence[Start]
    branches: Sequence[Operation]


class Feeder:
    """Runs tensors as `compute` does, and acts on the iterators that they need."""

    def __init__(self, graph: Graph, compute: Run) -> None:
        self._graph, self._compute = graph, compute
        self._cursors: dict[Resource, Cursor] = {}
        self._needs: RecentlyUsed[Hashable, _Needs] = RecentlyUsed(RUNS_PER_GRAPH)
        self._locks: dict[Resource, threading.RLock] = {}  # One may be waiting for another.

    def run(self, tensors: tuple[Tensor, ...], feed: Feed) -> Sequence[Any]:
        needs = self._needs_of(tensors, feed)
        if not any(needs):
            return self._compute(tensors, feed)
        for key, value in feed.items():  # A bad feed must not cost an element.
            check_shape(key, np.shape(value))
        feed, starts = dict(feed), list[Start]()
        self._supply(needs, feed, starts)
        if not starts and all(tensor in feed for tensor in tensors):
            return [to_result(np.asarray(feed[tensor])) for tensor in tensors]
        return self._run_and_start(tensors, feed, starts)

    def _run_and_start(
        self, tensors: tuple[Tensor, ...], feed: Feed, starts: Sequence[Start]
    ) -> Sequence[Any]:
        """In one run, so that a dataset holds the very values that are fetched beside it."""
        inputs = dict.fromkeys(node for start in starts for node in start.pipeline.inputs)
        at_hand = {node: _at_hand(node, feed) for node in inputs}
        computed = [node for node in inputs if at_hand[node] is None]
        results = self._compute((*tensors, *computed), feed) if tensors or computed else []
        values: Any = at_hand | dict(
            zip(computed, map(as_array, results[len(tensors) :], computed))
        )
        for start in starts:
            self._cursors[start.resource] = start.pipeline.start(Context(self.run, values))
        return results[: len(tensors)]

    def _supply(self, needs: _Needs, feed: Feed, starts: list[Start]) -> None:
        """Add the next elements to `feed`, and to `starts` those that may wait for the run."""
        starts += [Start(self._resolved(s.resource, feed), s.pipeline) for s in needs.starts]
        for read in needs.reads:
            resource = self._resolved(read.resource, feed)
            for start in [start for start in starts if start.resource is resource]:
                starts.remove(start)
                self._run_and_start((), feed, [start])
            for node, array in zip(read.outputs, self._next(resource, read.outputs[0])):
                feed.setdefault(node, array)
        for branch in needs.branches:
            op, (selector, *ways), attrs = node_def(branch)[1:4]
            value = self._value(selector, feed)
            if node_def(selector).op.kind not in SOURCE_KINDS and known_value(selector) is None:
                feed[selector] = value  # It may be random.
            chosen = ways[int(op.lower_on_host(np.int32, [value], attrs))]
            self._supply(self._needs_of((chosen,), feed), feed, starts)

    def _next(self, resource: Resource, asker: Operation) -> Sequence[HostArray]:
        with self._locks.setdefault(resource, threading.RLock()):
            if resource not in self._cursors:
                if resource.one_shot is None:
                    cause = "the iterator is not initialised; run its initializer in this session"
                    raise blame(asker, FailedPreconditionError(cause))
                self._run_and_start((), {}, [Start(resource, resource.one_shot)])
            elements = self._cursors[resource](1)
        if not len(elements):
            raise blame(asker, OutOfRangeError("End of sequence"))
        return elements.element(0)

    def _value(self, node: Operation, feed: Feed) -> HostArray:
        value = _at_hand(node, feed)
        if value is None:
            self._supply(self._needs_of((node,), feed), feed, [])
            value = as_array(self._compute((node,), feed)[0], node)
        return value

    def _resolved(self, resource: Resource, feed: Feed) -> Resource:
        if resource.handle is None:
            return resource
        handle = self._value(resource.handle, feed)
        found = (
            None if handle.ndim else ledger_of(self._graph).iterators.get(encoded(handle.item()))
        )
        if found is None or found.handle is not None:
            raise InvalidArgumentError(f"{handle.tolist()!r} is no string_handle of this graph")
        wanted, given = components(resource.specs), components(found.specs)
        if len(wanted) != len(given) or not all(map(TensorSpec.is_compatible_with, wanted, given)):
            raise InvalidArgumentError(f"the handle's iterator gives {given}, not {wanted}")
        resolved: Resource = found
        return resolved

    def _needs_of(self, tensors: tuple[Tensor, ...], feed: Feed) -> _Needs:
        key = (tensors, *feed)
        return self._needs.get(key) or self._needs.put(key, _needs(self._graph, tensors, feed))


def _at_hand(node: Operation, feed: Feed) -> HostArray | None:
    """A value that takes no run. A fed one is copied, since its owner may go on to change it."""
    if node in feed:
        return to_array(feed[node], node.dtype)
    return known_value(node) if is_constant(node) else None


def _needs(graph: Graph, tensors: Sequence[Tensor], feed: Feed) -> _Needs:
    builder = builder_of(graph)
    fed = [fed_node(graph, key) for key in feed]
    plan, nodes = make_plan(list(map(builder.own, tensors)), {}, fed)
    certain, undecided = _unconditional(plan), set[int]()
    reads, starts, branches = [], [], []
    for index, (item, node) in enumerate(zip(plan.instructions, nodes)):
        if item.op is GET_NEXT and node in builder.unfeedable:
            cause = f"this get_next is not supported, since {builder.unfeedable[node]}"
            raise blame(node, UnimplementedError(cause))
        waits = not undecided.isdisjoint((*item.inputs, *item.controls))
        if index not in certain:
            if waits or item.op in (GET_NEXT, MAKE_ITERATOR):
                undecided.add(index)
        elif item.op is GET_NEXT:
            reads.append(item.attr("read"))
        elif item.op is MAKE_ITERATOR:
            starts.append(item.attr("start"))
        elif waits:
            branches.append(node)
    return _Needs(list(dict.fromkeys(reads)), starts, branches)


def _unconditional(plan: Plan) -> set[int]:
    """The instructions that are needed whichever way the branches go."""
    found = set(plan.fetches)
    for index in reversed(range(len(plan.instructions))):
        if index in found:
            item = plan[index]
            found.update(item.controls, item.inputs[: 1 if item.op.kind is Kind.BRANCH else None])
    return found
