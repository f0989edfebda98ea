"""Picking elements by index or by condition."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, convert_to_tensor, integers, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import optional_whole, whole
from tensorstream_jax._ops.common.rules import (
    always,
    as_indices,
    boolean,
    broadcast,
    check_range,
    integer,
    zeros,
)


def _gather_shape(params: Spec, indices: Spec, axis: int = 0) -> Dims:
    if params.dims is None or indices.dims is None:
        return None
    return shapes.replace(params.dims, axis, *indices.dims)


def _gather(ctx: Lowering, params: Value, indices: Value, axis: int = 0) -> Value:
    indices = as_indices(indices)
    check_range(ctx, indices, 0, params.shape[axis])
    if params.shape[axis] == 0:  # The check has failed, unless there is nothing to take.
        return zeros(ctx, shapes.replace(params.shape, axis, *indices.shape))
    return ctx.xp.take(params, indices, axis, mode="clip")


define(
    "gather",
    _gather,
    shape=_gather_shape,
    differentiable=(0,),
    folds=True,
    widens=True,
    selects=True,
    gathers_rows=lambda axis=0: axis == 0,
)


def gather(
    params: Any, indices: Any, validate_indices: Any = None, name: str | None = None, axis: int = 0
) -> Tensor:
    """The slices of `params` at `indices` along `axis`. Indices are always validated."""
    axis = optional_whole(axis, "axis") or 0
    return apply("gather", params, integers(indices, params), axis=axis, name=name)


def _gather_nd_shape(params: Spec, indices: Spec, batch_dims: int = 0) -> Dims:
    if params.dims is None or indices.dims is None:
        return None
    misfit = errors.ValueError(
        f"indices of shape {shapes.show(indices.dims)} with {batch_dims} batch axes "
        f"do not address a tensor of shape {shapes.show(params.dims)}"
    )
    batches = params.dims[:batch_dims], indices.dims[:batch_dims]
    if not 0 <= batch_dims < len(indices.dims) or not shapes.compatible(*batches):
        raise misfit
    depth = indices.dims[-1]
    if depth is not None and batch_dims + depth > len(params.dims):
        raise misfit
    return None if depth is None else (*indices.dims[:-1], *params.dims[batch_dims + depth :])


def _gather_nd(ctx: Lowering, params: Value, indices: Value, batch_dims: int = 0) -> Value:
    *outer, depth = indices.shape
    indices = as_indices(indices)
    coordinates = [indices[..., axis] for axis in range(depth)]
    for size, along_axis in zip(params.shape[batch_dims:], coordinates):
        check_range(ctx, along_axis, 0, size)
    batches = ctx.xp.indices(outer, sparse=True)[:batch_dims]
    found = ctx.xp.asarray(params)[(*batches, *coordinates, ...)]
    return ctx.xp.broadcast_to(found, (*outer, *params.shape[batch_dims + depth :]))


define(
    "gather_nd", _gather_nd, shape=_gather_nd_shape, differentiable=(0,), folds=True, widens=True
)


def gather_nd(params: Any, indices: Any, name: str | None = None, batch_dims: int = 0) -> Tensor:
    """The slices of `params` whose leading coordinates run along the last axis of `indices`.

    The first `batch_dims` axes of both are batches. An index out of range fails the run.
    """
    batched = {"batch_dims": whole(batch_dims, "batch_dims")} if batch_dims else {}
    return apply("gather_nd", params, integers(indices, params), name=name, **batched)


def _where_dtype(condition: Spec, a: Spec, b: Spec) -> Types | None:
    boolean(condition)
    return a.dtype


def _where_shape(condition: Spec, a: Spec, b: Spec) -> Dims:
    chosen = broadcast(a, b)
    if chosen is None or condition.dims is None:
        return None
    return shapes.broadcast((*condition.dims, *[1] * (len(chosen) - len(condition.dims))), chosen)


def _where(ctx: Lowering, condition: Value, a: Value, b: Value) -> Value:
    trailing = (1,) * (max(a.ndim, b.ndim) - condition.ndim)
    return ctx.xp.where(condition.reshape(condition.shape + trailing), a, b)


define(
    "where",
    _where,
    dtype=_where_dtype,
    shape=_where_shape,
    differentiable=(1, 2),
    folds=True,
    widens=True,
    narrows=True,
    aliases=("select",),
)
define(
    "coordinates",
    lambda ctx, condition: np.argwhere(condition),
    kind=Kind.HOST,
    dtype=always(Types.int64),
    shape=lambda condition: (None, condition.rank),
)


def where(
    condition: Any, true_t: Any = None, false_t: Any = None, name: str | None = None
) -> Tensor:
    """`true_t` where `condition` holds, else `false_t`.

    A condition of lower rank lines up with the leading axes. Given only a condition, the result
    is an int64 matrix with the coordinates of each true element in a row.
    """
    if true_t is None and false_t is None:
        return apply("coordinates", condition, name=name or "where")
    if true_t is None or false_t is None:
        raise errors.ValueError("where takes both true_t and false_t, or neither")
    with composite(None, condition, true_t, false_t):
        inputs = convert_to_tensor(condition), *operands(true_t, false_t, promoting=True)
    return apply("where", *inputs, name=name)


def _invert_permutation(ctx: Lowering, order: Value) -> Value:
    inverse = ctx.xp.argsort(order)
    ctx.check(
        (ctx.xp.asarray(order)[inverse] == np.arange(order.size)).all(),
        lambda given: errors.InvalidArgumentError(f"{given} is not a permutation"),
        order,
    )
    return inverse


define(
    "invert_permutation",
    _invert_permutation,
    dtype=integer,
    shape=lambda order: shapes.require_rank(order.dims, 1, "a permutation"),
    differentiable=(),
    folds=True,
)


def invert_permutation(input: Any, name: str | None = None) -> Tensor:
    """The permutation `y` with `y[input[i]] == i`."""
    return apply("invert_permutation", integers(input), name=name)
