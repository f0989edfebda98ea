"""Tensors made from a shape: zeros, ones, ranges."""

import functools
from typing import Any

from tensorstream_jax._core.dtypes import Types, promote
from tensorstream_jax._graph.build import apply, convert_to_tensor, integers, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import shape as shape_of
from tensorstream_jax._ops.array.reshaping import broadcast_to
from tensorstream_jax._v1.core.calls import Function, alike, op, unsupported
from tensorstream_jax._v1.core.dtypes import float32

__all__ = [
    "eye", "fill", "lin_space", "linspace", "one_hot", "ones", "ones_like", "range", "zeros",
    "zeros_like",
]  # fmt: skip


@op("zeros")
def zeros(shape: Any, dtype: Any = float32, name: Any = None, layout: Any = None) -> Any:
    unsupported("zeros", layout=layout)
    return filling.zeros(shape, dtype)


@op("ones")
def ones(shape: Any, dtype: Any = float32, name: Any = None, layout: Any = None) -> Any:
    unsupported("ones", layout=layout)
    return filling.ones(shape, dtype)


def _like(of_shape: Function, of_tensor: Function, tensor: Any, dtype: Any) -> Any:
    """As in TensorFlow, a tensor of a known shape need not be computed or fed."""
    x = convert_to_tensor(tensor)
    return of_shape(x.shape, dtype or x.dtype) if x.shape.known else of_tensor(x, dtype)


@op("zeros_like")
def zeros_like(tensor: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return _like(filling.zeros, filling.zeros_like, tensor, dtype)


@op("ones_like")
def ones_like(tensor: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return _like(filling.ones, filling.ones_like, tensor, dtype)


@op("Fill")
def fill(dims: Any, value: Any, name: Any = None, layout: Any = None) -> Any:
    unsupported("fill", layout=layout)
    return filling.fill(dims, value)


@op("range")
def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = "range"
) -> Any:
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        dtype = functools.reduce(promote, (Tensor.detect_type(x) or Types.int32 for x in bounds))
    inputs = [as_type(bound, dtype) for bound in bounds]
    return apply("range", *inputs, dtype=value_dtype(inputs[0]), literal=True)


@op("linspace", result="Slice")
def linspace(start: Any, stop: Any, num: Any, name: Any = None, axis: int = 0) -> Any:
    unsupported("linspace", axis=axis not in (0, -1))
    ends = alike(start, stop)
    is_whole = value_dtype(ends[0]).is_integer
    start, stop = (cast(end, Types.float64) if is_whole else end for end in ends)
    return filling.linspace(start, stop, num)


lin_space = linspace


@op("eye", result="diag")
def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = float32,
    name: Any = None,
) -> Any:
    matrix = filling.eye(num_rows, num_columns, dtype)
    if batch_shape is None:
        return matrix
    return broadcast_to(matrix, concat([integers(batch_shape), shape_of(matrix)], 0))


@op("one_hot")
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: Any = None,
    dtype: Any = None,
    name: Any = None,
) -> Any:
    return filling.one_hot(indices, depth, on_value, off_value, axis, dtype)
