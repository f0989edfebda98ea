"""Summarising each window of an image by one number."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import quotient
from tensorstream_jax._ops.common.rules import floating, is_integer, numeric
from tensorstream_jax._ops.nn.convolution import per_axis, spatial, window_count, with_channels_last
from tensorstream_jax._ops.nn.kernels import depthwise, passes, windows
from tensorstream_jax._ops.nn.kernels.layer import Layer


class Pooling(Protocol):
    def __call__(
        self,
        value: Any,
        ksize: Any,
        strides: Any,
        padding: str,
        data_format: str = "NHWC",
        name: str | None = None,
    ) -> Tensor: ...


def _shape(images: Spec, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Dims:
    batch, *area, channels = shapes.require_rank(images.dims, 4, "the images")
    axes = zip(area, spatial(ksize, "ksize"), spatial(strides, "strides"))
    return batch, *(window_count(*axis, padding) for axis in axes), channels


def _pooling(
    op: str, doc: str, lower: Callable[..., Value], dtype: Callable[..., Types]
) -> Pooling:
    define(op, lower, dtype=dtype, shape=_shape, narrows=True)

    def public(
        value: Any,
        ksize: Any,
        strides: Any,
        padding: str,
        data_format: str = "NHWC",
        name: str | None = None,
    ) -> Tensor:
        window = per_axis(ksize, "ksize", data_format)
        steps = per_axis(strides, "strides", data_format)

        def pool(images: Tensor, name: str | None) -> Tensor:
            return apply(op, images, ksize=window, strides=steps, padding=padding, name=name)

        (images,) = operands(value, default=Types.float32)
        return with_channels_last(pool, images, data_format, name)

    public.__name__ = public.__qualname__ = op
    public.__doc__ = (
        f"{doc} of each window of `ksize`, not counting padding.\n\n"
        "`ksize` and `strides` are one number, `[height, width]`, or one for each of the four axes."
    )
    return public


def _layer(images: Value, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Layer:
    """The depthwise convolution with the same windows."""
    filter = (*spatial(ksize, "ksize"), 1, images.shape[3])
    return Layer.padded(images.shape, filter, spatial(strides, "strides"), padding)


def _max_pool(
    ctx: Lowering, images: Value, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Value:
    layer = _layer(images, ksize, strides, padding)
    if ctx.tuned_for_cpu and windows.suits(layer):
        return windows.largest(layer, images)
    largest = lax.reduce_window(images, windows.lowest(images), lax.max, ksize, strides, padding)
    if is_integer(images):
        return largest
    # A large window becomes a reduction, whose kernels skip NaN.
    spoiled = lax.reduce_window(jnp.isnan(images), False, lax.bitwise_or, ksize, strides, padding)
    return largest + jnp.where(spoiled, np.nan, -0.0)


def _avg_pool(
    ctx: Lowering, images: Value, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Value:
    dtype = jnp.promote_types(images.dtype, np.float32)

    def totals(x: Value) -> Value:
        layer = _layer(x, ksize, strides, padding)
        # XLA makes a single window a reduction, which is faster still.
        if ctx.tuned_for_cpu and depthwise.suits(layer) and layer.output[1:3] != (1, 1):
            return passes.forward(layer, x, jnp.ones(layer.filter, dtype))
        return lax.reduce_window(x, np.zeros((), dtype), lax.add, ksize, strides, padding)

    counts = totals(jnp.ones((1, *images.shape[1:3], 1), dtype))
    return quotient(totals(images.astype(dtype)), counts)


max_pool = _pooling("max_pool", "The largest element", _max_pool, dtype=numeric)
avg_pool = _pooling("avg_pool", "The mean", _avg_pool, dtype=floating)
