"""Element-wise ops, reductions and products."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.to_tf.table import declared, same_shape, spells
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import spec_of
from tensorstream_jax._ops.common.rules import all_ones
from tensorstream_jax._ops.math.contractions import einsum_terms

spells("sec")(lambda w, node, x: w("Reciprocal", w("Cos", x)))
spells("add")(lambda w, node, a, b: w("Add" if a.dtype == Types.string else "AddV2", a, b))
spells("div")(lambda w, node, a, b: w("FloorDiv" if a.dtype.is_integer else "RealDiv", a, b))


@spells("reciprocal")
def _reciprocal(w: Writer, node: Operation, x: Ref) -> Ref:
    if x.dtype.is_floating:
        return w("Reciprocal", x)
    return w("SelectV2", w("Equal", w("Abs", x), 1, gives=Types.boolean), x, 0)


@spells("add_n")
def _add_n(w: Writer, node: Operation, *terms: Ref) -> Ref:
    if same_shape(*terms):
        return w("AddN", terms)
    return functools.reduce(functools.partial(w, "AddV2"), terms)


@spells("cast")
def _cast(w: Writer, node: Operation, x: Ref, data_type: Types) -> Ref:
    if (x.dtype == Types.string) != (data_type == Types.string):
        raise errors.NotImplementedError("TensorFlow does not cast to or from strings")
    return w.cast(x, data_type)


@spells("truncating_cast")
def _truncating_cast(w: Writer, node: Operation, x: Ref, data_type: Types) -> Ref:
    return w("Cast", x, DstT=data_type, Truncate=True, gives=data_type)


@spells("sum", "prod", "mean", "reduce_max", "reduce_min", "reduce_any", "reduce_all")
def _reduction(w: Writer, node: Operation, x: Ref, axes: Ref | None = None, **attrs: Any) -> Ref:
    if x.rank == 0:
        return x
    listed = axes and axes.spec.ints()
    if x.rank and listed and len(distinct := {axis % x.rank for axis in listed}) < len(listed):
        axes = w.constant(sorted(distinct))
    return declared(w, node, x, axes or w.axes(x), **attrs)


@spells("argmax", "argmin")
def _arg_extreme(w: Writer, node: Operation, x: Ref, axis: Ref | None = None, **_: Any) -> Ref:
    op_type = "ArgMax" if node.operation == "argmax" else "ArgMin"
    dtype = Types.int32 if node.dtype == Types.int32 else Types.int64
    found = w(op_type, x, w.integers(axis, 0) if axis else 0, output_type=dtype, gives=dtype)
    return w.cast(found, spec_of(node).dtype or dtype)


@spells("cumprod", "cumsum")
def _accumulation(w: Writer, node: Operation, x: Ref, axis: int = 0, **attrs: Any) -> Ref:
    return w(node.operation.title(), x, axis, **attrs)


@spells("top_k")
def _top_k(w: Writer, node: Operation, x: Ref, k: Ref, **_: Any) -> Ref:
    return w("TopKV2", x, w.integers(k, 0), Tk=None)


@spells("sort", "argsort")
def _sort(w: Writer, node: Operation, x: Ref, axis: int = -1, descending: bool = False) -> Ref:
    """TensorFlow has only `TopKV2`, which goes down the last axis and keeps ties in order."""
    axes, last = w.axes(x), w("Sub", w.rank(x), 1)
    chosen = w("FloorMod", axis, w.rank(x))

    def swapped(y: Ref) -> Ref:
        if axis == -1:
            return y
        order = w("SelectV2", w("Equal", axes, last, gives=Types.boolean), chosen, axes)
        order = w("SelectV2", w("Equal", axes, chosen, gives=Types.boolean), last, order)
        return w("Transpose", y, order)

    def mirrored(y: Ref) -> Ref:
        if descending:
            return y
        return w("Neg", y) if y.dtype.is_floating else w("Sub", all_ones(y.dtype), y)

    length = w("GatherV2", w.shape(x), chosen, 0)
    top = w("TopKV2", mirrored(swapped(x)), length, Tk=None)
    return swapped(mirrored(top) if node.operation == "sort" else top.at(1, Types.int32))


@spells("in_top_k")
def _in_top_k(w: Writer, node: Operation, predictions: Ref, targets: Ref, k: Ref) -> Ref:
    inputs = w.cast(predictions, Types.float32), w.integers(targets), w.integers(k, 0)
    return declared(w, node, *inputs)


@spells("mat_mul")
def _mat_mul(
    w: Writer, node: Operation, a: Ref, b: Ref, transpose_a: bool = False, transpose_b: bool = False
) -> Ref:
    if a.rank == b.rank == 2:
        return w("MatMul", a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return w("BatchMatMulV2", a, b, adj_x=transpose_a, adj_y=transpose_b)


@spells("einsum")
def _einsum(w: Writer, node: Operation, *inputs: Ref, equation: str) -> Ref:
    """TensorFlow's op takes two inputs at most, and wants its result spelled out."""
    terms, result = einsum_terms(equation, len(inputs))

    def contract(operands: Sequence[Ref], terms: Sequence[str], into: str) -> Ref:
        return w("Einsum", operands, equation=f"{','.join(terms)}->{into}".replace(".", "..."))

    operands = list(inputs)
    while len(operands) > 2:
        needed = "".join(terms[2:]) + result
        kept = "".join(label for label in dict.fromkeys(terms[0] + terms[1]) if label in needed)
        operands[:2], terms[:2] = [contract(operands[:2], terms[:2], kept)], [kept]
    return contract(operands, terms, result)


@spells("tensordot")
def _tensordot(
    w: Writer, node: Operation, a: Ref, b: Ref, axes_a: Sequence[int], axes_b: Sequence[int]
) -> Ref:
    if a.rank is None or b.rank is None:
        raise errors.NotImplementedError("the ranks of the operands must be known")
    left, right = string.ascii_lowercase[: a.rank], list(string.ascii_uppercase[: b.rank])
    for axis_a, axis_b in zip(axes_a, axes_b):
        right[axis_b] = left[axis_a]
    result = [label for label in (*left, *right) if (label in left) != (label in right)]
    return w("Einsum", [a, b], equation=f"{left},{''.join(right)}->{''.join(result)}")
