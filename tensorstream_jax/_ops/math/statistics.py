"""Summaries of a tensor that take several reductions, and normalising by them."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array.casting import cast, widened
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.reshaping import pad
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.control.plumbing import identity, stop_gradient
from tensorstream_jax._ops.math.binary import add, add_n, mul, squared_difference
from tensorstream_jax._ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from tensorstream_jax._ops.math.unary import exp, is_finite, log, rsqrt, square


def reduce_logsumexp(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, without overflow."""
    with composite(name or "ReduceLogSumExp", input_tensor):
        (x,) = operands(input_tensor, default=Types.float32)
        wide = widened(x)
        peak = reduce_max(stop_gradient(wide), axis, keepdims=True)
        peak = where(is_finite(peak), peak, 0)
        kept = cast(log(reduce_sum(exp(wide - peak), axis, keepdims=True)) + peak, value_dtype(x))
    return reduce_sum(kept, axis, keepdims, name=name or "ReduceLogSumExp")


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance over `axes`. `shift` has no effect."""
    keep = bool(keep_dims or keepdims)
    with composite(name or "moments", x):
        (x,) = operands(x, default=Types.float32)
        wide = widened(x)
        mean = reduce_mean(wide, axes, keepdims=True)
        variance = reduce_mean(squared_difference(wide, mean), axes, keep)
        return cast(reduce_sum(mean, axes, keep), x.dtype), cast(variance, x.dtype)


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`.

    `scale` and `offset` may each be `None`.
    """
    with composite(name or "batchnorm", x, mean, variance, offset, scale):
        x, mean, variance = operands(x, mean, variance, default=Types.float32)
        factor = rsqrt(add(widened(variance), widened(variance_epsilon)))
        factor = factor if scale is None else mul(factor, widened(scale))
        scaled = cast((widened(x) - widened(mean)) * factor, value_dtype(x))
    name = name or "batchnorm"
    return identity(scaled, name) if offset is None else add(scaled, offset, name)


def lrn(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Local response normalisation: `x / (bias + alpha * sum(x ** 2)) ** beta`.

    `input` is `[batch, height, width, channels]`, and the sum is over the channels that are at most
    `depth_radius` away.
    """
    if (radius := whole(depth_radius, "depth_radius")) < 0:
        raise errors.ValueError(f"depth_radius cannot be negative, but is {radius}")
    with composite(name or "LRN", input):
        (x,) = operands(input, default=Types.float32)
        dtype, channels = floating(spec_of(x)), require_rank(dims_of(x), 4, "the images")[3]
        radius = min(radius, channels or radius)
        squares = pad(square(widened(x)), [[0, 0], [0, 0], [0, 0], [radius, radius]])
        near = [squares[..., i : i - 2 * radius or None] for i in range(2 * radius + 1)]
        factor = cast((bias + alpha * add_n(near)) ** -beta, dtype)
    return mul(x, factor, name=name or "LRN")
