"""Adding a GraphDef's nodes to the default graph."""

from collections.abc import Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.from_tf.importer import Imported, import_into
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.wiring import Edge
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import Operation as Node
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.naming import name_scope_in
from tensorstream_jax._v1.core.tensors import Operation, view_of
from tensorstream_jax._v1.graph_defs.messages import as_graph_def
from tensorstream_jax._v1.ops.sources import convert_to_tensor

__all__ = ["import_graph_def"]

_SOURCE = "the GraphDef"


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    message = as_graph_def(graph_def, "graph_def")
    if not isinstance(input_map, Mapping | None):
        raise errors.TypeError(f"input_map must be a dict from names to tensors, not {input_map!r}")
    if isinstance(return_elements, str):
        raise errors.TypeError(f"return_elements must be a list, such as [{return_elements!r}]")
    given, wanted = input_map or {}, list(return_elements or ())
    _require_nodes(message, "input_map", given)
    _require_nodes(message, "return_elements", wanted)
    graph = graph_of(*unwrap(list(given.values())))
    if graph.eager_execution:
        raise errors.NotImplementedError("a GraphDef is imported within tf.Graph().as_default()")
    with graph.as_default(), name_scope_in(graph, "import" if name is None else name) as scope:
        mapped = {Edge.parse(key): _node(graph, value) for key, value in given.items()}
        imported = import_into(graph, message, _SOURCE, scope[:-1], mapped)
    imported.warn(_SOURCE)
    return None if return_elements is None else [_element(imported, item) for item in wanted]


def _require_nodes(message: Message, what: str, names: Iterable[Any]) -> None:
    known = {node.name for node in message.node}
    for name in names:
        if not isinstance(name, str):
            raise errors.TypeError(f"{what} takes the names of tensors, not {name!r}")
        if Edge.parse(name).node not in known:
            raise errors.ValueError(f"{name!r} of {what} is not in the GraphDef")


def _node(graph: Graph, value: Any) -> Node:
    tensor = value if isinstance(value, Tensor) else convert_to_tensor(value, name="_inputs/Const")
    return builder_of(graph).own(tensor)


def _element(imported: Imported, name: str) -> Any:
    node, index = Edge.parse(name)
    outputs = imported.outputs[node]
    if ":" not in name:
        return view_of(outputs[0], Operation)
    if index is None or index >= len(outputs) or outputs[index].dtype is None:
        cause = imported.failing.get(node, f"{node!r} has no such output")
        raise errors.ValueError(f"cannot return {name!r}: {cause}")
    return wrap(outputs[index])
