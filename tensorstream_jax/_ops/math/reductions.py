"""Reducing and accumulating along axes."""

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, normalize_axis
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, integers, tensor_beside
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import quotient, unmerged
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import along_axis, boolean, ints, is_integer, numeric
from tensorstream_jax._ops.math.products import in_order_if_spoiled, products_in_order


class Reduction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


def _axes(requested: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    """A scalar has nothing to reduce, whatever is asked."""
    if requested is None or rank == 0:
        return tuple(range(rank))
    return tuple(sorted({normalize_axis(axis, rank) for axis in requested}))


def _reduced(x: Spec, axes: Spec | None = None, keepdims: bool = False) -> Dims:
    if x.dims is None:
        return () if axes is None and not keepdims else None
    if axes is not None and axes.ints() is None and x.dims:
        return shapes.unknown(len(x.dims)) if keepdims else None
    gone = _axes(axes.ints() if axes else None, len(x.dims))
    sizes = enumerate(x.dims)
    return tuple(
        1 if axis in gone else size for axis, size in sizes if keepdims or axis not in gone
    )


def reduction(
    op: str, doc: str, function: Callable[..., Value], dtype: Callable[..., Types] = numeric
) -> Reduction:
    """Define an op from `function(ctx, x, axes, keepdims)`, and return its public function."""

    def lower(ctx: Lowering, x: Value, axes: Value = None, keepdims: bool = False) -> Value:
        return function(ctx, x, _axes(None if axes is None else ints(axes), x.ndim), keepdims)

    define(
        op,
        lower,
        dtype=dtype,
        shape=_reduced,
        static=(1,),
        folds=True,
        approximates=dtype is numeric,
        widens=True,
    )

    def public(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        x = tensor_beside(input_tensor, axis)
        axes = [] if axis is None else [integers(axis, x)]
        return apply(op, x, *axes, keepdims=bool(keepdims), name=name)

    public.__name__ = public.__qualname__ = f"reduce_{op.removeprefix('reduce_')}"
    public.__doc__ = f"{doc} over `axis`: an axis, a list of them, or `None` for all."
    return public


def _accumulator(x: Value) -> Any:
    """The dtype to total `x` in: its own, but at least 32 bits wide."""
    if x.dtype.itemsize >= 4:
        return x.dtype
    return "int32" if is_integer(x) else "float32"


def _sum(ctx: Lowering, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    return ctx.xp.sum(x, axes, _accumulator(x), keepdims=keepdims)


def _prod(ctx: Lowering, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    def at_once(x: Value) -> Value:
        return ctx.xp.prod(x, axes, _accumulator(x), keepdims=keepdims)

    if ctx.xp is np or is_integer(x) or 0 in x.shape:
        return at_once(x)
    shape = jax.eval_shape(at_once, x).shape

    def in_order(x: Value) -> Value:
        rows = jnp.moveaxis(x, axes, range(len(axes))).reshape(-1, *shape)
        return products_in_order(rows)[-1]

    return in_order_if_spoiled(at_once, in_order, x)


def _mean(ctx: Lowering, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    count = math.prod(x.shape[axis] for axis in axes)
    if not is_integer(x):
        return quotient(_sum(ctx, x, axes, keepdims), count, ctx.xp)
    # The total may overflow where the mean does not, so each element is divided first.
    x, count = x.astype(_accumulator(x)), count or 1
    rests = ctx.xp.fmod(x, count)
    carry, rest = ctx.xp.divmod(_sum(ctx, rests, axes, keepdims), count)
    floored = _sum(ctx, (x - rests) // count, axes, keepdims) + carry
    return floored + ((floored < 0) & (rest > 0))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _float_extreme(function: str, axes: tuple[int, ...], x: Value) -> Value:
    # XLA's kernels for large arrays skip NaN.
    spoiled = jnp.isnan(x).any(axes, keepdims=True)
    return jnp.where(spoiled, np.nan, getattr(jnp, function)(x, axes, keepdims=True))


@_float_extreme.defjvp
def _float_extreme_jvp(
    function: str, axes: tuple[int, ...], primals: Any, tangents: Any
) -> tuple[Value, Value]:
    """Ties share the slope. Nothing equals a NaN, whose slope is thus NaN."""
    extreme = _float_extreme(function, axes, *primals)
    ties = unmerged((primals[0] == extreme).astype(extreme.dtype))
    return extreme, (tangents[0] * ties).sum(axes, keepdims=True) / ties.sum(axes, keepdims=True)


def _extreme(function: str, sign: int) -> Callable[..., Value]:
    """The extreme of no elements is the dtype's opposite one."""

    def reduce(ctx: Lowering, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
        empty = {}
        if any(x.shape[axis] == 0 for axis in axes):
            ends = np.iinfo(x.dtype) if is_integer(x) else None
            empty["initial"] = -sign * math.inf if ends is None else (ends.max, ends.min)[sign > 0]
        if empty or ctx.xp is np or is_integer(x):
            return getattr(ctx.xp, function)(x, axes, keepdims=keepdims, **empty)
        extreme = _float_extreme(function, axes, x)
        return extreme if keepdims else extreme.squeeze(axes)

    return reduce


def _logical(function: str) -> Callable[..., Value]:
    return lambda ctx, x, axes, keepdims: getattr(ctx.xp, function)(x, axes, keepdims=keepdims)


sum = reduce_sum = reduction("sum", "The sum", _sum)
prod = reduce_prod = reduction("prod", "The product", _prod)
reduce_mean = reduction("mean", "The mean, truncated for integers,", _mean)
reduce_max = reduction("reduce_max", "The largest element", _extreme("max", 1))
reduce_min = reduction("reduce_min", "The smallest element", _extreme("min", -1))
reduce_any = reduction("reduce_any", "Whether any is true", _logical("any"), dtype=boolean)
reduce_all = reduction("reduce_all", "Whether all are true", _logical("all"), dtype=boolean)


@hooks.provide
def reduce(
    op: str, input: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The reduction that `op` names: `"sum"`, `"prod"` or `"mean"`."""
    functions = {"sum": reduce_sum, "prod": reduce_prod, "mean": reduce_mean}
    if not isinstance(op, str) or op not in functions:
        raise errors.ValueError(f"cannot reduce with {op!r}; choose from {', '.join(functions)}")
    return functions[op](input, axis, keepdims, name)


class Accumulation(Protocol):
    def __call__(
        self,
        x: Any,
        axis: int = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor: ...


def accumulation(op: str, doc: str, function: Callable[..., Value], neutral: int) -> Accumulation:
    """Define a running reduction along one axis, and return its public function."""

    def lower(
        ctx: Lowering, x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False
    ) -> Value:
        rows = ctx.xp.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            rows = ctx.xp.concatenate([ctx.xp.full_like(rows[:1], neutral), rows[:-1]])
        return ctx.xp.moveaxis(function(ctx, rows)[:: -1 if reverse else 1], 0, axis)

    define(op, lower, dtype=numeric, shape=along_axis(0), approximates=True, widens=True)

    def public(
        x: Any,
        axis: int = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor:
        attrs: dict[str, Any] = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
        return apply(op, x, axis=whole(axis, "axis"), **attrs, name=name)

    public.__name__ = public.__qualname__ = op
    public.__doc__ = f"{doc} along `axis`; `exclusive` leaves out each element itself."
    return public


def _cumprod(ctx: Lowering, rows: Value) -> Value:
    def at_once(rows: Value) -> Value:
        return ctx.xp.cumprod(rows, 0, rows.dtype)

    if ctx.xp is np or is_integer(rows):
        return at_once(rows)
    if ctx.tuned_for_cpu:
        return products_in_order(rows)
    return in_order_if_spoiled(at_once, products_in_order, rows)


cumprod = accumulation("cumprod", "The running product", _cumprod, 1)
cumsum = accumulation(
    "cumsum", "The running sum", lambda ctx, rows: ctx.xp.cumsum(rows, 0, rows.dtype), 0
)
