"""Ops whose value is a serialized `Summary` message."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, element_count, require_rank, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.names import NameCounter, join
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    composite,
    convert_to_tensor,
    value_dtype,
)
from tensorstream_jax._graph.graph import Graph, GraphBuilder, GraphKeys, scopes_of
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import always, numeric
from tensorstream_jax._ops.images import import_pillow
from tensorstream_jax._summary import messages

_SCALAR, _HISTOGRAM, _SERIALIZED = "scalar", "histogram", "serialized"
_IMAGE, _NUMBERED_IMAGES = "image", "images"


def _check_images(images: Spec) -> None:
    if images.dtype != Types.uint8 and not numeric(images).is_floating:
        raise errors.ValueError(f"images to show are uint8 or floats, not {images.dtype}; use cast")
    _, *area, channels = require_rank(images.dims, 4, "a batch of images")
    if 0 in area or channels not in (None, 1, 3, 4):
        cause = f"an image has pixels of 1, 3 or 4 channels, but the batch is {show(images.dims)}"
        raise errors.ValueError(cause)


def _shape(*inputs: Spec, kinds: Sequence[str], tags: Sequence[str]) -> Dims:
    if not len(inputs) == len(kinds) == len(tags):
        raise errors.ValueError("a summary needs one kind and one tag for each input")
    for spec, kind in zip(inputs, kinds):
        if kind in (_IMAGE, _NUMBERED_IMAGES):
            _check_images(spec)
        elif kind != _SERIALIZED:
            numeric(spec)
        elif spec.dtype != Types.string:
            raise errors.ValueError(f"only summaries can be merged, not a {spec.dtype} tensor")
        if kind == _SCALAR and element_count(spec.dims) not in (None, 1):
            raise errors.ValueError(f"a scalar summary takes one number, not {show(spec.dims)}")
    return ()


def _summary(ctx: Lowering, *values: Value, kinds: Sequence[str], tags: Sequence[str]) -> bytes:
    summary = messages.new_summary()
    for value, kind, tag in zip(values, kinds, tags):
        if kind == _SCALAR:
            summary.value.add(tag=tag, simple_value=value.astype(np.float32).item())
        elif kind == _HISTOGRAM:
            messages.add_histogram(summary, tag, value)
        elif kind in (_IMAGE, _NUMBERED_IMAGES):
            for number, pixels in enumerate(value):
                suffix = "" if kind == _IMAGE else f"/{number}"
                messages.add_image(summary, f"{tag}/image{suffix}", pixels)
        else:
            for serialized in value.flat:
                messages.merge_into(summary, serialized)
    return bytes(summary.SerializeToString())


# One op for any number of values, since each op on the host ends a compiled stage.
_SUMMARY = define("summary", _summary, kind=Kind.HOST, dtype=always(Types.string), shape=_shape)


def is_plain_summary(value: Any) -> TypeGuard[Operation]:
    """Whether this is a summary that needs nothing but its inputs' values."""
    is_summary = isinstance(value, Operation) and node_def(value).op is _SUMMARY
    return is_summary and not value.control_inputs


def summarize(node: Operation, values: Sequence[Any]) -> bytes:
    """A summary's value, given those that a run gave for its inputs."""
    pairs = zip(node.inputs, values)
    arrays = [np.asarray(value, value_dtype(item).as_numpy_dtype) for item, value in pairs]
    attrs = node_def(node).attrs
    try:
        _shape(*(Spec(i.dtype, array.shape) for i, array in zip(node.inputs, arrays)), **attrs)
        return bytes(_SUMMARY.lower_on_host(object, arrays, attrs))
    except errors.TensorStreamError as error:
        raise blame(node, error) from None


