"""Winograd's minimal filtering along the rows, which computes a *tile* of output rows together.

Sums and differences of the rows that a tile reads are each convolved with one row, mixed from the
filter's. That takes as many row convolutions as the tile reads rows: with a filter of three rows,
4 for 6 in tiles of two and 6 for 12 in tiles of four; with one of five, 6 for 10.

Only in tiles of two is no output computed from pixels outside its own window, so that zeros stay
zeros and the windows of a flat region stay tied. ReLU and pooling would tell; gradients do not.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tensorstream_jax._ops.nn.kernels import swapping
from tensorstream_jax._ops.nn.kernels.layer import Layer, corners, tap, transposed

# Mixing rows is bound by memory, so it pays only where each number takes part in many products,
_MIN_PRODUCTS_PER_MIXED_NUMBER = 48
# and mixing the filter only where there are enough pixels to use it on.
_MIN_OUTPUT_PIXELS = 256
# In fewer rows, the spare ones of the last tile cost what is saved.
_MIN_HEIGHT = 6


class _Form(NamedTuple):
    """Multiplying polynomials by their values at `points` and at infinity."""

    points: tuple[int, ...]
    scales: tuple[float, ...]
    mix: Callable[..., list[Array]]


def _mix_four(a: Array, b: Array, c: Array, d: Array) -> list[Array]:
    return [a - c, b + c, c - b, d - b]


def _mix_six(a: Array, b: Array, c: Array, d: Array, e: Array, f: Array) -> list[Array]:
    even, odd = e - 4 * c, d - 4 * b
    near, far = e - c, 2 * (d - b)
    return [4 * (a - c) + near, even + odd, even - odd, near + far, near - far, f - d - 2 * far]


_FORMS_BY_ROWS_READ = {
    4: _Form((0, 1, -1), (1, 1 / 2, 1 / 2), _mix_four),
    6: _Form((0, 1, -1, 2, -2), (1 / 4, -1 / 6, -1 / 6, 1 / 24, 1 / 24), _mix_six),
}


def suits(layer: Layer) -> bool:
    rows, _, channels, features = layer.filter
    mixed_numbers = (rows + 1) * (channels + features)
    return (
        rows in (3, 5)
        and (layer.strides[0], layer.dilations[0], layer.groups) == (1, 1, 1)
        and math.prod(layer.filter) >= _MIN_PRODUCTS_PER_MIXED_NUMBER * mixed_numbers
        and math.prod(layer.output[:3]) >= _MIN_OUTPUT_PIXELS
        and layer.output[1] >= _MIN_HEIGHT
    )


def cheapest_tile(layer: Layer) -> int:
    spare = layer.filter[0] - 1
    tiles = [rows - spare for rows in _FORMS_BY_ROWS_READ if rows > spare]
    return min(tiles, key=lambda tile: math.ceil(layer.output[1] / tile) * (tile + spare))


def forward(tile: int, layer: Layer, images: Array, filter: Array) -> Array:
    form, reading = _form(tile, layer), _reading(tile, layer)
    mixed = form.mix(*(tap(reading, images, corner) for corner in corners(reading)))
    values = list(map(_row_layer(tile, layer).forward, mixed, _mixed(form, filter)[:, None]))
    rows = [_weighted(weights, values)[:, :, None] for weights in _powers(form, tile).T]
    batch, height, width, features = layer.output
    # Unlike a stack, selections merge with the sums into one kernel.
    position, woven = lax.broadcasted_iota(np.int32, (tile, 1, 1), 0), rows[0]
    for index in range(1, tile):
        woven = jnp.where(position == index, rows[index], woven)
    return woven.reshape(batch, -1, width, features)[:, :height]


def filter_gradient(layer: Layer, by_channel: Array, weights: Array) -> Array:
    """From the operands that `swapping.swapped` gives."""
    tile = cheapest_tile(layer)
    form, reading = _form(tile, layer), _reading(tile, layer)
    mixed = form.mix(*(tap(reading, by_channel, corner) for corner in corners(reading)))
    weights = jnp.pad(weights, [(0, -len(weights) % tile), (0, 0), (0, 0), (0, 0)])
    rows = [weights[index::tile] for index in range(tile)]
    shares = [_weighted(powers, rows) for powers in _powers(form, tile)]
    by_point = map(partial(swapping.filter_gradient, _row_layer(tile, layer)), mixed, shares)
    return transposed(partial(_mixed, form), layer.filter, jnp.concatenate(list(by_point)))


def _form(tile: int, layer: Layer) -> _Form:
    return _FORMS_BY_ROWS_READ[tile + layer.filter[0] - 1]


def _reading(tile: int, layer: Layer) -> Layer:
    """The layer whose taps are the rows that each tile reads."""
    top, bottom = layer.edges[0]
    edges = (top, bottom + -layer.output[1] % tile), (0, 0)
    return Layer(layer.images, (tile + layer.filter[0] - 1, 1, *layer.filter[2:]), (tile, 1), edges)


def _row_layer(tile: int, layer: Layer) -> Layer:
    """The convolution of one mixed row for each tile with one mixed row of the filter."""
    return layer._replace(
        images=(layer.images[0], math.ceil(layer.output[1] / tile), *layer.images[2:]),
        filter=(1, *layer.filter[1:]),
        edges=((0, 0), layer.edges[1]),
    )


def _powers(form: _Form, count: int) -> np.ndarray:
    """What takes a polynomial's `count` coefficients to its values."""
    return np.vstack([np.vander(form.points, count, increasing=True), np.eye(count)[-1]])


def _mixed(form: _Form, filter: Array) -> Array:
    weights = _powers(form, len(filter)) * np.array([*form.scales, 1])[:, None]
    return jnp.tensordot(weights.astype(filter.dtype), filter, 1, precision=lax.Precision.HIGHEST)


def _weighted(weights: np.ndarray, arrays: Iterable[Array]) -> Array:
    first, *rest = (weight * array for weight, array in zip(weights.tolist(), arrays) if weight)
    total: Array = sum(rest, first)
    return total
