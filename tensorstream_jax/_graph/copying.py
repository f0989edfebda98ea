"""Carrying nodes over into a new graph under the same names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from tensorstream_jax import errors
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, ancestry, in_graph_order
from tensorstream_jax._graph.tensor import Tensor

# From a node and the copies of its inputs to what takes its place and name, or else None.
Replacement = Callable[[Operation, Sequence[Operation]], Tensor | None]


def copy_graph(source: Graph, roots: Iterable[Operation], replacement: Replacement) -> Graph:
    """A new graph of what `roots` need. It is the default while `replacement` is called."""
    graph = Graph()
    graph.random_seed = source.random_seed
    copies: dict[Operation, Operation] = {}
    with graph.as_default():
        for node in in_graph_order(ancestry(roots)):
            inputs = tuple(copies[item] for item in node._inputs)
            controls = tuple(copies[item] for item in node._controls)
            with graph._scopes.changed(controls=controls, device=node._device):
                replaced = replacement(node, inputs)
                copy = _copy(node, inputs, graph) if replaced is None else replaced.op
            copy._internal, copy._source = node._internal, node._source
            copies[node] = copy
    for key, members in source.collections.items():
        kept = [copies[m] for m in members if isinstance(m, Operation) and m in copies]
        graph.collections[key] = kept
    return graph


def _copy(node: Operation, inputs: tuple[Operation, ...], graph: Graph) -> Operation:
    spec = node._spec
    # More may be known of the copied inputs. A node that the rules refuse fails only if it runs.
    if inputs and bool(spec.outputs) == node._op.multiple:
        with suppress(errors.TensorStreamError):
            spec = node._op.infer([item._spec for item in inputs], node._attrs)
    copy = graph._add(node._op, inputs, node._attrs, spec, node.name)
    copy._random_position = node._random_position
    return copy
