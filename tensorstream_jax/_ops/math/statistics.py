"""Summaries of a tensor that take several reductions, and normalising by them."""

from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import cast, widened
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.control.plumbing import identity, stop_gradient
from tensorstream_jax._ops.math.binary import add, mul, squared_difference
from tensorstream_jax._ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from tensorstream_jax._ops.math.unary import exp, is_finite, log, rsqrt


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
