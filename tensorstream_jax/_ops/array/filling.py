"""Tensors made from a shape: zeros, ones, ranges."""

import functools
import math
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype, optional_dtype, promote
from tensorstream_jax._core.literals import natural_dtype, to_array
from tensorstream_jax._core.registry import Lowering, Spec, Value, define, is_symbolic
from tensorstream_jax._graph.build import (
    apply,
    composite,
    convert_to_tensor,
    integers,
    operands,
    value_dtype,
)
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.common import rules
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import ints, numeric, requested_shape


def _dtype(*_: Spec, data_type: Types = Types.float32) -> Types:
    return data_type


def _not_text(*_: Spec, data_type: Types = Types.float32) -> Types:
    if data_type == Types.string:
        raise errors.ValueError("there are no ones of dtype string")
    return data_type


def _like_dtype(x: Spec, data_type: Types | None = None) -> Types | None:
    return data_type or x.dtype


def _ones(ctx: Lowering, shape: tuple[int, ...]) -> Value:
    if ctx.dtype == object:
        raise errors.ValueError("there are no ones of dtype string")
    return ctx.xp.ones(shape, ctx.dtype)


for _op, _make in (("zeros", rules.zeros), ("ones", _ones)):
    define(
        _op,
        lambda ctx, shape, make=_make, **_: make(ctx, ints(shape)),
        dtype=_dtype,
        shape=requested_shape,
        static=(0,),
        folds=True,
    )
    define(
        f"{_op}_like",
        lambda ctx, x, make=_make, **_: make(ctx, x.shape),
        dtype=_like_dtype,
        differentiable=(),
        folds=True,
    )


def zeros(shape: Any, dtype: DTypeLike = "float32", name: str | None = None) -> Tensor:
    """A tensor of zeros. A scalar `shape` `n` means `[n]`."""
    return apply("zeros", integers(shape), data_type=as_dtype(dtype), name=name)


def ones(shape: Any, dtype: DTypeLike = "float32", name: str | None = None) -> Tensor:
    """A tensor of ones. A scalar `shape` `n` means `[n]`."""
    return apply("ones", integers(shape), data_type=as_dtype(dtype), name=name)


