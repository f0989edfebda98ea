"""Counts, and totals by segment."""

from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, integers, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array import gathering, scattering
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import ones_like, zeros
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.math import confusion
from tensorstream_jax._ops.math.binary import maximum, minimum, not_equal
from tensorstream_jax._ops.math.reductions import reduce_max, reduce_sum
from tensorstream_jax._v1.core.calls import either, op
from tensorstream_jax._v1.core.dtypes import int32, int64
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "bincount", "confusion_matrix", "count_nonzero", "invert_permutation", "segment_mean",
    "segment_sum", "unsorted_segment_mean", "unsorted_segment_sum",
]  # fmt: skip

unsorted_segment_sum = op("UnsortedSegmentSum")(scattering.unsorted_segment_sum)
confusion_matrix = op("confusion_matrix", result="ScatterNd")(confusion.confusion_matrix)


@op("InvertPermutation")
def invert_permutation(x: Any, name: Any = None) -> Any:
    return gathering.invert_permutation(x)


@op("count_nonzero", result="Sum")
def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = int64,
    name: Any = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Any:
    x = convert_to_tensor(either("input", input, "input_tensor", input_tensor))
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    keep = either("keepdims", keepdims, "keep_dims", keep_dims)
    counts = cast(not_equal(x, zeros([], value_dtype(x))), Types.int64)
    return cast(reduce_sum(counts, axis, keep), dtype)


def _segment_count(ids: Any) -> Tensor:
    return maximum(cast(reduce_max(integers(ids)), Types.int32) + 1, 0)


def _means(data: Any, ids: Any, count: Any) -> Any:
    x = convert_to_tensor(data)
    sums, sizes = (scattering.unsorted_segment_sum(y, ids, count) for y in (x, ones_like(x)))
    return like_op_type("Div")(sums, maximum(sizes, 1))


@op("SegmentSum")
def segment_sum(data: Any, segment_ids: Any, name: Any = None) -> Any:
    return scattering.unsorted_segment_sum(data, segment_ids, _segment_count(segment_ids))


@op("SegmentMean")
def segment_mean(data: Any, segment_ids: Any, name: Any = None) -> Any:
    return _means(data, segment_ids, _segment_count(segment_ids))


@op("UnsortedSegmentMean", result="truediv")
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: Any = None) -> Any:
    x = convert_to_tensor(data)
    return _means(
        x if value_dtype(x).is_floating else cast(x, Types.float64), segment_ids, num_segments
    )


@op("bincount", result="Bincount")
def bincount(
    arr: Any, weights: Any = None, minlength: Any = None, maxlength: Any = None, dtype: Any = int32
) -> Any:
    bins = cast(integers(arr), Types.int32)
    count = _segment_count(bins) if minlength is None else maximum(_segment_count(bins), minlength)
    count = count if maxlength is None else minimum(count, maxlength)
    weights = ones_like(bins, dtype) if weights is None else weights
    # One more bin takes the values beyond `maxlength`. A negative value fails the run.
    totals = scattering.scatter_nd(
        reshape(minimum(bins, count), [-1, 1]), reshape(weights, [-1]), [count + 1]
    )
    return totals[:-1]
