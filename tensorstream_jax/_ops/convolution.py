"""Two-dimensional convolution."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._dtypes import Types
from tensorstream_jax._graph import dims as shapes
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.dims import Dims, Size, show
from tensorstream_jax._graph.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.conv_kernels import cpu_conv2d, native_conv2d
from tensorstream_jax._ops.rules import floating


def spatial(sizes: Sequence[int], what: str) -> tuple[int, int]:
    """The height and width in `[1, height, width, 1]`."""
    whole = isinstance(sizes, Sequence) and all(isinstance(size, int) for size in sizes)
    if not whole or len(sizes) != 4 or sizes[0] != 1 or sizes[3] != 1 or min(sizes) < 1:
        raise errors.ValueError(f"{what} must be [1, height, width, 1], not {sizes!r}")
    return sizes[1], sizes[2]


def window_count(size: Size, window: Size, stride: int, padding: str) -> Size:
    """How many positions a window takes along one axis."""
    if padding not in ("SAME", "VALID"):
        raise errors.ValueError(f"padding must be 'SAME' or 'VALID', not {padding!r}")
    if size is None or padding == "SAME":
        return size and -(-size // stride)
    if window is not None and window > size:
        raise errors.ValueError(f"a window of {window} does not fit in size {size} without padding")
    return None if window is None else (size - window) // stride + 1


def conv2d_shape(images: Spec, filter: Spec, strides: Sequence[int], padding: str) -> Dims:
    batch, *area, channels = shapes.require_rank(images.dims, 4, "the images")
    *window, expected, features = shapes.require_rank(filter.dims, 4, "the filter")
    if not shapes.compatible((channels,), (expected,)):
        raise errors.ValueError(
            f"images of shape {show(images.dims)} have {channels} channels, "
            f"but a filter of shape {show(filter.dims)} takes {expected}"
        )
    steps = spatial(strides, "strides")
    return batch, *(window_count(*axis, padding) for axis in zip(area, window, steps)), features


def lower_conv2d(
    ctx: Lowering, images: Value, filter: Value, strides: Sequence[int], padding: str
) -> Value:
    kernel = cpu_conv2d if ctx.tuned_for_cpu else native_conv2d
    convolve = functools.partial(kernel, strides=spatial(strides, "strides"), padding=padding)
    return ctx.product(convolve, images, filter)


define(
    "conv2d",
    lower_conv2d,
    dtype=floating,
    shape=conv2d_shape,
    tensorflow="Conv2D(T, T; strides, padding)",
)


def conv2d(
    input: Any, filter: Any, strides: Sequence[int], padding: str, name: str | None = None
) -> Tensor:
    """Slide a filter over a batch of images.

    Args:
        input: Of shape `[batch, height, width, channels]`.
        filter: Of shape `[height, width, channels, features]`.
        strides: `[1, down, across, 1]`.
        padding: `"SAME"` pads with zeros so that only the strides shrink the image; `"VALID"`
            does not pad.
        name: The node's name.
    """
    inputs = operands(input, filter, default=Types.float32)
    return apply("conv2d", *inputs, strides=strides, padding=padding, name=name)
