"""The messages of TensorFlow's checkpoints and meta graphs, with just the fields that we use."""

import functools
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import Table, message_classes, protobuf

_MESSAGES: Table = {
    "BundleHeader": {
        "num_shards": (1, "int32"),
        "is_big_endian": (2, "bool"),
        "version": (3, "Version"),
    },
    "Version": {"producer": (1, "int32"), "min_consumer": (2, "int32")},
    "BundleEntry": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "shard_id": (3, "int32"),
        "offset": (4, "uint64"),
        "size": (5, "uint64"),
        "crc32c": (6, "fixed32"),
        "slices": (7, "*Slice"),
    },
    "Shape": {"dim": (2, "*Dim")},
    "Dim": {"size": (1, "uint64")},
    "Slice": {"extent": (1, "*Extent")},
    "Extent": {"start": (1, "int64"), "length": (2, "*int64")},  # One length, or none for all.
    "ObjectGraph": {"nodes": (1, "*Object")},
    "Object": {"attributes": (2, "*Attribute")},
    "Attribute": {"full_name": (2, "string"), "checkpoint_key": (3, "string")},
    "CheckpointState": {
        "model_checkpoint_path": (1, "string"),
        "all_model_checkpoint_paths": (2, "*string"),
        "all_model_checkpoint_timestamps": (3, "*double"),
        "last_preserved_timestamp": (4, "double"),
    },
    "MetaGraphDef": {
        "graph_def": (2, "bytes"),
        "saver_def": (3, "SaverDef"),
        "collection_def": (4, "string:CollectionDef"),
    },
    "SaverDef": {
        "restore_op_name": (3, "string"),
        "max_to_keep": (4, "int32"),
        "keep_checkpoint_every_n_hours": (6, "float"),
    },
    "CollectionDef": {
        "node_list": (1, "NodeList"),
        "bytes_list": (2, "BytesList"),
        "int64_list": (3, "Int64List"),
        "float_list": (4, "FloatList"),
    },
    "NodeList": {"value": (1, "*string")},
    "BytesList": {"value": (1, "*bytes")},
    "Int64List": {"value": (1, "*int64")},
    "FloatList": {"value": (1, "*float")},
    "VariableDef": {"variable_name": (1, "string")},
}


class Damaged(errors.ValueError):
    """A file's content is not what its format or its checksums require."""


@functools.cache
def _classes() -> dict[str, Any]:
    return message_classes("checkpoints", _MESSAGES)


def new_message(kind: str, **fields: Any) -> Message:
    return _classes()[kind](**fields)


def read_message(kind: str, content: bytes) -> Message:
    try:
        return _classes()[kind].FromString(content)
    except protobuf("message").DecodeError:
        raise Damaged(f"a {kind} in it is damaged or cut short") from None
