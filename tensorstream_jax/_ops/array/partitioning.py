"""Ops whose result sizes depend on values.

The host works out which rows go where, and the device moves them, so gradients flow as usual.
"""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.registry import HostLowering, Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, builder_for, integers, operands, outputs_of
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed, whole
from tensorstream_jax._ops.common.rules import check_range, comparable, integer, numeric, zeros


def _row_dims(data: Spec, labels: Spec) -> Dims:
    """The shape of the part of `data` that one element of `labels` stands for."""
    if data.dims is None or labels.dims is None:
        return None
    if not shapes.compatible(data.dims[: len(labels.dims)], labels.dims):
        raise errors.ValueError(f"shape {show(data.dims)} does not start with {show(labels.dims)}")
    return data.dims[len(labels.dims) :]


def _as_rows(data: Value, labels: Value) -> Value:
    return data.reshape(labels.size, *data.shape[labels.ndim :])


def _partition_shapes(data: Spec, partitions: Spec, num_partitions: int) -> list[Dims]:
    if num_partitions < 1:
        raise errors.ValueError(f"num_partitions must be positive, not {num_partitions}")
    row = _row_dims(data, partitions)
    return [None if row is None else (None, *row)] * num_partitions


def _partition(ctx: Lowering, data: Value, partitions: Value, num_partitions: int) -> Value:
    def members(labels: Value) -> tuple[Value, ...]:
        host: Any = HostLowering(labels.dtype)
        check_range(host, labels.astype(np.int64), 0, num_partitions, "partition")
        return tuple(np.flatnonzero(labels == k).astype(np.int32) for k in range(num_partitions))

    rows = ctx.xp.asarray(_as_rows(data, partitions))
    return tuple(rows[positions] for positions in ctx.on_host(members, partitions))


define(
    "dynamic_partition",
    _partition,
    shape=_partition_shapes,
    differentiable=(0,),
    multiple=True,
    folds=True,
)


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The rows of `data` in `num_partitions` tensors; `partitions` gives each row's number."""
    inputs, count = (data, integers(partitions, data)), whole(num_partitions, "num_partitions")
    return outputs_of(apply("dynamic_partition", *inputs, num_partitions=count, name=name), count)


def _stitch_shape(*inputs: Spec, n: int) -> Dims:
    rows = (_row_dims(data, indices) for indices, data in zip(inputs[:n], inputs[n:]))
    row = functools.reduce(shapes.merge, rows)
    known = [indices.ints() for indices in inputs[:n]]
    length = None if None in known else 1 + max((i for k in known for i in k or ()), default=-1)
    return None if row is None else (length and max(length, 0), *row)


def _origins(*indices: Value) -> Value:
    """For each row of the result, which of all the given rows it is; one past them for none."""
    flat = np.concatenate([item.ravel() for item in indices]).astype(np.int64)
    if (flat < 0).any():
        raise errors.InvalidArgumentError(f"index {flat.min()} is negative")
    origins = np.full(flat.max(initial=-1) + 1, -1, np.int32)
    np.maximum.at(origins, flat, np.arange(flat.size, dtype=np.int32))  # Later writes win.
    return np.where(origins < 0, np.int32(flat.size), origins)


def _stitch(ctx: Lowering, *inputs: Value, n: int) -> Value:
    rows = [_as_rows(data, indices) for indices, data in zip(inputs[:n], inputs[n:])]
    blank = zeros(ctx, (1, *rows[0].shape[1:]))
    return ctx.xp.concatenate([*rows, blank])[ctx.on_host(_origins, *inputs[:n])]


define(
    "flow_dynamic_stitch",
    _stitch,
    dtype=lambda *inputs, n: inputs[n].dtype,
    shape=_stitch_shape,
    folds=True,
    aliases=("dynamic_stitch",),
)


def dynamic_stitch(indices: Iterable[Any], data: Iterable[Any], name: str | None = None) -> Tensor:
    """The tensor with `result[indices[m][i]] = data[m][i]`. Later writes win; gaps are zero."""
    indices, data = listed(indices, "indices"), listed(data, "data")
    with entered(builder_for(data, indices)):
        parts = operands(*data, promoting=True)
    places = [integers(item, *parts) for item in indices]
    if len(places) != len(parts):
        raise errors.ValueError(f"got {len(places)} index tensors for {len(parts)} data tensors")
    return apply("flow_dynamic_stitch", *places, *parts, n=len(parts), name=name)


def _setdiff_shapes(x: Spec, y: Spec, **_: Any) -> list[Dims]:
    for spec in (x, y):
        shapes.require_rank(spec.dims, 1, "each list")
    return [(None,), (None,)]


def _setdiff(ctx: Lowering, x: Value, y: Value, index_dtype: Types = Types.int32) -> Value:
    def absent(a: Value, b: Value) -> Value:
        return np.flatnonzero(~np.isin(a, b)).astype(np.int32)

    positions = ctx.on_host(absent, comparable(ctx, x), comparable(ctx, y))
    return ctx.xp.asarray(x)[positions], positions.astype(index_dtype.as_numpy_dtype)


define(
    "setdiff1d",
    _setdiff,
    dtype=lambda x, y, index_dtype=Types.int32: [x.dtype, numeric(Spec(index_dtype))],
    shape=_setdiff_shapes,
    differentiable=(0,),
    multiple=True,
    folds=True,
)


def setdiff1d(
    x: Any, y: Any, index_dtype: DTypeLike = "int32", name: str | None = None
) -> list[Tensor]:
    """`[values, positions]` of the elements of the vector `x` that are not in `y`."""
    parts = apply("setdiff1d", *operands(x, y), index_dtype=as_dtype(index_dtype), name=name)
    return outputs_of(parts, 2)


def _unique(ctx: Lowering, x: Value, out_idx: Types = Types.int32) -> tuple[Value, Value]:
    _, firsts, groups = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    return x[np.sort(firsts)], firsts.argsort().argsort()[groups].astype(out_idx.as_numpy_dtype)


define(
    "unique",
    _unique,
    kind=Kind.HOST,
    dtype=lambda x, out_idx=Types.int32: [x.dtype, out_idx],
    shape=lambda x, **_: [(None,), shapes.require_rank(x.dims, 1, "the list")],
    multiple=True,
)


def unique(x: Any, out_idx: DTypeLike = "int32", name: str | None = None) -> list[Tensor]:
    """A vector's distinct elements in the order of their first use, and each element's place."""
    return outputs_of(apply("unique", x, out_idx=integer(Spec(as_dtype(out_idx))), name=name), 2)
