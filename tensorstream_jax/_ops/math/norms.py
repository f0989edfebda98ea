"""The lengths of tensors, and limiting them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax.numpy as jnp

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import HALF, Types
from tensorstream_jax._core.registry import Spec, define
from tensorstream_jax._graph.build import apply, composite, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._ops.array.casting import cast, widened
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import add_n, equal, maximum, minimum, mul, pow
from tensorstream_jax._ops.math.reductions import reduce_max, reduce_sum
from tensorstream_jax._ops.math.unary import rsqrt, sqrt, square


def _rounded_to(dtype: Types, last_op: Callable[..., Tensor], *inputs: Any, name: str) -> Tensor:
    """The last op of a formula that may have been widened from `dtype`."""
    if dtype not in HALF:
        return last_op(*inputs, name=name)
    with composite(name, *inputs):
        wide = last_op(*inputs)
    return cast(wide, dtype, name=name)


def _off_zero(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A root of `x`, with a slope of 0 at 0 instead of an infinite one."""
    zero = equal(x, 0)
    return where(zero, 0, function(where(zero, 1, x)))


def l2_normalize(
    x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None
) -> Tensor:
    """`x / sqrt(max(sum(x ** 2), epsilon))`, summing over `axis`, by default all axes."""
    with composite(name or "l2_normalize", x, axis):
        (x,) = operands(x, default=Types.float32)
        dtype, wide = floating(spec_of(x)), widened(x)
        scale = rsqrt(maximum(reduce_sum(square(wide), axis, keepdims=True), widened(epsilon)))
    return _rounded_to(dtype, mul, wide, scale, name=name or "l2_normalize")


def clip_by_norm(tensor: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """`tensor`, scaled down where its Euclidean length over `axes` exceeds `clip_norm`."""
    with composite(name or "clip_by_norm", tensor, clip_norm, axes):
        x, limit = operands(tensor, clip_norm, default=Types.float32)
        wide = widened(x)
        scale = _shrinking(_vector_norm(wide, 2, axes), widened(limit))
    return _rounded_to(value_dtype(x), mul, wide, scale, name=name or "clip_by_norm")


def _shrinking(length: Tensor, limit: Tensor) -> Tensor:
    """`min(limit / length, 1)`, without dividing by a length of 0 or dividing an infinite limit."""
    fits = where(equal(length, 0), length <= limit, length < limit)
    return where(fits, 1, limit) / where(fits, 1, length)


def clip_by_value(
    t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None
) -> Tensor:
    """`t` with each element moved into `[clip_value_min, clip_value_max]`."""
    with composite(name or "clip_by_value", t, clip_value_min, clip_value_max):
        x, low, high = operands(t, clip_value_min, clip_value_max)
        capped = minimum(x, high)
    return maximum(capped, low, name=name or "clip_by_value")


def _items(t_list: Iterable[Any]) -> list[Any]:
    if isinstance(t_list, Tensor) or not isinstance(t_list, Iterable):
        raise errors.TypeError(f"t_list must be a list of tensors, not {t_list!r}")
    return list(t_list)


def _present(items: list[Any]) -> list[Tensor]:
    return operands(*[item for item in items if item is not None], default=Types.float32)


def _joint_length(tensors: list[Tensor]) -> Tensor:
    return _off_zero(sqrt, add_n([reduce_sum(square(widened(x))) for x in tensors]))


def global_norm(t_list: Iterable[Any], name: str | None = None) -> Tensor:
    """The Euclidean length of all the tensors' elements together. `None` is left out."""
    items = _items(t_list)
    with composite(name or "global_norm", items):
        present = _present(items)
        length = cast(_joint_length(present), value_dtype(present[0]))
    return identity(length, name or "global_norm")


def clip_by_global_norm(
    t_list: Iterable[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Tensor | None], Tensor]:
    """The tensors, scaled down together to a joint length of `clip_norm`, and their length before.

    `None` stays `None`. `use_norm` gives the length, if it is known already. If the length is
    not finite, every element becomes NaN.
    """
    items = _items(t_list)
    with composite(name or "clip_by_global_norm", items):
        present = _present(items)
        if use_norm is None:
            wide = _joint_length(present)
        else:
            wide = widened(operands(present[0], use_norm)[1])
        _, limit = operands(wide, widened(clip_norm))
        scale = _shrinking(wide, limit) + (wide - wide)
        clipped = iter([cast(widened(x) * scale, value_dtype(x)) for x in present])
        length = cast(wide, value_dtype(present[0]))
    return [None if item is None else next(clipped) for item in items], length


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """`sum(t ** 2) / 2`."""
    with composite(name or "L2Loss", t):
        (x,) = operands(t, default=Types.float32)
        squares = reduce_sum(square(widened(x)))
    return _rounded_to(value_dtype(x), mul, squares, 0.5, name=name or "L2Loss")


def _spectral_shape(x: Spec, axes: Sequence[int]) -> Dims:
    dims = x.dims
    for axis in axes:
        dims = None if dims is None else shapes.replace(dims, axis, 1)
    return dims


define(
    "spectral_norm",
    lambda ctx, x, axes: jnp.linalg.norm(x, 2, axes, keepdims=True),
    dtype=floating,
    shape=_spectral_shape,
    widens=True,
)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The norm of vectors along one `axis`, of matrices along two, or of all elements as a vector.

    `ord` is `"euclidean"`, 1, 2 or `inf`; for vectors also any positive number, and for matrices
    also `"fro"`.
    """
    of_matrices = isinstance(axis, list | tuple) and len(axis) > 1
    if of_matrices and (len(axis) > 2 or axis[0] == axis[1]):
        raise errors.ValueError(f"a norm takes one axis or two different ones, not {axis!r}")
    with composite(name or "norm", tensor):
        (x,) = operands(tensor, default=Types.float32)
        dtype = floating(spec_of(x))
        kept = cast((_matrix_norm if of_matrices else _vector_norm)(widened(x), ord, axis), dtype)
    return reduce_sum(kept, axis, bool(keepdims), name=name or "norm")


def _vector_norm(x: Tensor, order: Any, axis: Any) -> Tensor:
    if order in ("euclidean", 2):
        return _off_zero(sqrt, reduce_sum(square(x), axis, keepdims=True))
    if isinstance(order, str) or not order > 0:
        raise errors.ValueError(f"a vector's ord is 'euclidean' or positive, not {order!r}")
    if order == math.inf:
        return reduce_max(abs(x), axis, keepdims=True)
    powers = _off_zero(lambda size: pow(size, order), abs(x))
    return _off_zero(lambda total: pow(total, 1 / order), reduce_sum(powers, axis, keepdims=True))


def _matrix_norm(x: Tensor, order: Any, axes: Sequence[int]) -> Tensor:
    if order in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes)
    if order == 2:
        return apply("spectral_norm", x, axes=axes)
    if order not in (1, math.inf):
        raise errors.ValueError(f"a matrix's ord is 'euclidean', 'fro', 1, 2 or inf, not {order!r}")
    summed, compared = axes if order == 1 else axes[::-1]
    return reduce_max(reduce_sum(abs(x), summed, keepdims=True), compared, keepdims=True)
