"""Layers for batches of images."""

from typing import Any

from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import operands
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._layers.core import image_format
from tensorstream_jax._layers.weights import (
    Transform,
    checked_activation,
    known_size,
    layer_scope,
    positive,
    weight,
)
from tensorstream_jax._ops.array.reshaping import pad, reshape
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.nn import convolution
from tensorstream_jax._ops.nn.activations import bias_add, channel_axis
from tensorstream_jax._ops.nn.convolution import per_axis, with_channels_last
from tensorstream_jax._ops.nn.pooling import max_pool
from tensorstream_jax._ops.state.initializers import zeros_initializer


def conv2d(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Any = (1, 1),
    activation: Transform | None = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = None,
    kernel_regularizer: Transform | None = None,
    bias_regularizer: Transform | None = None,
    *,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> Any:
    """A convolution with `filters` output channels, and the variables `conv2d/kernel` and `bias`.

    `kernel_size`, `strides` and `dilation_rate` are one number or `(height, width)`, and `padding`
    is `"valid"` or `"same"`. The other options are those of `Dense`.
    """
    (x,) = operands(inputs, default=Types.float32)
    floating(spec_of(x))
    require_rank(dims_of(x), 4, "the images")
    layout, activation = image_format(data_format), checked_activation(activation)
    channels = known_size(x, channel_axis(layout)), positive(filters, "filters")
    window, steps = per_axis(kernel_size, "kernel_size")[1:3], per_axis(strides, "strides")
    rates, padding = per_axis(dilation_rate, "dilation_rate")[1:3], str(padding).upper()
    convolution.window_count(None, None, 1, padding)
    with layer_scope(x, name, "conv2d", reuse):
        options = kernel_initializer, trainable, kernel_regularizer
        kernel = _dilated(weight("kernel", [*window, *channels], x, *options), window, rates)
        y = with_channels_last(
            lambda images, _: convolution.conv2d(images, kernel, steps, padding), x, layout, None
        )
        if use_bias:
            start = zeros_initializer() if bias_initializer is None else bias_initializer
            y = bias_add(
                y, weight("bias", channels[1:], x, start, trainable, bias_regularizer), layout
            )
        return y if activation is None else activation(y)


def _dilated(kernel: Tensor, window: tuple[int, ...], rates: tuple[int, ...]) -> Tensor:
    """The kernel with `rate - 1` zeros between its taps."""
    if rates == (1, 1):
        return kernel
    (height, width), (down, across) = window, rates
    gaps = [[0, 0], [0, down - 1], [0, 0], [0, across - 1], [0, 0], [0, 0]]
    spaced = pad(kernel[:, None, :, None], gaps)
    spaced = reshape(spaced, [height * down, width * across, *kernel.shape.as_list()[2:]])
    return spaced[: (height - 1) * down + 1, : (width - 1) * across + 1]


def max_pooling2d(
    inputs: Any,
    pool_size: Any,
    strides: Any,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Tensor:
    """The largest element of each window. Sizes are one number or `(height, width)`."""
    layout = image_format(data_format)
    return max_pool(
        inputs, pool_size, strides, str(padding).upper(), layout, name or "max_pooling2d"
    )
