"""Layers that shrink images, and have no variables."""

from typing import Any

from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._layers.core import image_format
from tensorstream_jax._ops.nn.pooling import avg_pool, max_pool


def max_pooling2d(
    inputs: Any,
    pool_size: Any,
    strides: Any,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Tensor:
    """The largest element of each window. Sizes are one number or `(height, width)`."""
    options = str(padding).upper(), image_format(data_format), name or "max_pooling2d"
    return max_pool(inputs, pool_size, strides, *options)


def average_pooling2d(
    inputs: Any,
    pool_size: Any,
    strides: Any,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, not counting padding. Sizes are as for `max_pooling2d`."""
    options = str(padding).upper(), image_format(data_format), name or "average_pooling2d"
    return avg_pool(inputs, pool_size, strides, *options)
