"""Picking elements by position or by condition."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.build import convert_to_tensor, integers
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array import gathering, scattering, slicing
from tensorstream_jax._ops.array.filling import ones_like
from tensorstream_jax._ops.array.reshaping import expand_dims, transpose
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.math import masking
from tensorstream_jax._v1.core import dtypes
from tensorstream_jax._v1.core.calls import alike, op, unsupported
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "batch_gather", "boolean_mask", "gather", "gather_nd", "newaxis", "scatter_nd", "sequence_mask",
    "slice", "strided_slice", "where", "where_v2",
]  # fmt: skip

newaxis = None
boolean_mask = op("boolean_mask", result="GatherV2")(masking.boolean_mask)


@op("Slice")
def slice(input_: Any, begin: Any, size: Any, name: Any = None) -> Any:
    return slicing.slice(input_, begin, size)


@op("StridedSlice")
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: Any = None,
) -> Any:
    unsupported("strided_slice", var=var)
    masks = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    if not any(masks.values()):
        return slicing.strided_slice(input_, begin, end, strides)
    steps = ones_like(begin) if strides is None else strides
    return like_op_type("StridedSlice")(input_, begin, end, steps, **masks)


def known_rank(x: Tensor, function: str) -> int:
    if x.rank is None:
        raise errors.ValueError(f"{function} needs to know the rank of {x.name!r}; use set_shape")
    return x.rank


def moved(x: Tensor, axes: list[int], start: int) -> Tensor:
    """`x`, of a known rank, with `axes` side by side from position `start` on."""
    order = [axis for axis in range(x.rank or 0) if axis not in axes]
    order[start:start] = axes
    return x if order == sorted(order) else transpose(x, order)


def gather_by_batch(params: Tensor, indices: Tensor, axis: Any, batch_dims: int) -> Tensor:
    rank, index_rank = (known_rank(x, "a gather with batch_dims") for x in (params, indices))
    batch_dims += index_rank * (batch_dims < 0)
    axis = batch_dims if axis is None else shapes.normalize_axis(whole(axis, "axis"), rank)
    if axis < batch_dims:
        raise errors.ValueError(f"axis {axis} is one of the {batch_dims} batch axes")
    rows, places = moved(params, [axis], batch_dims), expand_dims(indices, -1)
    found = gathering.gather_nd(rows, places, batch_dims=batch_dims)
    return moved(found, list(range(batch_dims, index_rank)), axis)


@op("GatherV2")
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Any:
    if batch_dims:
        return gather_by_batch(convert_to_tensor(params), integers(indices), axis, batch_dims)
    return gathering.gather(params, indices, axis=axis)


@op("BatchGather", result="GatherV2")
def batch_gather(params: Any, indices: Any, name: Any = None) -> Any:
    return gather_by_batch(convert_to_tensor(params), integers(indices), None, -1)


def _check_policy(function: str, policy: str) -> None:
    unsupported(function, bad_indices_policy=policy not in ("", "DEFAULT", "ERROR"))


@op("GatherNd")
def gather_nd(
    params: Any, indices: Any, name: Any = None, batch_dims: int = 0, bad_indices_policy: str = ""
) -> Any:
    _check_policy("gather_nd", bad_indices_policy)
    return gathering.gather_nd(params, indices, batch_dims=batch_dims)


@op("ScatterNd")
def scatter_nd(
    indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: Any = None
) -> Any:
    _check_policy("scatter_nd", bad_indices_policy)
    return scattering.scatter_nd(indices, updates, shape)


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: Any = None
) -> Any:
    named = op("SequenceMask", result="Less" if dtypes.bool == dtype else "Cast_1")
    return named(masking.sequence_mask)(lengths, maxlen, dtype, name)


def where(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    """`x` and `y` have one shape. A vector `condition` chooses whole rows."""
    if x is None or y is None:
        return op("Where")(gathering.where)(condition, x, y, name)
    return _select(condition, x, y, name)


@op("Select")
def _select(condition: Any, x: Any, y: Any, name: Any) -> Any:
    x, y = alike(x, y)
    if not shapes.compatible(dims_of(x), dims_of(y)):
        shown = " and ".join(shapes.show(dims_of(side)) for side in (x, y))
        raise errors.ValueError(f"x and y have the shapes {shown}; to broadcast, use tf.where_v2")
    return gathering.where(condition, x, y)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    """All three broadcast as in NumPy."""
    return (where if x is None or y is None else _select_v2)(condition, x, y, name)


@op("SelectV2")
def _select_v2(condition: Any, x: Any, y: Any, name: Any) -> Any:
    return like_op_type("SelectV2")(condition, *alike(x, y))
