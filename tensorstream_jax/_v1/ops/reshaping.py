"""Measuring one tensor, and rearranging its elements."""

from typing import Any

from tensorstream_jax._ops.array import measuring, reshaping
from tensorstream_jax._ops.control import plumbing
from tensorstream_jax._v1.core.calls import either, op
from tensorstream_jax._v1.core.dtypes import int32

__all__ = [
    "broadcast_to", "expand_dims", "identity", "rank", "reshape", "reverse", "shape", "shape_n",
    "size", "squeeze", "tile", "transpose",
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
    return measuring.size(input, out_type=out_type or int32)


@op("Rank")
def rank(input: Any, name: Any = None) -> Any:
    return measuring.rank(input)


@op("Reshape")
def reshape(tensor: Any, shape: Any, name: Any = None) -> Any:
    return reshaping.reshape(tensor, shape)


@op("ExpandDims")
def expand_dims(input: Any, axis: Any = None, name: Any = None, dim: Any = None) -> Any:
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


@op("ReverseV2")
def reverse(tensor: Any, axis: Any, name: Any = None) -> Any:
    return reshaping.reverse(tensor, axis)