def scalar(
    name: str, tensor: Any, collections: Iterable[str] | None = None, family: str | None = None
) -> Tensor:
    """A summary of one number, which TensorBoard draws as a curve.

    Args:
        name: The curve's tag, under the open name scopes. A repeated tag is numbered.
        tensor: A numeric tensor of one element.
        collections: Those that the summary joins; by default `GraphKeys.SUMMARIES`.
        family: A prefix for the tag, which picks its section in TensorBoard.
    """
    return _tagged(_SCALAR, name, tensor, collections, family)


def histogram(
    name: str, values: Any, collections: Iterable[str] | None = None, family: str | None = None
) -> Tensor:
    """A summary of how the elements of `values` are distributed. See `scalar` for the rest.

    The run raises `InvalidArgumentError` if an element is NaN or infinite.
    """
    return _tagged(_HISTOGRAM, name, values, collections, family)


def image(
    name: str,
    tensor: Any,
    max_outputs: int = 3,
    collections: Iterable[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A summary of the first `max_outputs` images of `[batch, height, width, channels]`.

    There are 1, 3 or 4 channels, of uint8 or floats. Each float image is scaled so that its largest
    value is 255 or, if one is negative, so that 0 is grey. Needs Pillow. See `scalar` for the rest.
    """
    _check_name(name)
    import_pillow()
    if (count := whole(max_outputs, "max_outputs")) < 1:
        raise errors.ValueError(f"max_outputs must be at least 1, not {count}")
    with composite(None, tensor):
        images = convert_to_tensor(tensor)
        _check_images(spec_of(images))
        shown = images[:count]  # The others need not leave the device.
    return _tagged(_IMAGE if count == 1 else _NUMBERED_IMAGES, name, shown, collections, family)


def _check_name(name: Any) -> None:
    if not isinstance(name, str):
        raise errors.TypeError(f"a summary takes its name first, not {name!r}")


def _tagged(
    kind: str, name: str, value: Any, collections: Iterable[str] | None, family: str | None
) -> Tensor:
    _check_name(name)
    tensor = convert_to_tensor(value)
    builder = builder_for(tensor)
    if not isinstance(builder, GraphBuilder):
        tag = messages.clean_name(join(family, family, name))
        return apply("summary", tensor, kinds=[kind], tags=[tag])
    graph = builder.graph
    path = messages.clean_name(join(graph.get_name_scope(), family, name))
    node_name = NameCounter().unique(path, graph.nodes, suffix="/summary")
    tag = messages.clean_name(join(family, node_name.removesuffix("/summary")))
    with scopes_of(graph).changed(name=""):
        summary = apply("summary", tensor, kinds=[kind], tags=[tag], name=node_name)
    return _collected(summary, [GraphKeys.SUMMARIES] if collections is None else collections)


def merge(
    inputs: Iterable[Any], collections: Iterable[str] | None = None, name: str | None = None
) -> Tensor:
    """One summary with the values of all the summaries in `inputs`. It joins `collections`."""
    parts: list[tuple[Tensor, str, str]] = []
    for item in [inputs] if isinstance(inputs, Tensor) else inputs:
        if is_plain_summary(item):
            parts += zip(item.inputs, node_def(item).attrs["kinds"], node_def(item).attrs["tags"])
        else:
            parts.append((item, _SERIALIZED, ""))
    if not parts:
        raise errors.ValueError("there are no summaries to merge")
    values, kinds, tags = zip(*parts)
    merged = apply("summary", *values, kinds=kinds, tags=tags, name=name or "merged_summary")
    return _collected(merged, collections or ())


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """`merge` of the default graph's collection `key`; `None` if that is empty.

    `scope` is a regular expression that the start of a summary's name must match.
    """
    collected = Graph.get_default_graph().get_collection(key)
    chosen = [summary for summary in collected if re.match(scope or "", summary.name)]
    return merge(chosen, name=name) if chosen else None


def _collected(summary: Tensor, collections: Iterable[str]) -> Tensor:
    for key in [collections] if isinstance(collections, str) else collections:
        summary.graph.add_to_collection(key, summary)
    return summary
