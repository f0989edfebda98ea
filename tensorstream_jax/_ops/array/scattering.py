"""Sending rows to the places that indices name."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define, first_dtype
from tensorstream_jax._core.rows import Rows
from tensorstream_jax._graph.build import apply, integers, operands, tensor_beside, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, as_variable
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.common.rules import (
    as_indices,
    check_range,
    ints,
    numeric,
    requested_shape,
)


def _segment_shape(data: Spec, ids: Spec, count: Spec) -> Dims:
    segments = shapes.as_dims([count.int("num_segments")]) or ()
    if data.dims is None or ids.dims is None:
        return None
    if not shapes.compatible(data.dims[: len(ids.dims)], ids.dims):
        raise errors.ValueError(
            f"segment ids of shape {show(ids.dims)} do not match "
            f"the leading axes of data of shape {show(data.dims)}"
        )
    return (*segments, *data.dims[len(ids.dims) :])


def _segment_sum(ctx: Lowering, data: Value, ids: Value, count: Value) -> Value:
    (count,) = ints(count)
    sums = jnp.zeros((count, *data.shape[ids.ndim :]), data.dtype)
    if count == 0:
        stray = errors.InvalidArgumentError("there are no segments, but an id is not negative")
        ctx.check((ids < 0).all(), lambda: stray)
        return sums
    check_range(ctx, jnp.maximum(ids, 0), 0, count, "segment id")
    return sums.at[ids].add(data, mode="drop", wrap_negative_indices=False)


define(
    "unsorted_segment_sum",
    _segment_sum,
    dtype=numeric,
    shape=_segment_shape,
    widens=True,
    static=(2,),
    differentiable=(0,),
)


def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """Row `i` is the sum of the slices of `data` whose id is `i`. Negative ids are left out."""
    inputs = integers(segment_ids, data, num_segments), integers(num_segments, data, segment_ids)
    return apply("unsorted_segment_sum", data, *inputs, name=name)


def _scatter_nd_shape(indices: Spec, updates: Spec, sizes: Spec) -> Dims:
    dims = requested_shape(sizes)
    if indices.dims == ():
        raise errors.ValueError("the indices need an axis of coordinates")
    if dims is not None and indices.dims is not None and (depth := indices.dims[-1]) is not None:
        wanted = (*indices.dims[:-1], *dims[depth:])
        if depth > len(dims) or not shapes.compatible(wanted, updates.dims):
            raise errors.ValueError(
                f"indices of shape {show(indices.dims)} cannot send "
                f"updates of shape {show(updates.dims)} into shape {show(dims)}"
            )
    return dims


def _scatter_nd(ctx: Lowering, indices: Value, updates: Value, sizes: Value) -> Value:
    blank, indices = jnp.zeros(ints(sizes), updates.dtype), as_indices(indices)
    coordinates = [indices[..., axis] for axis in range(indices.shape[-1])]
    for size, along_axis in zip(blank.shape, coordinates):
        check_range(ctx, along_axis, 0, size)
    if blank.size == 0:
        return blank
    # The extra axis gives every update an index, even if there are no coordinates.
    cells = blank[None].at[(np.zeros(indices.shape[:-1], np.int32), *coordinates)]
    return (cells.max(updates) if updates.dtype == bool else cells.add(updates))[0]


define(
    "scatter_nd",
    _scatter_nd,
    dtype=lambda _, updates, __: (
        updates.dtype if updates.dtype == Types.boolean else numeric(updates)
    ),
    shape=_scatter_nd_shape,
    static=(2,),
    differentiable=(1,),
)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added where `gather_nd` would read with `indices`."""
    values = tensor_beside(updates, indices, shape)
    places = integers(indices, values)
    sizes = cast(integers(shape, values), value_dtype(places))
    return apply("scatter_nd", places, values, sizes, name=name)


def _scatter_shape(ref: Spec, indices: Spec, updates: Spec) -> Dims:
    if ref.dims == ():
        raise errors.ValueError("a scalar variable has no rows to scatter into")
    if ref.dims is not None and indices.dims is not None and updates.dims != ():
        wanted = (*indices.dims, *ref.dims[1:])
        if not shapes.compatible(wanted, updates.dims):
            raise errors.ValueError(
                f"the updates must be a scalar or of shape {show(wanted)}, not {show(updates.dims)}"
            )
    return ref.dims


def _scatter(
    op: str, combine: Callable[[Value, Rows], Value], dtype: Callable[..., Any] = first_dtype
) -> None:
    """Define an op from `combine`, which gives the new row for each index."""

    def lower(ctx: Lowering, table: Value, indices: Value, updates: Value) -> tuple[Value]:
        check_range(ctx, indices, 0, table.shape[0])
        values = jnp.broadcast_to(updates, (*indices.shape, *table.shape[1:]))
        flat = jnp.ravel(indices).astype(np.int32)
        rows = Rows(flat, values.reshape(flat.size, *table.shape[1:]), table.shape)
        return (ctx.set_rows(table, flat, combine(table, rows)),)

    define(op, lower, kind=Kind.STATEFUL, dtype=dtype, shape=_scatter_shape, writes=1)


def _added(table: Value, rows: Rows) -> Value:
    return jnp.take(table, rows.indices, 0, mode="clip") + rows.totals()


_scatter("scatter_update", lambda table, rows: rows.values)
_scatter("scatter_add", _added, dtype=numeric)


def _apply_scatter(op: str, ref: Variable, indices: Any, updates: Any, name: str | None) -> Tensor:
    variable, values = operands(as_variable(ref), updates)
    return apply(op, variable, integers(indices, variable), values, name=name)


def scatter_update(
    ref: Variable, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """An op that sets rows of a variable, and yields it. Of updates to one row, any one wins."""
    return _apply_scatter("scatter_update", ref, indices, updates, name)


def scatter_add(
    ref: Variable, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
) -> Tensor:
    """An op that adds to rows of a variable, and yields it. Updates to one row add up."""
    return _apply_scatter("scatter_add", ref, indices, updates, name)
