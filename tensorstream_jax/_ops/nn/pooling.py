"""Summarising each window of an image by one number."""

import functools
import math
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

# On a CPU, XLA's own gradient of a windowed maximum takes several times as long as comparing one
# strided slice per element of the window. Larger windows would make too much code that way.
_MAX_SLICES = 16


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
    define(op, lower, dtype=dtype, shape=_shape)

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


def _max_pool(
    ctx: Lowering, images: Value, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Value:
    lowest = np.array(np.iinfo(images.dtype).min if is_integer(images) else -np.inf, images.dtype)
    if not ctx.tuned_for_cpu or math.prod(ksize) > _MAX_SLICES or 0 in images.shape:
        largest = lax.reduce_window(images, lowest, lax.max, ksize, strides, padding)
        if is_integer(images):
            return largest
        # A large window becomes a reduction, whose kernels skip NaN.
        spoiled = lax.reduce_window(
            jnp.isnan(images), False, lax.bitwise_or, ksize, strides, padding
        )
        return largest + jnp.where(spoiled, np.nan, -0.0)
    margins = lax.padtype_to_pads(images.shape, ksize, strides, padding)
    padded = lax.pad(images, lowest, [(*pair, 0) for pair in margins])
    reach = np.subtract(padded.shape, ksize) + 1
    corners = np.ndindex(*ksize)
    slices = (lax.slice(padded, corner, reach + corner, strides) for corner in corners)
    # Selecting sends the gradient of a tie to the first element, as TensorFlow does.
    return functools.reduce(lambda a, b: jnp.where((a >= b) | (a != a), a, b), slices)


def _avg_pool(
    ctx: Lowering, images: Value, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Value:
    dtype = jnp.promote_types(images.dtype, np.float32)

    def totals(x: Value) -> Value:
        return lax.reduce_window(x, np.zeros((), dtype), lax.add, ksize, strides, padding)

    counts = totals(jnp.ones((1, *images.shape[1:3], 1), dtype))
    return quotient(totals(images.astype(dtype)), counts)


max_pool = _pooling("max_pool", "The largest element", _max_pool, dtype=numeric)
avg_pool = _pooling("avg_pool", "The mean", _avg_pool, dtype=floating)
