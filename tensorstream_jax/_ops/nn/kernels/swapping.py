"""The gradient in the filter as a forward pass, with the batch as the channels.

XLA rearranges its own so, but only outside loops and branches. Inside, it is 50 times slower.
"""

from jax import Array

from tensorstream_jax._ops.nn.kernels.layer import Layer


def swapped(images: Array, gradient: Array) -> tuple[Array, Array]:
    """An image for each channel, and the output's gradient as a filter."""
    return images.transpose(3, 1, 2, 0), gradient.transpose(1, 2, 0, 3)


def filter_gradient(layer: Layer, by_channel: Array, weights: Array) -> Array:
    across_batch = layer._replace(
        images=by_channel.shape,
        filter=weights.shape,
        strides=layer.dilations,
        edges=layer.edges_read,
        dilations=layer.strides,
    )
    return across_batch.forward(by_channel, weights).transpose(1, 2, 0, 3)
