"""Scaling tensors by their length."""

from __future__ import annotations

from typing import Any

from tensorstream_jax._dtypes import Types
from tensorstream_jax._graph.build import composite, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.binary import div, maximum, mul
from tensorstream_jax._ops.gathering import where
from tensorstream_jax._ops.reductions import reduce_sum
from tensorstream_jax._ops.unary import rsqrt, sqrt, square


def l2_normalize(
    x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None
) -> Tensor:
    """`x / sqrt(max(sum(x ** 2), epsilon))`, summing over `axis`, by default all axes."""
    with composite(name or "l2_normalize", x, axis):
        (x,) = operands(x, default=Types.float32)
        scale = rsqrt(maximum(reduce_sum(square(x), axis, keepdims=True), epsilon))
    return mul(x, scale, name=name or "l2_normalize")


def clip_by_norm(tensor: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """`tensor`, scaled down where its Euclidean length over `axes` exceeds `clip_norm`."""
    with composite(name or "clip_by_norm", tensor, clip_norm, axes):
        x, limit = operands(tensor, clip_norm, default=Types.float32)
        squares = reduce_sum(square(x), axes, keepdims=True)
        # The root's slope at 0 is infinite, so it is kept away from there.
        length = where(squares > 0, sqrt(where(squares > 0, squares, 1)), squares)
        scaled, divisor = x * limit, maximum(length, limit)
    return div(scaled, divisor, name=name or "clip_by_norm")
