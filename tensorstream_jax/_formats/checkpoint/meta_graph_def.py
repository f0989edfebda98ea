"""A `.meta` file that TensorFlow wrote. Nodes that cannot be imported fail only if they are run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.meta_graph import MetaGraph, SaverRecord
from tensorstream_jax._formats.tensorflow.from_tf.bodies import VARIABLES
from tensorstream_jax._formats.tensorflow.from_tf.importer import import_into
from tensorstream_jax._formats.tensorflow.graphdef import messages
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import protobuf
from tensorstream_jax._formats.tensorflow.graphdef.wiring import Edge
from tensorstream_jax._formats.tensorflow.schemas import Damaged, new_message, read_message
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.variable import variable_of

# The collections whose bytes are messages: those of variables, and those of no use here.
_OF_VARIABLES = re.compile(
    "((trainable|local|model|metric|moving_average|concatenated)_)?variables|global_step"
)
_LEFT_OUT = ("cond_context", "while_context", "queue_runners", "savers")
_GRAPH_AS_TEXT = re.compile(rb"^graph_def \{\r?$(.*?)^\}", re.DOTALL | re.MULTILINE)

Collections = Mapping[str, Sequence[Edge | bytes | int | float]]


def read_meta_graph_def(content: bytes, origin: str, clear_devices: bool) -> MetaGraph:
    try:
        meta = _parse(content)
        keys = sorted(set(meta.collection_def).difference(_LEFT_OUT))
        collections = {key: _members(key, meta.collection_def[key]) for key in keys}
    except Damaged as error:
        raise Damaged(f"cannot read {origin} as a meta graph: {error}") from None
    graph_def = messages.parse(meta.graph_def, origin)
    for node in graph_def.node if clear_devices else ():
        node.device = ""
    nodes = {node.name: node for node in graph_def.node}
    try:
        saver = _saver(meta.saver_def, nodes) if meta.HasField("saver_def") else None
    except LookupError:
        raise Damaged(f"cannot read {origin}: the nodes of its Saver are incomplete") from None
    return MetaGraph(partial(_add, graph_def, collections, origin), saver)


def _parse(content: bytes) -> Message:
    """The message, in binary or as text. Its `graph_def` is still in that form."""
    if not content.startswith((b"meta_info_def {", b"graph_def {")):
        return read_message("MetaGraphDef", content)
    text_format, graph = protobuf("text_format"), _GRAPH_AS_TEXT.search(content)
    meta = new_message("MetaGraphDef", graph_def=graph and graph[1])
    try:
        rest = _GRAPH_AS_TEXT.sub(b"", content).decode()
        return text_format.Merge(rest, meta, allow_unknown_field=True)
    except (text_format.ParseError, UnicodeError) as error:
        raise Damaged(str(error)) from None


def _members(key: str, collection: Message) -> list[Any]:
    names, values = list(collection.node_list.value), list(collection.bytes_list.value)
    if _OF_VARIABLES.fullmatch(key):
        names, values = names + [read_message("VariableDef", v).variable_name for v in values], []
    numbers = [*collection.int64_list.value, *collection.float_list.value]
    return [*map(Edge.parse, names), *values, *numbers]


def _add(
    graph_def: Message, collections: Collections, origin: str, graph: Graph, scope: str
) -> dict[str, Operation]:
    outputs = import_into(graph, graph_def, origin, scope).outputs
    nodes = {
        f"{name}:{index}" if index else name: node
        for name, made in outputs.items()
        for index, node in enumerate(made)
    }
    trainable = set(collections.get(GraphKeys.TRAINABLE_VARIABLES, ()))
    for name, node in nodes.items():
        if (variable := variable_of(node)) is not None:
            variable.trainable = Edge(name, 0) in trainable
    for key, members in collections.items():
        graph.collections.setdefault(key, []).extend(_resolved(members, outputs))
    return nodes


def _resolved(members: Sequence[Any], outputs: Mapping[str, Sequence[Operation]]) -> Iterator[Any]:
    for member in members:
        if not isinstance(member, Edge):
            yield member
            continue
        for node in outputs.get(member.node, ())[member.output :][:1]:
            variable = variable_of(node)
            yield node if variable is None else variable


def _saver(saver_def: Message, nodes: Mapping[str, Message]) -> SaverRecord:
    """Only the nodes that restore them tell which keys the variables have."""
    variables, reshape = {}, False
    for assign in _assignments(saver_def.restore_op_name, nodes):
        target, source = map(Edge.parse, assign.input[:2])
        while (restore := nodes[source.node]).op in ("Identity", "Reshape"):
            source, reshape = Edge.parse(restore.input[0]), reshape or restore.op == "Reshape"
        if nodes[target.node].op in VARIABLES:
            key, part = (_string(nodes[name], source.output or 0) for name in restore.input[1:3])
            if part:
                raise errors.NotImplementedError(
                    f"a graph with a partitioned variable, {key!r}, cannot be imported; "
                    "build the model without partitions, and restore it"
                )
            variables[key] = target.node
    name = saver_def.restore_op_name.rpartition("/")[0]
    hours = saver_def.keep_checkpoint_every_n_hours
    return SaverRecord(name, variables, saver_def.max_to_keep, hours, reshape)


def _assignments(restore_all: str, nodes: Mapping[str, Message]) -> list[Message]:
    """It groups them, or a group for each shard."""
    found = [nodes[restore_all]]
    for _ in range(2):
        found += [nodes[Edge.parse(i).node] for n in found if n.op == "NoOp" for i in n.input]
    return [node for node in found if node.op in ("Assign", "AssignVariableOp")]


def _string(constant: Message, position: int) -> str:
    """A constant may list fewer elements than it has: the last then repeats."""
    listed = constant.attr["value"].tensor.string_val or [b""]
    return str(listed[min(position, len(listed) - 1)], errors="surrogateescape")
