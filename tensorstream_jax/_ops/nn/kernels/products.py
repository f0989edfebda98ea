"""Convolution as one matrix product, where the matrix that it takes is no larger than the layer."""

import math
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from tensorstream_jax._ops.nn.kernels.layer import Layer, corners, tap, taps

# Up to so many features fill at most half of a vector in XLA's own kernel.
_FEW_FEATURES = 4
# Each tap is code to compile.
_MAX_TAPS = 49


def suits_by_window(layer: Layer) -> bool:
    """A window has no more numbers than the output that it gives, as in a first layer."""
    count, (*_, channels, features) = math.prod(layer.filter[:2]), layer.filter
    return layer.groups == 1 and count * channels <= features and 1 < count <= _MAX_TAPS


def by_window(layer: Layer, images: Array, filter: Array) -> Array:
    """Lay out each output's window as a row, and multiply by the filter."""
    weights = filter.reshape(-1, layer.filter[3])
    return lax.dot(_rows(layer, images), weights, precision=layer.precision).reshape(layer.output)


def suits_by_tap(layer: Layer) -> bool:
    """Few features come from many channels, as in an image or its gradient."""
    count, (*_, channels, features) = math.prod(layer.filter[:2]), layer.filter
    return (
        (layer.groups, *layer.strides) == (1, 1, 1)
        and features <= _FEW_FEATURES
        and count * features <= 2 * channels
        and count <= _MAX_TAPS
    )


def by_tap(layer: Layer, images: Array, filter: Array) -> Array:
    """Multiply each pixel by all taps, and add up shifted planes of the products."""
    features = layer.filter[3]
    by_plane = jnp.einsum("ijcf,nhwc->ijfnhw", filter, images, precision=layer.precision)
    planes = by_plane.reshape(-1, features * len(images), *images.shape[1:3], 1)
    first, *rest = map(partial(tap, layer), planes, corners(layer))
    total = sum(rest, first)
    return jnp.moveaxis(total.reshape(features, *layer.output[:3]), 0, 3)


def filter_gradient(layer: Layer, images: Array, gradient: Array) -> Array:
    by_pixel = gradient.reshape(-1, layer.filter[3])
    over_pixels = (((0,), (0,)), ((), ()))
    product = lax.dot_general(_rows(layer, images), by_pixel, over_pixels, layer.precision)
    return product.reshape(layer.filter)


def _rows(layer: Layer, images: Array) -> Array:
    windows = jnp.concatenate(taps(layer, images), axis=3)
    return windows.reshape(-1, windows.shape[3])
