"""The gradient in the images, as forward passes over the output's gradient.

XLA undoes a stride by convolving over inserted zeros. But each *phase*, the pixels whose position
leaves one remainder by the stride, is reached by a fixed subset of the taps: a small convolution.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from tensorstream_jax._ops.nn.kernels.layer import Edges, Layer

Forward = Callable[[Layer, Array, Array], Array]


class _Phase(NamedTuple):
    """One phase along one axis: the filter's `taps` that reach it, and how they read."""

    taps: slice
    dilation: int
    edges: Edges


def input_gradient(forward: Forward, layer: Layer, filter: Array, gradient: Array) -> Array:
    batch, height, width, channels = layer.images
    counts = [math.ceil(size / stride) for size, stride in zip((height, width), layer.strides)]
    rows, columns = (_phases(layer, axis, count) for axis, count in enumerate(counts))
    swapped = _with_channels_swapped(filter, layer.groups)

    def phase(row: _Phase | None, column: _Phase | None) -> Array:
        if row is None or column is None:
            return jnp.zeros((batch, *counts, channels), gradient.dtype)
        own = swapped[row.taps, column.taps][::-1, ::-1]
        backwards = layer._replace(
            images=gradient.shape,
            filter=own.shape,
            strides=(1, 1),
            edges=(row.edges, column.edges),
            dilations=(row.dilation, column.dilation),
        )
        return forward(backwards, gradient, own)

    woven = jnp.stack([jnp.stack([phase(row, column) for column in columns], 3) for row in rows], 2)
    return woven.reshape(batch, counts[0] * len(rows), -1, channels)[:, :height, :width]


def _phases(layer: Layer, axis: int, count: int) -> list[_Phase | None]:
    """Those of an axis, each of `count` pixels. `None` stands for one that no tap reaches."""
    stride, dilation = layer.strides[axis], layer.dilations[axis]
    common, outputs = math.gcd(stride, dilation), layer.output[1 + axis]

    def phase(position: int) -> _Phase | None:
        taps = [t for t in range(layer.filter[axis]) if (position - t * dilation) % stride == 0]
        if not taps:
            return None
        earliest, latest = ((position - tap * dilation) // stride for tap in (taps[-1], taps[0]))
        edges = (-earliest, latest + count - outputs)
        return _Phase(slice(taps[0], None, stride // common), dilation // common, edges)

    return [phase(layer.edges[axis][0] + remainder) for remainder in range(stride)]


def _with_channels_swapped(filter: Array, groups: int) -> Array:
    *window, taken, _ = filter.shape
    by_group = filter.reshape(*window, taken, groups, -1)
    return by_group.swapaxes(2, 4).reshape(*window, -1, groups * taken)
