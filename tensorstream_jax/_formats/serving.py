"""The part of a graph that is left once training is over."""

from tensorstream_jax._core.registry import Kind
from tensorstream_jax._formats.yaml_graph.unsaved import why_unsaved
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._graph.nodes import NUMERIC_CHECKS, Operation, ancestry, dependencies
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._graph.variable import initializers_of, variable_of

_SAVER_OPS = ("save_ts", "restore_ts")
_TRAINING_OPS = ("gradients", "summary", "conv2d_backprop_input", "conv2d_backprop_filter")


def needs_variables(node: Operation) -> bool:
    op = node_def(node).op
    return op.kind is Kind.STATEFUL or op.name in (*_SAVER_OPS, "is_variable_initialized")


def _python_updates(graph: Graph) -> set[Operation]:
    """Optax's steps. Their gradients may be fed or accumulated, and so not give them away."""
    stored = (
        item for node in graph.nodes.values() if needs_variables(node) for item in node.inputs
    )
    makers = (item.inputs[0] for item in stored if item.operation == "output")
    return {node for node in makers if node.internal and why_unsaved(node)}


def serving_nodes(graph: Graph) -> list[Operation]:
    dropped = _python_updates(graph)
    # No checkpoint holds the totals of metrics.
    dropped |= {variable.op for variable in graph.get_collection(GraphKeys.LOCAL_VARIABLES)}
    for node in graph.nodes.values():
        trains = node.operation in _TRAINING_OPS or node.operation.endswith("_grad")
        tainted = not dropped.isdisjoint(dependencies(node))
        if trains or tainted or needs_variables(node):
            dropped.add(node)
    # Initial values, which may be as large as the trained ones, stay only if something needs them.
    setup = initializers_of(graph)
    setup += [node for node in dropped if node.operation in _SAVER_OPS]
    dropped |= {node for node in ancestry(setup) if variable_of(node) is None}
    dropped.update(graph.get_collection(NUMERIC_CHECKS))
    return [node for node in graph.nodes.values() if node not in dropped]
