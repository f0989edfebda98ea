"""TensorFlow's ops on shapes and arrangements, where they are not simply ours."""

from itertools import accumulate
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.array.indexing import index, subscript_of
from tensorstream_jax._ops.array.joining import concat, split
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.partitioning import dynamic_stitch
from tensorstream_jax._ops.array.reshaping import pad, transpose
from tensorstream_jax._ops.array.slicing import slice as block
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import maximum, minimum

op_type("Snapshot", "DeepCopy", "PreventGradient")(lambda x, *, message="": identity(x))
op_type("IdentityN")(lambda *values: [identity(value) for value in values])
op_type("EnsureShape")(lambda x, *, shape: apply("ensure_shape", x, shape=shapes.as_dims(shape)))
op_type("Transpose")(transpose)
op_type("Slice")(block)
op_type("ConcatV2")(lambda *inputs: concat(inputs[:-1], inputs[-1]))
op_type("Concat")(lambda axis, *parts: concat(parts, axis))
op_type("Split")(lambda axis, x, *, num_split: split(x, num_split, axis))
op_type("SplitV")(lambda x, sizes, axis, *, num_split=None: split(x, sizes, axis, num_split))
op_type("Pad")(pad)
op_type("MirrorPad")(lambda x, paddings, *, mode: pad(x, paddings, mode))
op_type("Gather")(gather)


@op_type("GatherV2")
def _gather(params: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    return gather(params, indices, axis=known(axis, "the axis"))


@op_type("Range")
def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return apply("range", start, limit, delta, dtype=start.dtype, literal=True)


@op_type("DynamicStitch", "ParallelDynamicStitch")
def _stitch(*inputs: Tensor) -> Tensor:
    return dynamic_stitch(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :])


@op_type("PadV2")
def pad_with(x: Tensor, paddings: Any, value: Tensor) -> Tensor:
    return where(pad(filling.ones_like(x, Types.boolean), paddings), pad(x, paddings), value)


@op_type("SelectV2")
def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`where` with NumPy's broadcasting, which lines up the trailing axes."""
    if condition.rank != 0 and not condition.rank == a.rank == b.rank is not None:
        for branch in (a, b):
            condition = apply("logical_or", condition, filling.zeros_like(branch, Types.boolean))
    return where(condition, a, b)


@op_type("ConcatOffset")
def _concat_offsets(axis: Tensor, *sizes: Tensor) -> list[Tensor]:
    rank = shape(sizes[0])[0]
    along = cast(apply("equal", filling.range(0, rank), axis % rank), value_dtype(sizes[0]))
    return [end * along for end in accumulate(sizes[:-1], initial=filling.zeros_like(sizes[0]))]


def _as_int32(bound: Tensor) -> Tensor:
    """A huge bound means "to the end", so it must not wrap around."""
    if bound.dtype == Types.int64:
        bound = maximum(minimum(bound, 2**31 - 1), 1 - 2**31)
    return cast(bound, Types.int32)


def _selection(bounds: tuple[Tensor, ...], masks: dict[str, int]) -> tuple[Any, ...]:
    """The Python subscript that a `StridedSlice` encodes."""
    counts = (shapes.require_rank(dims_of(bound), 1, "a bound") for bound in bounds)
    (count,) = max(counts, key=lambda dims: dims[0] is not None)
    if count is None:
        raise errors.NotImplementedError("the number of sliced axes must be known")

    def item(at: int) -> Any:
        def masked(name: str) -> bool:
            return bool(masks[name] >> at & 1)

        def number(bound: Tensor) -> Any:
            value = (spec_of(bound).sizes() or ())[at : at + 1]
            return value[0] if value and value[0] is not None else _as_int32(bound[at])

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


def _strided(name: str, function: Any) -> None:
    @op_type(name)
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


_strided("StridedSlice", index)
_strided("StridedSliceGrad", _subscript_gradient)
