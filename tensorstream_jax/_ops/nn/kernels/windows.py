"""Pooling on a CPU, where XLA's own kernels go through one channel at a time."""

import math
from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tensorstream_jax._ops.common.rules import is_integer
from tensorstream_jax._ops.nn.kernels.layer import Layer, taps, with_edges

# Each element of a window's side is code to compile.
_MAX_SIDE = 16
# Up to so many elements, one pass over the images is faster than one for each axis.
_MAX_AT_ONCE = 9


def suits(layer: Layer) -> bool:
    sizes_are_known = all(isinstance(size, int) and size for size in layer.images)
    return sizes_are_known and max(layer.filter[:2]) <= _MAX_SIDE


def lowest(images: Array) -> np.ndarray:
    return np.array(np.iinfo(images.dtype).min if is_integer(images) else -np.inf, images.dtype)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def largest(layer: Layer, images: Array) -> Array:
    """Each window's maximum. The first of equal ones gets the gradient, as in TensorFlow."""
    if math.prod(layer.filter[:2]) > _MAX_AT_ONCE:
        return _axis_by_axis(lax.max, layer, images)
    return reduce(lax.max, taps(layer, images, lowest(images)))


@largest.defjvp
def _largest_jvp(
    layer: Layer, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    if layer.filter[:2] == layer.strides:
        return largest(layer, *primals), _at_winners(layer, *primals, *tangents)
    # The gradient then spreads over the window's two sides, and not over its area.
    select = partial(_axis_by_axis, lambda a, b: jnp.where(_stays(a, b), a, b), layer)
    return largest(layer, *primals), jax.jvp(select, primals, tangents)[1]


def _stays(best: Array, other: Array) -> Array:
    return (best >= other) | (best != best)


def _axis_by_axis(combine: Callable[[Array, Array], Array], layer: Layer, images: Array) -> Array:
    (height, width, *_), (down, across), (rows, columns) = layer.filter, layer.strides, layer.edges
    within_rows = Layer(layer.images, (1, width, *layer.filter[2:]), (1, across), ((0, 0), columns))
    down_rows = Layer(within_rows.output, (height, 1, *layer.filter[2:]), (down, 1), (rows, (0, 0)))
    for part in (within_rows, down_rows):
        images = reduce(combine, taps(part, images, lowest(images)))
    return images


def _at_winners(layer: Layer, images: Array, tangent: Array) -> Array:
    """Of windows that tile the images. Transposed, this is one selection from a broadcast."""
    best, *others = taps(layer, images, lowest(images))
    winners = jnp.zeros(best.shape, np.int32)
    for position, other in enumerate(others, 1):
        stays = _stays(best, other)
        best, winners = jnp.where(stays, best, other), jnp.where(stays, winners, position)
    (batch, rows, columns, _), (height, width) = best.shape, layer.strides
    tiles = with_edges(tangent, layer.edges_read).reshape(batch, rows, height, columns, width, -1)
    positions = jnp.arange(height * width, dtype=np.int32).reshape(height, 1, width, 1)
    return jnp.where(winners[:, :, None, :, None] == positions, tiles, 0).sum((2, 4))