def zeros_like(tensor: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Zeros of the shape, and by default the dtype, of `tensor`."""
    x = convert_to_tensor(tensor)
    return apply("zeros_like", x, data_type=optional_dtype(dtype) or x.dtype, name=name)


def ones_like(tensor: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Ones of the shape, and by default the dtype, of `tensor`."""
    x = convert_to_tensor(tensor)
    return apply("ones_like", x, data_type=optional_dtype(dtype) or x.dtype, name=name)


def _fill_shape(dims: Spec, value: Spec) -> Dims:
    shapes.require_rank(value.dims, 0, "the value to fill with")
    return requested_shape(dims)


define(
    "fill",
    lambda ctx, dims, value: ctx.xp.broadcast_to(value, ints(dims)),
    dtype=lambda dims, value: value.dtype,
    shape=_fill_shape,
    static=(0,),
    folds=True,
    widens=True,
)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` whose every element is the scalar `value`."""
    return apply("fill", integers(dims, value), value, name=name)


define(
    "eye",
    lambda ctx, rows, columns, **_: ctx.xp.eye(*ints(rows), *ints(columns), dtype=ctx.dtype),
    dtype=_not_text,
    shape=lambda rows, columns, **_: shapes.as_dims([rows.int("rows"), columns.int("columns")]),
    static=(0, 1),
    folds=True,
)


def eye(
    num_rows: Any, num_columns: Any = None, dtype: DTypeLike = "float32", name: str | None = None
) -> Tensor:
    """A matrix with ones on the diagonal; square unless `num_columns` is given."""
    rows = integers(num_rows, num_columns)
    columns = rows if num_columns is None else integers(num_columns, rows)
    return apply("eye", rows, columns, data_type=as_dtype(dtype), name=name)


def _progression(*bounds: Value, literal: bool) -> tuple[Any, Any, int]:
    """The first element, the step and the length. Unless `literal`, a limit of 0 may mean none."""
    start, limit, delta = (bound.item() for bound in bounds)
    if not literal and limit == 0 and start * delta > 0:
        start, limit = 0, start
    endless = delta == 0 or (
        isinstance(delta, float) and not math.isfinite((limit - start) / delta)
    )
    if endless or (limit - start) * delta < 0:
        raise errors.InvalidArgumentError(f"steps of {delta} do not lead from {start} to {limit}")
    if isinstance(delta, int):
        return start, delta, -((start - limit) // delta)
    # In the bounds' own precision, as in TensorFlow: 0.1 and 0.3 are not what float64 holds.
    number = bounds[0].dtype.type
    return start, delta, math.ceil((number(limit) - number(start)) / number(delta))


def _range_shape(*bounds: Spec, literal: bool = False, **_: Any) -> Dims:
    if any(shapes.element_count(bound.dims) not in (None, 1) for bound in bounds):
        raise errors.ValueError("start, limit and delta must be scalars")
    values = [bound.value for bound in bounds]
    if any(value is None or value.dtype == object for value in values):
        return (None,)
    try:
        return (_progression(*values, literal=literal)[2],)
    except errors.InvalidArgumentError:
        return (None,)  # It fails if it runs.


def _range(
    ctx: Lowering, start: Value, limit: Value, delta: Value, literal: bool = False, **_: Any
) -> Value:
    first, step, length = _progression(start, limit, delta, literal=literal)
    if isinstance(length, int) and length and np.issubdtype(ctx.dtype, np.integer):
        to_array([first, first + step * (length - 1)], as_dtype(ctx.dtype))  # Both ends must fit.
    return first + step * ctx.xp.arange(
        length, dtype=ctx.dtype if is_symbolic(start) else start.dtype
    )


define(
    "range",
    _range,
    dtype=lambda start, *_, dtype=None, **__: numeric(Spec(dtype or start.dtype)),
    shape=_range_shape,
    static=(0, 1, 2),
    folds=True,
)


def _bounds_dtype(bounds: list[Any]) -> Types:
    """The widest of the bounds' dtypes, but a float tensor's holds against literals."""
    tensors = [value_dtype(bound) for bound in bounds if isinstance(bound, Tensor)]
    literals = [natural_dtype(bound) for bound in bounds if not isinstance(bound, Tensor)]
    decisive = [dtype for dtype in tensors if dtype.is_floating] or tensors + literals
    return functools.reduce(promote, decisive)


def range(
    start: Any = 0,
    limit: Any = 0,
    delta: Any = 1,
    name: str | None = "range",
    dtype: DTypeLike | None = None,
    output_type: DTypeLike = "int32",
) -> Tensor:
    """The numbers from `start` up to, but without, `limit`. `range(n)` counts from 0 to `n`.

    The dtype is `dtype`, else floating-point if an argument is, else `output_type`.
    """
    bounds = [start, 0 if limit is None else limit, delta]
    own = _bounds_dtype(bounds)
    result = optional_dtype(dtype) or (own if own.is_floating else as_dtype(output_type))
    working = result if result.is_floating else promote(own, Types.int32)
    inputs = [cast(b, working) if isinstance(b, Tensor) else to_array(b, working) for b in bounds]
    return apply("range", *inputs, dtype=result, name=name)


def _linspace_shape(start: Spec, stop: Spec, num: Spec) -> Dims:
    for bound in (start, stop):
        shapes.require_rank(bound.dims, 0, "start and stop")
    return shapes.as_dims([num.int("num")])


define(
    "linspace",
    lambda ctx, start, stop, num: ctx.xp.linspace(start, stop, *ints(num), dtype=start.dtype),
    dtype=rules.floating,
    shape=_linspace_shape,
    approximates=True,
    widens=True,
    static=(2,),
)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    with composite(None, start, stop, num):
        inputs = *operands(start, stop, default=Types.float32), integers(num)
    return apply("linspace", *inputs, name=name)


def _one_hot_shape(indices: Spec, depth: Spec, on: Spec, off: Spec, axis: int = -1) -> Dims:
    for value in (on, off):
        shapes.require_rank(value.dims, 0, "on_value and off_value")
    classes = shapes.as_dims([depth.int("depth")]) or ()
    if indices.dims is None:
        return None
    axis = shapes.normalize_axis(axis, len(indices.dims) + 1)
    return (*indices.dims[:axis], *classes, *indices.dims[axis:])


def _one_hot(
    ctx: Lowering, indices: Value, depth: Value, on: Value, off: Value, axis: int = -1
) -> Value:
    chosen = indices[..., None] == ctx.xp.arange(*ints(depth), dtype="int32")
    return ctx.xp.where(ctx.xp.moveaxis(chosen, -1, axis), on, off)


define(
    "one_hot",
    _one_hot,
    dtype=lambda indices, depth, on, off, **_: on.dtype,
    shape=_one_hot_shape,
    static=(1,),
    differentiable=(2, 3),
    widens=True,
    folds=True,
)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A new `axis`, by default the last, of size `depth`: `on_value` at each index, else off.

    The values default to 1 and 0, and the dtype to theirs or float32. An index out of range
    gives a row that is all `off_value`.
    """
    with composite(None, indices, depth, on_value, off_value):
        given = [value for value in (on_value, off_value) if value is not None]
        found = [Tensor.detect_type(value) or Types.float32 for value in given] or [Types.float32]
        result = optional_dtype(dtype) or functools.reduce(promote, found)
        on = as_type(1 if on_value is None else on_value, result)
        off = as_type(0 if off_value is None else off_value, result)
        inputs = integers(indices), integers(depth), on, off
    return apply("one_hot", *inputs, axis=-1 if axis is None else whole(axis, "axis"), name=name)
