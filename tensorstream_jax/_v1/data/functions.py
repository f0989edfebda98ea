"""A user's function on elements: built once, and run on one element or as a loop over many."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import element_count
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import SMALL, Kind
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.graph import Graph, GraphBuilder, builder_of
from tensorstream_jax._graph.nodes import Operation, dependencies, post_order
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._ops.control.looping import scan_rows
from tensorstream_jax._ops.state.sources import placeholder
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.naming import name_scope_in
from tensorstream_jax._v1.data.elements import Element, Elements
from tensorstream_jax._v1.data.pipelines import Context, as_array
from tensorstream_jax._v1.data.specs import components, packed

_LONGEST_LOOP = 256


class ElementFunction:
    """Its nodes lie in the default graph, as the body of a loop, under a scope of their own.

    Args:
        specs: Of the elements. A plain tuple's parts are separate arguments.
        tensors_of: From what `function` returns, to the values that are to be computed.

    Attributes:
        result: What `function` returned.
        outputs: The nodes of those values.
        captured: The outer nodes that it uses, which keep their values from the initialisation.
            Variables are not among them: they are read when it runs.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        specs: Any,
        tensors_of: Callable[[Any], Sequence[Any]] = components,
    ) -> None:
        if not callable(function):
            raise errors.TypeError(f"{name} takes a function, not {function!r}")
        made: list[Operation] = []
        feedable: list[Operation] = []

        def body(_: Any, rows: list[Tensor]) -> tuple[list[Tensor], list[Operation]]:
            self._arguments = list(map(builder.own, rows))
            element = packed(specs, wrap(rows))
            with builder.recording(made):
                result = function(*element) if type(element) is tuple else function(element)
                self.result = tuple(result) if isinstance(result, list) else result
                self.outputs = [_node(builder, value, name) for value in tensors_of(self.result)]
            made.extend(self._arguments)
            feedable.extend(node for node in made if node not in builder.unfeedable)
            return [], self.outputs

        with _apart(f"Dataset_{name}") as builder:
            self._columns = [
                placeholder(spec.dtype, unwrap([None] + spec.shape))  # noqa: RUF005
                for spec in components(specs)
            ]
            self._stacks = list(map(builder.own, scan_rows(body, self._columns, [])[1]))
        for node in feedable:  # A single element is fed to the body itself.
            builder.unfeedable.pop(node, None)
        inside = set(made)
        used = list(post_order(self.outputs, lambda n: dependencies(n) if n in inside else ()))
        self.captured = [node for node in used if node not in inside and _is_captured(node)]
        self._may_loop = all(_suits_loops(node) for node in used if node in inside)
        self._may_loop &= all(map(_suits_loops, (*self._arguments, *self.outputs)))

    def on_one(self, context: Context, element: Element) -> Element:
        return self._run(context, self.outputs, self._arguments, element)

    def on_all(self, context: Context, elements: Elements) -> Elements:
        positions = range(len(elements))
        if len(elements) < 2 or not self._may_loop:
            return Elements.of([self.on_one(context, elements.element(i)) for i in positions])
        parts = (elements[start : start + _LONGEST_LOOP] for start in positions[::_LONGEST_LOOP])
        return Elements.joined([self._looped(context, part) for part in parts])

    def _looped(self, context: Context, elements: Elements) -> Elements:
        # Each length is compiled, so the last element fills up to a power of two.
        count = len(elements)
        filled = elements[np.arange(1 << (count - 1).bit_length()).clip(max=count - 1)]
        stacks = self._run(context, self._stacks, self._columns, filled.stacked())
        return Elements.rows_of(stacks)[:count]

    def _run(
        self, context: Context, nodes: Sequence[Operation], keys: Sequence[Tensor], fed: Element
    ) -> Element:
        if not nodes:
            return []
        if self not in context.kept:
            context.kept[self] = {node: _resident(context.values[node]) for node in self.captured}
        values = context.run(tuple(nodes), context.kept[self] | dict(zip(keys, fed)))
        return list(map(as_array, values, nodes))


@contextmanager
def _apart(name: str) -> Iterator[GraphBuilder]:
    """A block that builds nodes, also under eager execution, and takes none of the user's names."""
    graph = Graph.get_default_graph()
    builder = builder_of(graph)
    eager, builder.eager = builder.eager, None
    try:
        with graph.as_default(), graph.control_dependencies(None), name_scope_in(graph, name):
            yield builder
    finally:
        builder.eager = eager


def _node(builder: GraphBuilder, value: Any, name: str) -> Operation:
    try:
        value_dtype(tensor := convert_to_tensor(unwrap(value)))
    except errors.ValueError as error:
        cause = f"the function of {name} must return tensors, not {value!r}"
        raise errors.TypeError(cause) from error
    return builder.own(tensor)


def _is_captured(node: Operation) -> bool:
    kind, spec = node_def(node).op.kind, spec_of(node)
    return kind is not Kind.VARIABLE and spec.dtype is not None and spec.value is None


def _suits_loops(node: Operation) -> bool:
    """Whether XLA can do a node's work for every element alike, and spare passes do no harm."""
    op, spec = node_def(node).op, spec_of(node)
    if op.kind in (Kind.HOST, Kind.STATEFUL) or op.has_effect or spec.dtype is Types.string:
        return False
    return spec.dtype is None or op.multiple or element_count(spec.dims) is not None


def _resident(array: Any) -> Any:
    """A large array on the device, so that not every run copies it there."""
    if array.size <= SMALL or array.dtype == object:
        return array
    with x64_restored(), jax.enable_x64(True):
        return jax.device_put(array)
