"""The ops under `TensorArray`. See `_core/buffers.py`."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.buffers import enlarged, is_blank
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._ops.common.rules import as_indices, check_range, ints, zeros


def _put_shape(rows: Spec, indices: Spec, values: Spec, *size: Spec, pads: bool) -> Dims:
    if rows.dims is None or indices.dims is None or values.dims is None:
        return None
    if not shapes.compatible(indices.dims, values.dims[: len(indices.dims)]):
        raise errors.ValueError(
            f"indices of shape {show(indices.dims)} do not fit values of shape {show(values.dims)}"
        )
    length, old, new = None if size else rows.dims[0], rows.dims[1:], values.dims[indices.rank :]
    if is_blank(rows.dims):
        return (length, *new)
    if not shapes.compatible(shapes.unknown(len(old)) if pads else old, new):
        raise errors.ValueError(f"the elements have shape {show(old)}, not {show(new)}")
    return (length, *((None,) * len(old) if pads else old))


def _put(
    ctx: Lowering, rows: Value, indices: Value, values: Value, *size: Value, pads: bool
) -> Value:
    """Given the new `size`, the buffer grows. With `pads`, elements may differ in shape."""
    indices, element = as_indices(indices), values.shape[indices.ndim :]
    if not is_blank(rows.shape):
        element = tuple(map(max, element, rows.shape[1:]))
    length = ctx.room(size[0], len(rows)) if size else len(rows)
    check_range(ctx, indices, 0, length)
    rows = enlarged(ctx.xp, rows, (length, *element))
    values = enlarged(ctx.xp, values, (*indices.shape, *element))
    if isinstance(indices, np.ndarray) and np.array_equal(indices, np.arange(length)):
        return values
    if ctx.xp is not np:
        return ctx.xp.asarray(rows).at[indices].set(values, mode="clip") if length else rows
    rows = rows.copy()
    rows[indices, ...] = values
    return rows


define("put_rows", _put, shape=_put_shape, differentiable=(0, 2), folds=True)


def _element_shape(rows: Spec, declared: Dims) -> Dims:
    is_shaped = rows.dims is not None and not is_blank(rows.dims)
    return shapes.merge(declared, rows.dims[1:]) if rows.dims and is_shaped else declared


def _take_shape(rows: Spec, indices: Spec, size: Spec, element_shape: Dims) -> Dims:
    element = _element_shape(rows, element_shape)
    return None if element is None or indices.dims is None else (*indices.dims, *element)


def _unwritten(ctx: Lowering, leading: tuple[int, ...], element_shape: Dims) -> Value:
    """Elements of a blank buffer: zeros, if their shape is known or there are none."""
    if shapes.element_count(element_shape) is None and 0 not in leading:
        raise errors.InvalidArgumentError(
            "nothing has been written to the TensorArray, and its element_shape is not fully known"
        )
    return zeros(ctx, (*leading, *(size or 0 for size in element_shape or ())))


def _take(ctx: Lowering, rows: Value, indices: Value, size: Value, element_shape: Dims) -> Value:
    def error(indices: Any, size: Any) -> Exception:
        return errors.InvalidArgumentError(f"cannot read {indices} of {size} elements")

    indices = as_indices(indices)
    ctx.check(((indices >= 0) & (indices < size)).all(), error, indices, size)
    if is_blank(rows.shape):
        return _unwritten(ctx, indices.shape, element_shape)
    if not len(rows):
        return zeros(ctx, (*indices.shape, *rows.shape[1:]))
    return ctx.xp.take(rows, indices, 0, mode="clip")


define("take_rows", _take, shape=_take_shape, differentiable=(0,), folds=True)


def _leading_shape(rows: Spec, size: Spec, element_shape: Dims) -> Dims:
    element = _element_shape(rows, element_shape)
    return None if element is None else (size.int("the size"), *element)


def _leading(ctx: Lowering, rows: Value, size: Value, element_shape: Dims) -> Value:
    (count,) = ints(size)
    return _unwritten(ctx, (count,), element_shape) if is_blank(rows.shape) else rows[:count]


define("leading_rows", _leading, shape=_leading_shape, static=(1,), folds=True)
