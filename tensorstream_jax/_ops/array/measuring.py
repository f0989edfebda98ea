"""Shapes as tensors. Their values are known while compiling, so arithmetic on them is free."""

import math
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np

from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import normalize_axis
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    convert_to_tensor,
    integers,
    outputs_of,
    value_dtype,
)
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.common.rules import always, ints, numeric


def _out_type(*_: Spec, out_type: Types = Types.int32) -> Types:
    return numeric(Spec(out_type))


def _sizes(ctx: Lowering, sizes: Any) -> Value:
    # Under `jax.export` a size may be a symbol, which only an array of objects can hold.
    array = np.array(sizes, object)
    return array.astype(ctx.dtype) if all(type(size) is int for size in array.flat) else array


_QUERY: dict[str, Any] = {"dtype": _out_type, "differentiable": (), "opaque": True}

define(
    "shape",
    lambda ctx, x, **_: _sizes(ctx, x.shape),
    shape=lambda x, **_: (x.rank,),
    entries=lambda x, **_: x.dims,
    **_QUERY,
)
define(
    "size",
    lambda ctx, x, **_: _sizes(ctx, math.prod(x.shape)),
    shape=always(()),
    entries=lambda x, **_: (shapes.element_count(x.dims),),
    **_QUERY,
)
define(
    "rank",
    lambda ctx, x, **_: _sizes(ctx, len(x.shape)),
    shape=always(()),
    entries=lambda x, **_: (x.rank,),
    **_QUERY,
)
define(
    "shape_n",
    lambda ctx, *xs, **_: tuple(_sizes(ctx, x.shape) for x in xs),
    shape=lambda *xs, **_: [(x.rank,) for x in xs],
    multiple=True,
    **_QUERY,
)


def _measure(op: str, x: Tensor, known: Any, dtype: Types, name: str | None) -> Tensor:
    """A constant if the answer is `known`, so that `x` need not be computed or fed."""
    value_dtype(x)
    if known is None:
        return apply(op, x, out_type=dtype, name=name)
    value = np.array(known, numeric(Spec(dtype)).as_numpy_dtype)
    return builder_for(x).constant(value, name or op)


def shape(input: Any, name: str | None = None, out_type: DTypeLike = "int32") -> Tensor:
    """The shape of `input` as a vector; a constant if it is fully known."""
    x = convert_to_tensor(input)
    return _measure("shape", x, x.shape.shape if x.shape.known else None, as_dtype(out_type), name)


def size(input: Any, name: str | None = None, out_type: DTypeLike = "int32") -> Tensor:
    """The number of elements in `input`."""
    return _measure("size", convert_to_tensor(input), None, as_dtype(out_type), name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of dimensions of `input`; a constant if it is known."""
    x = convert_to_tensor(input)
    return _measure("rank", x, x.rank, Types.int32, name)


def shape_n(
    inputs: Iterable[Any], name: str | None = None, out_type: DTypeLike = "int32"
) -> list[Tensor]:
    """The `shape` of each of `inputs`."""
    return [shape(item, name, out_type) for item in listed(inputs, "inputs")]


def _broadcast_axes(ctx: Lowering, a: Value, b: Value) -> tuple[Value, ...]:
    shapes.broadcast(ints(a), ints(b))
    pairs = list(zip_longest(ints(a)[::-1], ints(b)[::-1]))[::-1]

    def stretched(own: int | None, other: int | None) -> bool:
        return own is None or (own == 1 and other not in (None, 1))

    return tuple(
        np.array([axis for axis, pair in enumerate(pairs) if stretched(*pair[::side])], np.int32)
        for side in (1, -1)
    )


define(
    "broadcast_gradient_args",
    _broadcast_axes,
    dtype=always(Types.int32),
    shape=always([(None,), (None,)]),
    static=(0, 1),
    multiple=True,
    folds=True,
)


def broadcast_gradient_args(shape_a: Any, shape_b: Any, name: str | None = None) -> list[Tensor]:
    """For each of two shapes, the axes of their broadcast along which it is repeated."""
    inputs = integers(shape_a, shape_b), integers(shape_b, shape_a)
    return outputs_of(apply("broadcast_gradient_args", *inputs, name=name), 2)


def _reduced_shape(ctx: Lowering, sizes: Value, axes: Value) -> Value:
    gone = {normalize_axis(axis, sizes.size) for axis in ints(axes)}
    return np.array([1 if axis in gone else size for axis, size in enumerate(ints(sizes))])


define("reduced_shape", _reduced_shape, static=(0, 1), folds=True)


def reduced_shape(input_shape: Any, axes: Any) -> Tensor:
    """`input_shape` with 1 at each of `axes`."""
    return apply("reduced_shape", integers(input_shape, axes), integers(axes, input_shape))
