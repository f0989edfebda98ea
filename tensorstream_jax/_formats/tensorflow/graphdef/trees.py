"""The gem's view of a GraphDef: plain lists and dicts, whose scalars are spelled as in the text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import graph_class, protobuf
from tensorstream_jax._formats.tensorflow.graphdef.values import read_tensor

_QUOTED_FIELDS = ("tensor_content", "string_val")


def to_tree(graph: Message) -> list[dict[str, Any]]:
    versions = [{"type": "versions", **_fields(graph.versions)}] * graph.HasField("versions")
    return [*map(_node, graph.node), *versions]


def _node(node: Message) -> dict[str, Any]:
    optional = {
        "input": list(node.input),
        "device": node.device,
        "attributes": [{"key": key, "value": _fields(node.attr[key])} for key in sorted(node.attr)],
    }
    given = {key: value for key, value in optional.items() if value}
    return {"type": "node", "name": node.name, "op": node.op, **given}


def _fields(message: Message) -> dict[str, Any]:
    tree = {}
    for field, value in message.ListFields():
        repeated = hasattr(value, "__len__") and not isinstance(value, str | bytes)
        items = [_item(field, item) for item in (value if repeated else [value])]
        tree[field.name.replace("tensor_shape", "shape")] = items if len(items) > 1 else items[0]
    return tree


def _item(field: Any, value: Any) -> Any:
    if field.message_type is not None and field.message_type.name == "TensorShapeProto":
        return None if value.unknown_rank else [dim.size for dim in value.dim]
    if field.message_type is not None:
        return _fields(value) if hasattr(value, "ListFields") else value
    if field.enum_type is not None and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, bytes):
        return protobuf("text_encoding").CEscape(value, as_utf8=False)
    if isinstance(value, str):
        return value
    return str(np.float32(value) if field.type == field.TYPE_FLOAT else value).lower()


def tensor_value(value_node: Any) -> Any:
    tree = value_node.get("tensor") if isinstance(value_node, Mapping) else None
    if not isinstance(tree, Mapping):
        raise errors.ValueError(f'expected a dict with a "tensor", not {value_node!r}')
    sizes = " ".join(f"dim {{ size: {size} }}" for size in tree.get("shape") or ())
    lines = [f"tensor_shape {{ {sizes} }}"]
    for key in tree.keys() - {"shape"}:
        items = tree[key] if isinstance(tree[key], list) else [tree[key]]
        lines += [f'{key}: "{i}"' if key in _QUOTED_FIELDS else f"{key}: {i}" for i in items]
    text_format = protobuf("text_format")
    try:
        return to_result(read_tensor(text_format.ParseLines(lines, graph_class("TensorProto")())))
    except (text_format.ParseError, OverflowError) as error:
        raise errors.ValueError(f"cannot read the tensor: {error}") from None
