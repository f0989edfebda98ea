"""Ops that make, rearrange, join, cut and index tensors."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape
from tensorstream_jax._formats.tensorflow.to_tf.table import declared, index, same_shape, spells
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import spec_of
from tensorstream_jax._ops.common.rules import ints

_MASKS = {"index": "shrink_axis_mask", "new": "new_axis_mask", "...": "ellipsis_mask"}

spells("identity")(lambda w, node, x, *others: w("Identity", x, after=others))
spells("flow_group", "no_op")(lambda w, node, *steps: w("NoOp", after=steps))
spells("output")(lambda w, node, several, index: several.at(index, node.dtype))
spells("ensure_shape")(lambda w, node, x, shape: w("EnsureShape", x, shape=Shape(shape)))
spells("reshape")(lambda w, node, x, sizes: w("Reshape", x, w.integers(sizes, 1)))
spells("expand_dims")(lambda w, node, x, axis=0: declared(w, node, x, axis))
spells("squeeze")(lambda w, node, x, axis=(): w("Squeeze", x, squeeze_dims=ints(axis)))
spells("reverse")(lambda w, node, x, axes: w("ReverseV2", x, w.integers(axes, 1)))
spells("concat")(lambda w, node, axis, *parts: _concat(w, parts, w.integers(axis, 0)))
spells("gather")(lambda w, node, x, indices, axis=0: w("GatherV2", x, index(w, indices), axis))


def _concat(w: Writer, parts: Sequence[Any], axis: Any = 0) -> Ref:
    return w("ConcatV2", parts, axis) if len(parts) > 1 else w("Identity", parts[0])


@spells("gather_nd")
def _gather_nd(w: Writer, node: Operation, x: Ref, indices: Ref, batch_dims: int = 0) -> Ref:
    """TensorFlow's op has no batch axes, so each index gets the coordinates of its batch."""
    indices = index(w, indices)
    if not batch_dims:
        return w("GatherNd", x, indices)
    outer = w("StridedSlice", w.shape(indices), [0], [-1], [1])
    cells = w("Where", w("Fill", outer, True), gives=Types.int64)
    batches = w.cast(w("Slice", cells, [0, 0], [-1, batch_dims]), indices.dtype)
    batches = w("Reshape", batches, _concat(w, [outer, [batch_dims]]))
    return w("GatherNd", x, _concat(w, [batches, indices], -1))


@spells("coordinates")
def _coordinates(w: Writer, node: Operation, x: Ref) -> Ref:
    flags = x
    if x.dtype != Types.boolean:
        flags = w("NotEqual", x, "" if x.dtype == Types.string else 0, gives=Types.boolean)
    if x.rank == 0:  # TensorFlow needs an axis.
        return w("Slice", w("Where", w("Reshape", flags, [1]), gives=Types.int64), [0, 0], [-1, 0])
    return w("Where", flags, gives=Types.int64)


@spells("setdiff1d")
def _setdiff1d(w: Writer, node: Operation, *lists: Ref, **attrs: Any) -> list[Ref]:
    dtype = lists[0].dtype
    x, y = (w.cast(item, Types.int32) if dtype == Types.boolean else item for item in lists)
    kept = w("ListDiff", x, y, out_idx=Types.int64)
    places = w.cast(kept.at(1, Types.int64), attrs.get("index_dtype", Types.int32))
    return [w.cast(kept, dtype), places]


@spells("one_hot")
def _one_hot(
    w: Writer, node: Operation, indices: Ref, depth: Ref, on: Ref, off: Ref, axis: int = -1
) -> Ref:
    return w("OneHot", index(w, indices), w.integers(depth, 0), on, off, axis=axis)


@spells("bundle")
def _bundle(w: Writer, node: Operation, *values: Ref) -> list[Ref]:
    return [value if value.dtype else w("Identity", True, after=[value]) for value in values]


@spells("recompute_grad")
def _recomputed(w: Writer, node: Operation, results: Ref, *_: Ref) -> list[Ref]:
    return [results.at(place, item.dtype) for place, item in enumerate(node.inputs[0].inputs)]


@spells("shape", "size")
def _measure(w: Writer, node: Operation, x: Ref, out_type: Types = Types.int32) -> Ref:
    native = Types.int64 if out_type == Types.int64 else Types.int32
    return w.cast(w(node.operation.title(), x, out_type=native, gives=native), out_type)


