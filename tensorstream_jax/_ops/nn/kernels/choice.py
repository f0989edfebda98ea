"""Which form of each pass a CPU gets. Only shapes and dtypes decide."""

import math
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from tensorstream_jax._ops.nn.kernels import (
    depthwise,
    folding,
    phases,
    products,
    swapping,
    winograd,
)
from tensorstream_jax._ops.nn.kernels.layer import Layer

# Each group is code to compile.
_MAX_GROUPS = 32


def forward(layer: Layer, images: Array, filter: Array, of_gradient: bool = False) -> Array:
    fast: Callable[..., Array]
    if depthwise.suits(layer):
        return depthwise.forward(layer, images, filter)
    if fold := folding.forward_fold(layer, images.dtype):
        fast = partial(folding.forward, fold)
    elif products.suits_by_window(layer):
        return products.by_window(layer, images, filter)
    elif products.suits_by_tap(layer):
        return products.by_tap(layer, images, filter)
    elif winograd.suits(layer):
        fast = partial(winograd.forward, winograd.cheapest_tile(layer) if of_gradient else 2)
    else:
        return layer.forward(images, filter)
    return _if_finite(partial(fast, layer), layer.forward, images, filter)


def input_gradient(layer: Layer, filter: Array, gradient: Array) -> Array:
    if depthwise.suits(layer):
        # As if each feature had a copy of its channel.
        features = layer.filter[3]
        separate = layer._replace(images=(*layer.images[:3], features), groups=features)
        copies = phases.input_gradient(forward, separate, filter, gradient)
        first, *rest = jnp.unstack(copies.reshape(*layer.images, -1), axis=4)
        return sum(rest, first)
    if fold := folding.input_gradient_fold(layer, filter.dtype):
        plain = partial(phases.input_gradient, Layer.forward, layer)
        return _if_finite(partial(folding.input_gradient, fold, layer), plain, filter, gradient)
    return phases.input_gradient(partial(forward, of_gradient=True), layer, filter, gradient)


def filter_gradient(layer: Layer, images: Array, gradient: Array) -> Array:
    if depthwise.suits(layer):
        return depthwise.filter_gradient(layer, images, gradient)
    if layer.groups > _MAX_GROUPS:
        return layer.filter_gradient(images, gradient)
    if layer.groups > 1:  # XLA computes all pairs of groups, and keeps the diagonal.
        *window, channels, features = layer.filter
        group = layer._replace(
            images=(*layer.images[:3], channels),
            filter=(*window, channels, features // layer.groups),
            groups=1,
        )
        parts = (jnp.split(operand, layer.groups, axis=3) for operand in (images, gradient))
        return jnp.concatenate(list(map(partial(filter_gradient, group), *parts)), axis=3)
    if math.prod(layer.filter[:2]) == 1:
        return products.filter_gradient(layer, images, gradient)
    # Inside the branch, each transposition would be merged with the mixing and done many times.
    operands, plain = swapping.swapped(images, gradient), partial(swapping.filter_gradient, layer)
    if winograd.suits(layer):
        return _if_finite(partial(winograd.filter_gradient, layer), plain, *operands)
    return plain(*operands)


def _if_finite(fast: Callable[..., Array], plain: Callable[..., Array], *operands: Array) -> Array:
    """A form that subtracts, or multiplies by added zeros, would turn an infinity into NaN."""
    # A sum finds one in a single pass; if it merely overflows, only speed is lost.
    is_finite = jnp.isfinite(sum(operand.sum() for operand in operands))
    result: Array = lax.cond(is_finite, fast, plain, *operands)
    return result
