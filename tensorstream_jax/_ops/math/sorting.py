"""Putting the elements along an axis in order."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import HALF, Types
from tensorstream_jax._core.registry import Lowering, Value, define
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import along_axis, numeric


def _stably(ctx: Lowering, function: str, x: Value, axis: int, descending: bool) -> Value:
    """NumPy's `sort` or `argsort`. Reversing before and after keeps ties in their order."""
    keys = x.astype("float32") if x.dtype.name in HALF else x  # NumPy misplaces a bfloat16 NaN.
    arrange = getattr(ctx.xp, function)
    if not descending:
        return arrange(keys, axis, stable=True)
    return ctx.xp.flip(arrange(ctx.xp.flip(keys, axis), axis, stable=True), axis)


def _sort(ctx: Lowering, x: Value, axis: int = -1, descending: bool = False) -> Value:
    return _stably(ctx, "sort", x, axis, descending)


def _argsort(ctx: Lowering, x: Value, axis: int = -1, descending: bool = False) -> Value:
    positions = _stably(ctx, "argsort", x, axis, descending)
    return x.shape[axis] - 1 - positions if descending else positions


define("sort", _sort, dtype=numeric, shape=along_axis(-1), folds=True)
define(
    "argsort",
    _argsort,
    dtype=lambda x, **_: numeric(x) and Types.int32,
    shape=along_axis(-1),
    differentiable=(),
    folds=True,
)


def _in_order(op: str, values: Any, axis: Any, direction: str, name: str | None) -> Tensor:
    if not isinstance(direction, str) or direction not in ("ASCENDING", "DESCENDING"):
        raise errors.ValueError(f"direction is 'ASCENDING' or 'DESCENDING', not {direction!r}")
    descending = direction == "DESCENDING"
    return apply(op, values, axis=whole(axis, "axis"), descending=descending, name=name)


def sort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """`values` in `"ASCENDING"` or `"DESCENDING"` order along `axis`. NaN counts as the largest."""
    return _in_order("sort", values, axis, direction, name)


def argsort(
    values: Any,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The int32 positions from which `sort` takes its elements. Ties always keep their order."""
    return _in_order("argsort", values, axis, direction, name)
