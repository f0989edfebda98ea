"""Functions along axes: totals, extremes and their positions."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._core.dims import normalize_axis
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.tensor import spec_of
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.math import reductions, statistics
from tensorstream_jax._ops.math.unary import sqrt
from tensorstream_jax._v1.core.calls import Function, as_type_error, either, op
from tensorstream_jax._v1.core.dtypes import int64
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "argmax", "argmin", "cumprod", "cumsum", "reduce_all", "reduce_any", "reduce_logsumexp",
    "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum",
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


def _position(op_type: str) -> Function:
    def public(
        input: Any,
        axis: Any = None,
        name: Any = None,
        dimension: Any = None,
        output_type: Any = int64,
    ) -> Any:
        x, axis = convert_to_tensor(input), either("axis", axis, "dimension", dimension, 0)
        if isinstance(axis, int) and x.rank is not None:
            normalize_axis(axis, x.rank)  # The engine's own error is not a `ValueError`.
        return like_op_type(op_type)(x, axis, output_type=output_type)

    public.__name__ = public.__qualname__ = op_type.lower()
    return op(op_type)(public)


argmax, argmin = _position("ArgMax"), _position("ArgMin")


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


@op("reduce_variance", result="Mean_1")
def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None
) -> Any:
    x = convert_to_tensor(input_tensor)
    with as_type_error():
        floating(spec_of(x))
    return statistics.moments(x, axis, keepdims=keepdims)[1]


@op("reduce_std", result="Sqrt")
def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None
) -> Any:
    return sqrt(reduce_variance(input_tensor, axis, keepdims))
