"""Putting elements in another order, and finding the distinct ones."""

from collections import namedtuple
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import normalize_axis
from tensorstream_jax._graph.build import apply, convert_to_tensor, integers
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array import filling, partitioning
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.array.measuring import shape, size
from tensorstream_jax._ops.array.reshaping import broadcast_to, expand_dims, reshape, transpose
from tensorstream_jax._ops.array.scattering import unsorted_segment_sum
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.math import sorting
from tensorstream_jax._ops.math.reductions import cumsum, reduce_sum
from tensorstream_jax._v1.core.calls import alike, either, op
from tensorstream_jax._v1.core.dtypes import int32
from tensorstream_jax._v1.ops.selecting import gather_by_batch, known_rank, moved

__all__ = [
    "argsort", "repeat", "reverse_sequence", "roll", "setdiff1d", "sort", "unique",
    "unique_with_counts",
]  # fmt: skip

ListDiff = namedtuple("ListDiff", "out idx")
Unique = namedtuple("Unique", "y idx")
UniqueWithCounts = namedtuple("UniqueWithCounts", "y idx count")

sort = op("sort")(sorting.sort)
argsort = op("argsort")(sorting.argsort)


def _places(x: Tensor, axis: int) -> Tensor:
    return filling.range(0, shape(x)[axis])


@op("Roll")
def roll(input: Any, shift: Any, axis: Any, name: Any = None) -> Any:
    x, axes = convert_to_tensor(input), wholes(axis, "axis")
    shifts = reshape(cast(integers(shift), int32), [len(axes)])
    for position, along in enumerate(axes):
        x = gather(x, (_places(x, along) - shifts[position]) % shape(x)[along], axis=along)
    return x


@op("ReverseSequence")
def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: Any = None,
    batch_axis: Any = None,
    name: Any = None,
    seq_dim: Any = None,
    batch_dim: Any = None,
) -> Any:
    x, time = convert_to_tensor(input), either("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch = either("batch_axis", batch_axis, "batch_dim", batch_dim, 0)
    rank = known_rank(x, "reverse_sequence")
    axes = [normalize_axis(axis, rank) for axis in wholes([batch, time], "the two axes")]
    if axes[0] == axes[1]:
        raise errors.ValueError(f"seq_axis and batch_axis must differ, but both are {axes[0]}")
    lengths, steps = expand_dims(cast(integers(seq_lengths), int32), 1), _places(x, axes[1])
    sources = where(steps < lengths, lengths - 1 - steps, steps)
    order = [*axes, *(axis for axis in range(rank) if axis not in axes)]
    flipped = gather_by_batch(moved(x, axes, 0), sources, 1, 1)
    result = transpose(flipped, [order.index(axis) for axis in range(rank)])
    return apply("ensure_shape", result, shape=dims_of(x))


@op("Repeat", result="Reshape")
def repeat(input: Any, repeats: Any, axis: int | None = None, name: Any = None) -> Any:
    x, axis = (reshape(input, [-1]), 0) if axis is None else (convert_to_tensor(input), axis)
    counts = broadcast_to(cast(integers(repeats), int32), [shape(x)[axis]])
    # An element's source is the number of runs that have ended before it.
    ends = unsorted_segment_sum(filling.ones_like(counts), cumsum(counts), reduce_sum(counts) + 1)
    return gather(x, cumsum(ends)[:-1], axis=axis)


@op("ListDiff")
def setdiff1d(x: Any, y: Any, index_dtype: Any = int32, name: Any = None) -> Any:
    x, y = alike(x, y)
    return ListDiff(*partitioning.setdiff1d(x, y, index_dtype))


@op("Unique")
def unique(x: Any, out_idx: Any = int32, name: Any = None) -> Any:
    return Unique(*partitioning.unique(x, out_idx))


@op("UniqueWithCounts")
def unique_with_counts(x: Any, out_idx: Any = int32, name: Any = None) -> Any:
    y, idx = partitioning.unique(x, out_idx)
    return UniqueWithCounts(y, idx, unsorted_segment_sum(filling.ones_like(idx), idx, size(y)))
