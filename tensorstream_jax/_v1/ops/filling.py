"""Tensors made from a shape: zeros, ones, ranges."""

from typing import Any

from tensorstream_jax._ops.array import filling
from tensorstream_jax._v1.core.calls import op, unsupported
from tensorstream_jax._v1.core.dtypes import float32

__all__ = ["fill", "one_hot", "ones", "ones_like", "range", "zeros", "zeros_like"]


@op("zeros")
def zeros(shape: Any, dtype: Any = float32, name: Any = None, layout: Any = None) -> Any:
    unsupported("zeros", layout=layout)
    return filling.zeros(shape, dtype)


@op("ones")
def ones(shape: Any, dtype: Any = float32, name: Any = None, layout: Any = None) -> Any:
    unsupported("ones", layout=layout)
    return filling.ones(shape, dtype)


@op("zeros_like")
def zeros_like(tensor: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return filling.zeros_like(tensor, dtype)


@op("ones_like")
def ones_like(tensor: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return filling.ones_like(tensor, dtype)


@op("Fill")
def fill(dims: Any, value: Any, name: Any = None, layout: Any = None) -> Any:
    unsupported("fill", layout=layout)
    return filling.fill(dims, value)


@op("range")
def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = "range"
) -> Any:
    start, limit = (0, start) if limit is None else (start, limit)
    return filling.range(start, limit, delta, dtype=dtype)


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
