"""A GraphDef with a session's values in place of its variables."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._formats.tensorflow.from_tf.bodies import VARIABLES
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.values import write_attr
from tensorstream_jax._formats.tensorflow.graphdef.wiring import edges_of
from tensorstream_jax._formats.tensorflow.to_tf.whole import (
    export_whole,
    variable_name,
    why_unwritten,
)
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.variable import variables_of
from tensorstream_jax._runtime.session import cells_of
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.errors import FailedPreconditionError, StateError
from tensorstream_jax._v1.graph_defs.cutting import extract_sub_graph

__all__ = ["convert_variables_to_constants"]

_READS = ("Identity", "Snapshot", "DeepCopy", "ReadVariableOp")
_WRITES = ("Assign", "Apply", "Scatter", "ResourceApply", "ResourceScatter")


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Iterable[str],
    variable_names_whitelist: Container[str] | None = None,
    variable_names_blacklist: Container[str] | None = None,
) -> Message:
    """If the outputs need a scan, as an RNN's do, they are written afresh from `sess.graph`."""
    outputs = output_node_names if isinstance(output_node_names, str) else list(output_node_names)
    frozen = extract_sub_graph(input_graph_def, outputs)
    if any(map(why_unwritten, frozen.node)):
        frozen = extract_sub_graph(export_whole(unwrap(sess.graph), unrolled=outputs), outputs)
    if causes := [why_unwritten(node) for node in frozen.node if why_unwritten(node)]:
        raise errors.NotImplementedError(f"cannot freeze what the outputs need: {causes[-1]}")
    variables = [
        node
        for node in frozen.node
        if node.op in VARIABLES
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    ]
    values = _values(sess, variables)
    for node in variables:
        _become(node, "Const", dtype=as_dtype(values[node.name].dtype), value=values[node.name])
    _adapt_users(frozen, {name: as_dtype(value.dtype) for name, value in values.items()})
    return frozen


def _values(sess: Any, nodes: Iterable[Message]) -> dict[str, HostArray]:
    """By node, and all from between the same two runs."""
    if sess.closed:
        raise StateError("the session is closed")
    graph, values = unwrap(sess.graph), {}
    with builder_of(graph).store.lock:
        for node in nodes:
            if (variable := variables_of(graph).get(variable_name(node))) is None:
                raise errors.ValueError(f"the session's graph has no variable {node.name!r}")
            if (value := cells_of(sess)(variable).value) is None:
                raise FailedPreconditionError(f"cannot freeze {node.name!r}: it is not initialised")
            values[node.name] = np.array(to_host(value))
    return values


def _adapt_users(message: Message, dtypes: Mapping[str, Types]) -> None:
    """Let the ops that took those variables take constants."""
    for node in list(message.node):
        first = next((edge.node for edge in edges_of(node) if edge.output is not None), "")
        if first not in dtypes:
            continue
        if node.op in _READS:
            _become(node, "Identity", T=dtypes[first])
        elif node.op == "RefSwitch":
            node.op = "Switch"
        elif node.op == "ResourceGather":
            axis = message.node.add(name=f"{node.name}/axis")
            _become(axis, "Const", dtype=Types.int32, value=np.array(0, np.int32))
            indices = node.attr["Tindices"].type
            _become(node, "GatherV2", Tparams=dtypes[first], Taxis=Types.int32)
            node.attr["Tindices"].type = indices
            node.input.insert(2, axis.name)
        elif node.op.startswith(_WRITES) and node.op != "ScatterNd":
            raise errors.ValueError(
                f"cannot freeze {first!r}, since the outputs need {node.name!r}, which writes it; "
                "list it in variable_names_blacklist, or build the model for inference"
            )


def _become(node: Message, op_type: str, **attrs: Any) -> None:
    node.op = op_type
    node.attr.clear()
    for key, value in attrs.items():
        write_attr(node.attr[key], value)
