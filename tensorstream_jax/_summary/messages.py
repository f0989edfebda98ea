"""TensorBoard's protocol buffers, with just the fields that we write."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.names import FreeNames
from tensorstream_jax._formats.tensorflow.graphdef.schemas import (
    Table,
    graph_class,
    message_classes,
    protobuf,
)
from tensorstream_jax._formats.tensorflow.op_types import tensorflow_type
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._ops.images import png_bytes
from tensorstream_jax._summary.pictures import visible

# TensorFlow's buckets: each a tenth wider than the last, from 1e-12 to 1e20 on both sides of 0.
_POSITIVE_LIMITS = np.append(1e-12 * 1.1 ** np.arange(774), np.finfo(np.float64).max)
_BUCKET_LIMITS = np.concatenate([-_POSITIVE_LIMITS[::-1], [0.0], _POSITIVE_LIMITS])
_NOT_IN_NAMES = re.compile(r"[^-/\w.]")

_MESSAGES: Table = {
    "Event": {
        "wall_time": (1, "double"),
        "step": (2, "int64"),
        "file_version": (3, "|string"),
        "graph_def": (4, "|bytes"),
        "summary": (5, "|Summary"),
    },
    "Summary": {"value": (1, "*Value")},
    "Value": {
        "tag": (1, "string"),
        "simple_value": (2, "|float"),
        "image": (4, "|Image"),
        "histo": (5, "|HistogramProto"),
    },
    "Image": {
        "height": (1, "int32"),
        "width": (2, "int32"),
        "colorspace": (3, "int32"),
        "encoded_image_string": (4, "bytes"),
    },
    "HistogramProto": {
        "min": (1, "double"),
        "max": (2, "double"),
        "num": (3, "double"),
        "sum": (4, "double"),
        "sum_squares": (5, "double"),
        "bucket_limit": (6, "*double"),
        "bucket": (7, "*double"),
    },
}


def summary_class(name: str) -> Any:
    return _classes()[name]


@functools.cache
def _classes() -> dict[str, Any]:
    return message_classes("summaries", _MESSAGES)


def clean_name(name: str) -> str:
    """A tag or node name without the characters to which TensorBoard gives a meaning."""
    return _NOT_IN_NAMES.sub("_", name).strip("/") or "_"


def new_summary() -> Any:
    return summary_class("Summary")()


def merge_into(message: Any, serialized: bytes | str) -> None:
    try:
        message.MergeFromString(serialized.encode() if isinstance(serialized, str) else serialized)
    except protobuf("message").DecodeError:
        kind = message.DESCRIPTOR.name
        raise errors.InvalidArgumentError(f"these bytes are not a serialized {kind}") from None


def add_histogram(summary: Any, tag: str, values: HostArray) -> None:
    # Sorting and finding the limits is several times as fast as finding each value's bucket.
    flat = np.sort(values if values.dtype == np.float32 else values.astype(np.float64), None)
    flat = flat.astype(np.float64)
    if not np.isfinite([flat[:1], flat[-1:]]).all():
        raise errors.InvalidArgumentError(f"the histogram {tag!r} is given NaN or infinity")
    counts = np.diff(np.searchsorted(flat, _BUCKET_LIMITS[:-1]), prepend=0, append=flat.size)
    # A run of empty buckets is written as one.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    histogram = summary.value.add(tag=tag).histo
    histogram.bucket_limit.extend(_BUCKET_LIMITS[kept])
    histogram.bucket.extend(counts[kept])
    if flat.size:
        histogram.min, histogram.max, histogram.num = flat[0], flat[-1], flat.size
        with np.errstate(over="ignore"):
            histogram.sum, histogram.sum_squares = flat.sum(), np.einsum("i,i", flat, flat)


def add_image(summary: Any, tag: str, image: HostArray) -> None:
    shown = summary.value.add(tag=tag).image
    shown.height, shown.width, shown.colorspace = image.shape
    shown.encoded_image_string = png_bytes(visible(image))


def graph_outline(graph: Graph) -> Any:
    """A GraphDef to look at, not to run: it has every node, whatever its op, and no values."""
    outline = graph_class("GraphDef")()
    free = FreeNames()
    names = {node: free.new(clean_name(node.name)) for node in graph.nodes.values()}
    for node, name in names.items():
        drawn = outline.node.add(name=name, op=_op_type(node))
        drawn.input.extend(names[item] for item in node.inputs)
        drawn.input.extend(f"^{names[item]}" for item in node.control_inputs)
        drawn.device = "" if node.device == "default" else node.device
        if (variable := variable_of(node)) is not None:
            drawn.attr["var_name"].s = variable.name.encode(errors="replace")
        if node.dtype is not None:
            drawn.attr["data_type"].s = node.dtype.encode()
            shape = drawn.attr["_output_shapes"].list.shape.add(unknown_rank=node.rank is None)
            for size in dims_of(node) or ():
                shape.dim.add(size=-1 if size is None else size)
    return outline


def _op_type(node: Operation) -> str:
    return tensorflow_type(node.operation) or node.operation.title().replace("_", "")
