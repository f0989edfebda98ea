"""TensorFlow's ops on shapes and arrangements, where they are not simply ours."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Value, define
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.array.indexing import index, subscript_of
from tensorstream_jax._ops.array.joining import concat, split
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.partitioning import dynamic_stitch
from tensorstream_jax._ops.array.reshaping import pad, reshape, transpose
from tensorstream_jax._ops.array.scattering import unsorted_segment_sum
from tensorstream_jax._ops.array.slicing import slice as block
from tensorstream_jax._ops.common.rules import always, ints, requested_shape
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.reductions import cumprod, reduce_prod, reduce_sum
from tensorstream_jax._ops.tensorflow_gradients import define_pull_back

op_type("Snapshot(T)", "PreventGradient(T)")(lambda x, *, message="": identity(x))
op_type("IdentityN(T...)")(lambda *values: [identity(value) for value in values])
op_type("EnsureShape(T)")(lambda x, *, shape: apply("ensure_shape", x, shape=shapes.as_dims(shape)))
op_type("Transpose(T, Tperm)")(transpose)
op_type("Slice(T, Index, Index)")(block)
op_type("ConcatV2(T*, Tidx)")(lambda *inputs: concat(inputs[:-1], inputs[-1]))
op_type("Concat(int32, T*)")(lambda axis, *parts: concat(parts, axis))
op_type("Split(int32, T)")(lambda axis, x, *, num_split: split(x, num_split, axis))
op_type("SplitV(T, Tlen, int32)")(
    lambda x, sizes, axis, *, num_split=None: split(x, sizes, axis, num_split)
)
op_type("Pad(T, Tpaddings)")(pad)
op_type("MirrorPad(T, Tpaddings)")(lambda x, paddings, *, mode: pad(x, paddings, mode))
op_type("Gather(Tparams, Tindices)")(gather)


@op_type("GatherV2(Tparams, Tindices, Taxis)")
def _gather(params: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    return gather(params, indices, axis=known(axis, "the axis"))


@op_type("Range(Tidx, Tidx, Tidx)")
def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return filling.range(start, limit, delta, dtype=start.dtype)


@op_type("DynamicStitch(int32*, T*)", "ParallelDynamicStitch(int32*, T*)")
def _stitch(*inputs: Tensor) -> Tensor:
    return dynamic_stitch(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :])


@op_type("ScatterNd(Tindices, T, Tindices)")
def _scatter_nd(indices: Tensor, updates: Tensor, sizes: Tensor) -> Tensor:
    leading = sizes[: shape(indices)[-1]]
    rows = reduce_sum(indices * cumprod(leading, exclusive=True, reverse=True), -1)
    return reshape(unsorted_segment_sum(updates, rows, reduce_prod(leading)), sizes)


@op_type("PadV2(T, Tpaddings, T)")
def _pad_with(x: Tensor, paddings: Tensor, value: Tensor) -> Tensor:
    return where(pad(filling.ones_like(x, Types.boolean), paddings), pad(x, paddings), value)


define(
    "broadcast_to",
    lambda ctx, x, shape: ctx.xp.broadcast_to(x, ints(shape)),
    shape=lambda x, shape: requested_shape(shape),
    static=(1,),
    folds=True,
    tensorflow="BroadcastTo(T, Tidx)",
)


@op_type("SelectV2(boolean, T, T)")
def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`where` with NumPy's broadcasting, which lines up the trailing axes."""
    if condition.rank != 0 and not condition.rank == a.rank == b.rank is not None:
        for branch in (a, b):
            condition = apply("logical_or", condition, filling.zeros_like(branch, Types.boolean))
    return where(condition, a, b)


def _unit_axes(ctx: Lowering, a: Value, b: Value) -> tuple[Value, ...]:
    """Unlike the gem, TensorFlow also lists an axis where both of two unequal shapes are 1."""
    rank = len(shapes.broadcast(ints(a), ints(b)) or ())
    padded = [np.array((1,) * (rank - sizes.size) + ints(sizes)) for sizes in (a, b)]
    differ = ints(a) != ints(b)
    return tuple(np.flatnonzero((sizes == 1) & differ).astype(ctx.dtype) for sizes in padded)


define(
    "unit_axes",
    _unit_axes,
    shape=always([(None,), (None,)]),
    static=(0, 1),
    multiple=True,
    folds=True,
    tensorflow="BroadcastGradientArgs",
)


def _unique(ctx: Lowering, x: Value, out_idx: Types = Types.int32) -> tuple[Value, Value]:
    _, firsts, groups = np.unique(x, return_index=True, return_inverse=True)
    return x[np.sort(firsts)], firsts.argsort().argsort()[groups].astype(out_idx.as_numpy_dtype)


define(
    "unique",
    _unique,
    kind=Kind.HOST,
    dtype=lambda x, out_idx=Types.int32: [x.dtype, out_idx],
    shape=lambda x, **_: [(None,), shapes.require_rank(x.dims, 1, "the list")],
    multiple=True,
    tensorflow="Unique(T; out_idx)",
)


@op_type("ConcatOffset(int32, shape_type*)")
def _concat_offsets(axis: Tensor, *sizes: Tensor) -> list[Tensor]:
    rank = shape(sizes[0])[0]
    along = cast(apply("equal", filling.range(0, rank), axis % rank), value_dtype(sizes[0]))
    return [end * along for end in accumulate(sizes[:-1], initial=filling.zeros_like(sizes[0]))]


def _selection(bounds: tuple[Tensor, ...], masks: dict[str, int]) -> tuple[Any, ...]:
    """The Python subscript that a `StridedSlice` encodes."""
    counts = (shapes.require_rank(bound._spec.dims, 1, "a bound") for bound in bounds)
    (count,) = max(counts, key=lambda dims: dims[0] is not None)
    if count is None:
        raise errors.NotImplementedError("the number of sliced axes must be known")

    def item(at: int) -> Any:
        def masked(name: str) -> bool:
            return bool(masks[name] >> at & 1)

        def number(bound: Tensor) -> Any:
            value = (bound._spec.sizes() or ())[at : at + 1]
            return value[0] if value and value[0] is not None else cast(bound[at], Types.int32)

        begin, end, strides = bounds
        if masked("ellipsis") or masked("new_axis"):
            return Ellipsis if masked("ellipsis") else None
        if masked("shrink_axis"):
            return number(begin)
        step = number(strides)
        return slice(
            None if masked("begin") else number(begin),
            None if masked("end") else number(end),
            None if isinstance(step, int) and step == 1 else step,
        )

    return tuple(map(item, range(count)))


def _strided(signature: str, function: Any) -> None:
    @op_type(signature)
    def make(
        x: Tensor,
        *others: Tensor,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> Any:
        masks = {
            "begin": begin_mask,
            "end": end_mask,
            "ellipsis": ellipsis_mask,
            "new_axis": new_axis_mask,
            "shrink_axis": shrink_axis_mask,
        }
        return function(x, _selection(others[:3], masks), *others[3:])


def _subscript_gradient(sizes: Tensor, selection: tuple[Any, ...], g: Tensor) -> Tensor:
    blank = filling.zeros(sizes, value_dtype(g))
    inputs, pattern = subscript_of(blank, selection)
    return apply("subscript_grad", blank, *inputs, g, pattern=pattern)


define_pull_back("subscript_grad", "subscript", 0)
_strided("StridedSlice(T, Index, Index, Index)", index)
_strided("StridedSliceGrad(Index, Index, Index, Index, T)", _subscript_gradient)