@spells("zeros", "ones", "zeros_like", "ones_like")
def _filled(w: Writer, node: Operation, x: Ref, **_: Any) -> Ref:
    sizes = w.shape(x) if node.operation.endswith("like") else w.integers(x, 1)
    value = "" if node.dtype == Types.string else int(node.operation.startswith("ones"))
    return w("Fill", sizes, w.constant(value, node.dtype))


@spells("fill")
def _fill(w: Writer, node: Operation, sizes: Ref, value: Ref) -> Ref:
    if value.rank != 0:
        # The gem's gradients fill with any tensor in a branch that runs only for scalars.
        # TensorFlow would conclude that the tensor is a scalar outside that branch too.
        value = w("GatherV2", w("Reshape", value, [-1]), 0, 0)
    return w("Fill", w.integers(sizes, 1), value)


@spells("eye")
def _eye(w: Writer, node: Operation, rows: Ref, columns: Ref, **_: Any) -> Ref:
    on, off = (w.constant(value, node.dtype) for value in (1, 0))
    return _one_hot(w, node, w("Range", 0, w.integers(rows, 0), 1), columns, on, off)


@spells("range")
def _range(w: Writer, node: Operation, *bounds: Ref, literal: bool = False, **_: Any) -> Ref:
    dtype = bounds[0].dtype
    if dtype not in (Types.int32, Types.float64):
        dtype = Types.float32 if dtype.is_floating else Types.int64
    start, limit, delta = (w.cast(w("Squeeze", b) if b.rank else b, dtype) for b in bounds)
    if not literal and (bounds[1].spec.value is None or not bounds[1].spec.value.any()):
        # The gem reads `range(n, 0)` as `range(0, n)`.
        forward = w("Greater", w("Mul", start, delta), 0, gives=Types.boolean)
        swap = w("LogicalAnd", w("Equal", limit, 0, gives=Types.boolean), forward)
        start, limit = w("Select", swap, limit, start), w("Select", swap, start, limit)
    return w.cast(w("Range", start, limit, delta), spec_of(node).dtype or dtype)


@spells("transpose")
def _transpose(w: Writer, node: Operation, x: Ref, perm: Ref | None = None) -> Ref:
    if perm is None:
        return w("Transpose", x, w("ReverseV2", w.axes(x), [0]))
    order = w.integers(perm, 1)
    if min(perm.spec.ints() or [-1]) < 0:
        order = w("FloorMod", order, w.rank(x))
    return w("Transpose", x, order)


@spells("tile")
def _tile(w: Writer, node: Operation, x: Ref, multiples: Ref) -> Ref:
    counts = w.integers(multiples, 1)
    if not x.rank:  # A scalar gets an axis for each multiple.
        missing = w("Sub", w.shape(counts), w.rank(x))
        x = w("Reshape", x, _concat(w, [w("Fill", missing, 1), w.shape(x)]))
    return w("Tile", x, counts)


@spells("pad")
def _pad(w: Writer, node: Operation, x: Ref, paddings: Ref, mode: str = "CONSTANT") -> Ref:
    if mode == "CONSTANT":
        return w("Pad", x, index(w, paddings))
    return w("MirrorPad", x, index(w, paddings), mode=mode)


@spells("unstack")
def _unstack(w: Writer, node: Operation, x: Ref, axis: int = 0, **_: Any) -> Ref:
    return w("Unpack", x, axis=axis, num=_output_count(node))


@spells("split")
def _split(w: Writer, node: Operation, x: Ref, pieces: Ref, axis: Ref, **_: Any) -> Ref:
    if pieces.rank == 0:
        return w("Split", w.integers(axis, 0), x, num_split=_output_count(node))
    return w("SplitV", x, w.integers(pieces, 1), w.integers(axis, 0), num_split=_output_count(node))


def _output_count(node: Operation) -> int:
    outputs = spec_of(node).outputs
    if outputs is None or outputs.dims is None:
        raise errors.NotImplementedError("the number of outputs must be known")
    return len(outputs.dims)


@spells("dynamic_partition")
def _partition(w: Writer, node: Operation, data: Ref, partitions: Ref, **attrs: Any) -> Ref:
    return declared(w, node, data, w.integers(partitions), **attrs)


@spells("flow_dynamic_stitch")
def _stitch(w: Writer, node: Operation, *inputs: Ref, n: int) -> Ref:
    return w("DynamicStitch", [w.integers(indices) for indices in inputs[:n]], inputs[n:])


