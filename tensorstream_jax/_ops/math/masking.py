"""Making masks, and keeping what they select."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import (
    apply,
    composite,
    convert_to_tensor,
    integers,
    tensor_beside,
)
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import rank
from tensorstream_jax._ops.array.partitioning import dynamic_partition
from tensorstream_jax._ops.array.reshaping import expand_dims, transpose
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._ops.common.rules import as_indices, dtype_rule, zeros
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.math.reductions import reduce_max


def _band_shape(x: Spec, num_lower: Spec, num_upper: Spec) -> Dims:
    shapes.require_rank(num_lower.dims, 0, "num_lower")
    shapes.require_rank(num_upper.dims, 0, "num_upper")
    if x.rank is not None and x.rank < 2:
        raise errors.ValueError(f"a band is part of a matrix, not of shape {show(x.dims)}")
    return x.dims


def _band_part(ctx: Lowering, x: Value, num_lower: Value, num_upper: Value) -> Value:
    rows, columns = (ctx.xp.arange(size, dtype="int32") for size in x.shape[-2:])
    below, lower, upper = rows[:, None] - columns, as_indices(num_lower), as_indices(num_upper)
    inside = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return ctx.xp.where(inside, x, zeros(ctx, ()))


define(
    "band_part",
    _band_part,
    dtype=dtype_rule(lambda dtype: dtype != Types.string, "a numeric or boolean"),
    shape=_band_shape,
    differentiable=(0,),
    folds=True,
)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Each matrix in the last two axes, with zeros outside a band around its diagonal.

    The band has `num_lower` diagonals below the main one and `num_upper` above it. A negative
    number keeps them all, so `band_part(x, -1, 0)` is the lower triangle.
    """
    x = tensor_beside(input, num_lower, num_upper)
    return apply("band_part", x, integers(num_lower, x), integers(num_upper, x), name=name)


matrix_band_part = band_part


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: DTypeLike = "bool", name: str | None = None
) -> Tensor:
    """A new last axis of size `maxlen`, in which the first `lengths` elements are true.

    `maxlen` defaults to the largest length, and then each new one compiles the run anew.
    """
    with composite(name or "sequence_mask", lengths, maxlen):
        counts = integers(lengths)
        counts = counts if counts.dtype == Types.int64 else cast(counts, Types.int32)
        width = maximum(reduce_max(counts), 0) if maxlen is None else integers(maxlen)
        shapes.require_rank(dims_of(width), 0, "maxlen")
        if ((known := spec_of(width).int("maxlen")) or 0) < 0:
            raise errors.ValueError(f"maxlen cannot be negative, but is {known}")
        places = filling.range(0, width, dtype=counts.dtype)
        mask = cast(places < expand_dims(counts, -1), as_dtype(dtype))
    return identity(mask, name or "sequence_mask")


def _first_masked_axis(x: Tensor, mask: Tensor, axis: int) -> int:
    if mask.dtype != Types.boolean or mask.rank == 0:
        raise errors.ValueError(f"the mask must be boolean and have an axis, but is {mask!r}")
    dims, covered = dims_of(x), dims_of(mask)
    if dims is None:
        if axis < 0:
            raise errors.ValueError(f"a negative axis needs the rank of {x!r} to be known")
        return axis
    axis = shapes.normalize_axis(axis, len(dims))
    if covered is not None and not shapes.compatible(dims[axis : axis + len(covered)], covered):
        raise errors.ValueError(
            f"a mask of shape {show(covered)} does not fit shape {show(dims)} from axis {axis}"
        )
    return axis


def _swapped(x: Tensor, middle: Any, end: Any) -> Tensor:
    """`x` with its axes from `middle` up to `end` moved in front of those before them."""
    runs = (middle, end), (0, middle), (end, rank(x))
    return transpose(x, concat([filling.range(*run) for run in runs], 0))


def boolean_mask(
    tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """The slices of `tensor` where `mask` is true, in order.

    `mask` has the shape of the axes from `axis` on, by default the leading ones, and those become
    one. Each new number of true elements compiles the rest of the run anew; `where` does not.
    """
    with composite(name, tensor, mask):
        x, flags = convert_to_tensor(tensor), convert_to_tensor(mask, Types.boolean)
        first = _first_masked_axis(x, flags, optional_whole(axis, "axis") or 0)
        x = _swapped(x, first, first + rank(flags)) if first else x
        _, kept = dynamic_partition(x, cast(flags, Types.int32), 2)
        kept = _swapped(kept, 1, first + 1) if first else kept
    return identity(kept, name)
