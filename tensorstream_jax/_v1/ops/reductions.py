"""Functions along axes: totals, extremes and their positions."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._ops.math import ranking, reductions, statistics
from tensorstream_jax._v1.core.calls import Function, either, op
from tensorstream_jax._v1.core.dtypes import int64

__all__ = [
    "arg_max", "arg_min", "argmax", "argmin", "cumprod", "cumsum", "reduce_all", "reduce_any",
    "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum",
]  # fmt: skip


def _reduction(default_name: str, function: Callable[..., Any]) -> Function:
    def public(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: Any = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Any:
        axis = either("axis", axis, "reduction_indices", reduction_indices)
        return function(input_tensor, axis, either("keepdims", keepdims, "keep_dims", keep_dims))

    public.__name__ = public.__qualname__ = function.__name__
    return op(default_name)(public)


reduce_all = _reduction("All", reductions.reduce_all)
reduce_any = _reduction("Any", reductions.reduce_any)
reduce_logsumexp = _reduction("ReduceLogSumExp", statistics.reduce_logsumexp)
reduce_max = _reduction("Max", reductions.reduce_max)
reduce_mean = _reduction("Mean", reductions.reduce_mean)
reduce_min = _reduction("Min", reductions.reduce_min)
reduce_prod = _reduction("Prod", reductions.reduce_prod)
reduce_sum = _reduction("Sum", reductions.reduce_sum)


@op("ArgMax")
def argmax(
    input: Any, axis: Any = None, name: Any = None, dimension: Any = None, output_type: Any = int64
) -> Any:
    axis = either("axis", axis, "dimension", dimension)
    return ranking.argmax(input, axis, output_type=output_type)


@op("ArgMin")
def argmin(
    input: Any, axis: Any = None, name: Any = None, dimension: Any = None, output_type: Any = int64
) -> Any:
    axis = either("axis", axis, "dimension", dimension)
    return ranking.argmin(input, axis, output_type=output_type)


def arg_max(input: Any, dimension: Any, output_type: Any = int64, name: Any = None) -> Any:
    return argmax(input, dimension, name, output_type=output_type)


def arg_min(input: Any, dimension: Any, output_type: Any = int64, name: Any = None) -> Any:
    return argmin(input, dimension, name, output_type=output_type)


@op("Cumsum")
def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None
) -> Any:
    return reductions.cumsum(x, axis, exclusive, reverse)


@op("Cumprod")
def cumprod(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None
) -> Any:
    return reductions.cumprod(x, axis, exclusive, reverse)