@spells("where")
def _where(w: Writer, node: Operation, condition: Ref, a: Ref, b: Ref) -> Ref:
    if same_shape(condition, a, b):
        return w("Select", condition, a, b)
    if condition.rank != 0 and not condition.rank == a.rank == b.rank is not None:
        # The condition lines up with the leading axes, but TensorFlow's with the trailing.
        missing = w("Sub", w("Maximum", w.rank(a), w.rank(b)), w.rank(condition))
        ones = w("Fill", w("Maximum", missing, [0]), 1)
        condition = w("Reshape", condition, _concat(w, [w.shape(condition), ones]))
    return w("SelectV2", condition, a, b)


@spells("band_part")
def _band_part(w: Writer, node: Operation, x: Ref, *counts: Ref) -> Ref:
    """TensorFlow refuses a band that is wider than the matrix."""
    sizes = (w("GatherV2", w.shape(x), w("Sub", w.rank(x), back), 0) for back in (2, 1))
    limits = [w("Minimum", w.integers(_clipped(w, n)), size) for n, size in zip(counts, sizes)]
    return w("MatrixBandPart", x, *limits)


@spells("slice")
def _slice(
    w: Writer, node: Operation, x: Ref, begin: Ref, sizes: Ref | None = None, size: Any = None
) -> Ref:
    lengths = w.integers(sizes, 1) if sizes else w.constant(ints(size), Types.int32)
    return w("Slice", x, w.integers(begin, 1), lengths)


def _clipped(w: Writer, position: Ref) -> Ref:
    """A position beyond int32 is past the end, and must not wrap around in a cast."""
    if position.dtype != Types.int64:
        return position
    within = w("Maximum", w("Minimum", position, 2**31 - 1), 1 - 2**31)
    return within._replace(spec=position.spec._replace(value=None, entries=None))


@spells("strided_slice")
def _strided_slice(w: Writer, node: Operation, x: Ref, *bounds: Ref) -> Ref:
    begin, end, *strides = (w.integers(_clipped(w, bound), 1) for bound in bounds)
    return w("StridedSlice", x, begin, end, strides[0] if strides else w("OnesLike", begin))


@spells("index")
def _index(w: Writer, node: Operation, x: Ref, position: Ref) -> Ref:
    position, known = w.integers(_clipped(w, position)), position.spec.ints()
    if known is None or min(known, default=0) < 0:
        backward = w("Less", position, 0, gives=Types.boolean)
        length = w("GatherV2", w.shape(x), 0, 0)
        position = w("Select", backward, w("AddV2", position, length), position)
    return w("GatherV2", x, position, 0)


def subscript_bounds(
    w: Writer, bounds: Ref, offsets: Ref, pattern: Sequence[str]
) -> tuple[list[Ref], dict[str, Any]]:
    """The begin, end and strides of the `StridedSlice` for a subscript, and its masks."""
    # Each number is picked from this pool: 0, 1, the bounds, and then the offsets.
    pool = _concat(w, [[0, 1], w.integers(bounds, 1), w.integers(offsets, 1)])
    bound_count = sum(bool(part) for word in pattern if ":" in word for part in word.split(":"))
    next_bound, next_offset = iter(range(2, 2 + bound_count)), itertools.count(2 + bound_count)
    picks, masks = [], Counter[str]()
    for at, word in enumerate(pattern):
        if ":" in word:
            parts = word.split(":")
            picks.append([next(next_bound) if part else 1 for part in parts])
            masks["begin_mask"] |= (not parts[0]) << at
            masks["end_mask"] |= (not parts[1]) << at
        else:
            picks.append([next(next_offset) if word == "index" else 0, 0, 1])
            masks[_MASKS[word]] |= 1 << at
    columns = np.array(picks, np.int32).reshape(-1, 3).T
    return [w("GatherV2", pool, column, 0) for column in columns], masks


@spells("subscript")
def _subscript(w: Writer, node: Operation, x: Ref, *numbers: Ref, pattern: Sequence[str]) -> Ref:
    bounds, masks = subscript_bounds(w, numbers[0], numbers[1], pattern)
    return w("StridedSlice", x, *bounds, **masks) if pattern else x


@spells("reduced_shape")
def _reduced_shape(w: Writer, node: Operation, sizes: Ref, axes: Ref) -> Ref:
    rank = w("Size", sizes, gives=Types.int32)
    gone = w("FloorMod", w.integers(axes, 1), rank)
    ones = w("Fill", w.shape(gone), w.constant(1, sizes.dtype))
    return w("DynamicStitch", [w("Range", 0, rank, 1), gone], [sizes, ones])
