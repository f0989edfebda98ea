"""Measuring one tensor, and rearranging its elements."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.build import apply, convert_to_tensor, integers
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._ops.array import measuring, reshaping
from tensorstream_jax._ops.control import plumbing
from tensorstream_jax._ops.state.sources import constant
from tensorstream_jax._v1.core.calls import alike, either, op
from tensorstream_jax._v1.core.dtypes import int32
from tensorstream_jax._v1.core.shapes import as_dims
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "broadcast_to", "depth_to_space", "ensure_shape", "expand_dims", "identity", "pad", "rank",
    "reshape", "reverse", "reverse_v2", "shape", "shape_n", "size", "space_to_depth", "squeeze",
    "tile", "transpose",
]  # fmt: skip


@op("Identity")
def identity(input: Any, name: Any = None) -> Any:
    return plumbing.identity(input)


@op("Shape")
def shape(input: Any, name: Any = None, out_type: Any = None) -> Any:
    return measuring.shape(input, out_type=out_type or int32)


@op("ShapeN")
def shape_n(input: Any, out_type: Any = int32, name: Any = None) -> Any:
    return measuring.shape_n(input, out_type=out_type)


@op("Size")
def size(input: Any, name: Any = None, out_type: Any = None) -> Any:
    x, dtype = convert_to_tensor(input), out_type or int32
    count = shapes.element_count(dims_of(x))
    return measuring.size(x, out_type=dtype) if count is None else constant(count, dtype)


@op("Rank")
def rank(input: Any, name: Any = None) -> Any:
    return measuring.rank(input)


@op("EnsureShape")
def ensure_shape(x: Any, shape: Any, name: Any = None) -> Any:
    return apply("ensure_shape", x, shape=as_dims(shape))


@op("Reshape")
def reshape(tensor: Any, shape: Any, name: Any = None) -> Any:
    return reshaping.reshape(tensor, shape)


@op("ExpandDims")
def expand_dims(input: Any, axis: Any = None, name: Any = None, dim: Any = None) -> Any:
    if axis is None and dim is None:
        raise errors.ValueError("expand_dims needs an axis")
    return reshaping.expand_dims(input, either("axis", axis, "dim", dim))


@op("Squeeze")
def squeeze(input: Any, axis: Any = None, name: Any = None, squeeze_dims: Any = None) -> Any:
    return reshaping.squeeze(input, either("axis", axis, "squeeze_dims", squeeze_dims))


@op("transpose")
def transpose(a: Any, perm: Any = None, name: Any = "transpose", conjugate: bool = False) -> Any:
    return reshaping.transpose(a, perm)


@op("Tile")
def tile(input: Any, multiples: Any, name: Any = None) -> Any:
    return reshaping.tile(input, multiples)


@op("BroadcastTo")
def broadcast_to(input: Any, shape: Any, name: Any = None) -> Any:
    return reshaping.broadcast_to(input, shape)


@op("DepthToSpace")
def depth_to_space(input: Any, block_size: int, name: Any = None, data_format: str = "NHWC") -> Any:
    return like_op_type("DepthToSpace")(input, block_size=block_size, data_format=data_format)


@op("SpaceToDepth")
def space_to_depth(input: Any, block_size: int, name: Any = None, data_format: str = "NHWC") -> Any:
    return like_op_type("SpaceToDepth")(input, block_size=block_size, data_format=data_format)


@op("ReverseV2")
def reverse(tensor: Any, axis: Any, name: Any = None) -> Any:
    return reshaping.reverse(tensor, axis)


reverse_v2 = reverse


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: Any = None, constant_values: Any = 0
) -> Any:
    if str(mode).upper() != "CONSTANT":
        return op("MirrorPad")(reshaping.pad)(tensor, paddings, mode, name)
    if isinstance(constant_values, int | float) and constant_values == 0:
        return op("Pad")(reshaping.pad)(tensor, paddings, name=name)
    return _pad_with(tensor, paddings, constant_values, name)


@op("PadV2")
def _pad_with(tensor: Any, paddings: Any, value: Any, name: Any) -> Any:
    x, value = alike(convert_to_tensor(tensor), value)
    return like_op_type("PadV2")(x, integers(paddings), value)
