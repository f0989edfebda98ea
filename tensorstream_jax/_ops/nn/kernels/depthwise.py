"""Convolving each channel by itself, as element-wise arithmetic along the channels.

XLA's own kernel makes one convolution of each channel, which leaves all lanes but one idle.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tensorstream_jax._ops.common.arithmetic import unmerged
from tensorstream_jax._ops.nn.kernels.layer import Layer, taps

# Each tap is code to compile.
_MAX_TAPS = 121
# So many products are added up before they are written: more make more code, and gain little.
_RUN = 8


def suits(layer: Layer) -> bool:
    return layer.groups > 1 and layer.filter[2] == 1 and math.prod(layer.filter[:2]) <= _MAX_TAPS


def forward(layer: Layer, images: Array, filter: Array) -> Array:
    weights = filter.reshape(-1, layer.filter[3])
    first, *rest = map(jnp.multiply, taps(layer, _one_per_feature(layer, images)), weights)
    return sum(rest, first)


def filter_gradient(layer: Layer, images: Array, gradient: Array) -> Array:
    """One kernel reads each pixel for all taps, where a sum for each tap would read it again."""
    images, width = _one_per_feature(layer, images), gradient.shape[2]
    length = min(_RUN, width)
    whole = width - width % length
    total = _sum_of_runs(layer, images, gradient[:, :, :whole], 0, length)
    if whole < width:
        total += _sum_of_runs(layer, images, gradient[:, :, whole:], whole, width - whole)
    return total[:, :, None]


def _sum_of_runs(layer: Layer, images: Array, gradient: Array, start: int, length: int) -> Array:
    """The share of `gradient`, the columns from `start`, which are whole runs of `length`."""
    grid = (gradient.shape[1], *layer.filter[:2], gradient.shape[2] // length)
    row, tap_row, tap_column, run = (lax.broadcasted_iota(np.int32, grid, i) for i in range(4))
    (top, _), (left, _) = layer.edges
    rows = row * layer.strides[0] + tap_row * layer.dilations[0] - top

    def products(offset: int) -> Array:
        column = start + run * length + offset
        columns = column * layer.strides[1] + tap_column * layer.dilations[1] - left
        windows = images.at[:, rows, columns]
        pixels = windows.get(mode="fill", fill_value=0, wrap_negative_indices=False)
        return pixels * gradient[:, :, None, None, offset::length]

    # Merged with the reduction, each product would be an array of its own.
    runs: Array = unmerged(sum(map(products, range(1, length)), products(0)))
    return runs.sum((0, 1, 4))


def _one_per_feature(layer: Layer, images: Array) -> Array:
    return jnp.repeat(images, layer.filter[3] // layer.groups, axis=3)
