"""Reducing and accumulating along axes."""

import math
from collections.abc import Callable
from typing import Any, Protocol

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
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import along_axis, boolean, ints, is_integer, numeric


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
    """Define an op from `function(xp, x, axes, keepdims)`, and return its public function."""

    def lower(ctx: Lowering, x: Value, axes: Value = None, keepdims: bool = False) -> Value:
        return function(ctx.xp, x, _axes(None if axes is None else ints(axes), x.ndim), keepdims)

    define(op, lower, dtype=dtype, shape=_reduced, static=(1,), folds=True)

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


def _sum(xp: Any, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    return xp.sum(x, axes, _accumulator(x), keepdims=keepdims)


def _prod(xp: Any, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    return xp.prod(x, axes, _accumulator(x), keepdims=keepdims)


def _mean(xp: Any, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    count = math.prod(x.shape[axis] for axis in axes)
    if not is_integer(x):
        return _sum(xp, x, axes, keepdims) / count
    # The total may overflow where the mean does not, so each element is divided first.
    x, count = x.astype(_accumulator(x)), count or 1
    rests = xp.fmod(x, count)
    carry, rest = xp.divmod(_sum(xp, rests, axes, keepdims), count)
    floored = _sum(xp, (x - rests) // count, axes, keepdims) + carry
    return floored + ((floored < 0) & (rest > 0))


def _extreme(function: str, sign: int) -> Callable[..., Value]:
    """The extreme of no elements is the dtype's opposite one."""

    def reduce(xp: Any, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
        empty = {}
        if any(x.shape[axis] == 0 for axis in axes):
            ends = np.iinfo(x.dtype) if is_integer(x) else None
            empty["initial"] = -sign * math.inf if ends is None else (ends.max, ends.min)[sign > 0]
        return getattr(xp, function)(x, axes, keepdims=keepdims, **empty)

    return reduce


def _logical(function: str) -> Callable[..., Value]:
    return lambda xp, x, axes, keepdims: getattr(xp, function)(x, axes, keepdims=keepdims)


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
        rows = jnp.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            rows = jnp.concatenate([jnp.full_like(rows[:1], neutral), rows[:-1]])
        return jnp.moveaxis(function(rows, 0, x.dtype)[:: -1 if reverse else 1], 0, axis)

    define(op, lower, dtype=numeric, shape=along_axis(0))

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


cumprod = accumulation("cumprod", "The running product", jnp.cumprod, 1)
cumsum = accumulation("cumsum", "The running sum", jnp.cumsum, 0)
