"""Layers that slide a kernel over sequences or images."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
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
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import pad
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.nn import convolution, sequences
from tensorstream_jax._ops.nn.activations import bias_add, channel_axis
from tensorstream_jax._ops.nn.convolution import per_axis, with_channels_last
from tensorstream_jax._ops.state.initializers import zeros_initializer


def _batch(inputs: Any, rank: int, what: str) -> Tensor:
    (x,) = operands(inputs, default=Types.float32)
    floating(spec_of(x))
    require_rank(dims_of(x), rank, what)
    return x


def _padding(padding: str) -> str:
    convolution.window_count(None, None, 1, str(padding).upper())
    return padding.upper()


def _biased(
    y: Tensor,
    size: int,
    layout: str,
    initializer: Any,
    trainable: bool,
    regularizer: Transform | None,
) -> Tensor:
    start = zeros_initializer() if initializer is None else initializer
    return bias_add(y, weight("bias", [size], y, start, trainable, regularizer), layout)


def conv1d(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Any = 1,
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
    """Like `conv2d`, for sequences of `[batch, width, channels]`.

    `padding` may also be `"causal"`, with which no output depends on a later input.
    """
    x, layout = _batch(inputs, 3, "the sequences"), image_format(data_format)
    activation, mode = checked_activation(activation), str(padding).upper()
    channels = known_size(x, channel_axis(layout)), positive(filters, "filters")
    window = sequences.along_width(kernel_size, "kernel_size")
    step = sequences.along_width(strides, "strides")
    rate = sequences.along_width(dilation_rate, "dilation_rate")
    if mode not in ("VALID", "SAME", "CAUSAL"):
        raise errors.ValueError(f"padding must be 'valid', 'same' or 'causal', not {padding!r}")
    with layer_scope(x, name, "conv1d", reuse):
        options = kernel_initializer, trainable, kernel_regularizer
        kernel = weight("kernel", [window, *channels], x, *options)
        y = convolve_sequences(x, kernel, step, mode, layout, rate)
        if use_bias:
            y = _biased(y, channels[1], layout, bias_initializer, trainable, bias_regularizer)
        return y if activation is None else activation(y)


def convolve_sequences(
    x: Tensor, kernel: Tensor, step: int, padding: str, layout: str, rate: int
) -> Tensor:
    if padding == "CAUSAL":
        margins = [[0, 0], [0, 0]]
        margins.insert(2 if layout == "NCHW" else 1, [(known_size(kernel, 0) - 1) * rate, 0])
        x, padding = pad(x, margins), "VALID"
    return sequences.conv1d(x, kernel, step, padding, data_format=layout, dilations=rate)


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
    x, layout = _batch(inputs, 4, "the images"), image_format(data_format)
    activation = checked_activation(activation)
    channels = known_size(x, channel_axis(layout)), positive(filters, "filters")
    window, steps = per_axis(kernel_size, "kernel_size")[1:3], per_axis(strides, "strides")
    rates, padding = per_axis(dilation_rate, "dilation_rate"), _padding(padding)
    with layer_scope(x, name, "conv2d", reuse):
        options = kernel_initializer, trainable, kernel_regularizer
        kernel = weight("kernel", [*window, *channels], x, *options)

        def convolve(images: Tensor, _: str | None) -> Tensor:
            return convolution.conv2d(images, kernel, steps, padding, dilations=rates)

        y = with_channels_last(convolve, x, layout, None)
        if use_bias:
            y = _biased(y, channels[1], layout, bias_initializer, trainable, bias_regularizer)
        return y if activation is None else activation(y)


def conv2d_transpose(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: str = "channels_last",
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
    """The transpose of `conv2d`, with a `kernel` of `[height, width, filters, channels]`.

    It makes images `strides` times as large. With `"valid"` padding they also grow by as much as
    the kernel is larger than the strides.
    """
    x, layout = _batch(inputs, 4, "the images"), image_format(data_format)
    activation, padding = checked_activation(activation), _padding(padding)
    channels = positive(filters, "filters"), known_size(x, channel_axis(layout))
    window, steps = per_axis(kernel_size, "kernel_size")[1:3], per_axis(strides, "strides")[1:3]
    with layer_scope(x, name, "conv2d_transpose", reuse):
        options = kernel_initializer, trainable, kernel_regularizer
        kernel = weight("kernel", [*window, *channels], x, *options)
        y = spread_images(x, kernel, steps, padding, layout)
        if use_bias:
            y = _biased(y, channels[0], layout, bias_initializer, trainable, bias_regularizer)
        return y if activation is None else activation(y)


def spread_images(
    x: Tensor, kernel: Tensor, steps: Sequence[int], padding: str, layout: str
) -> Tensor:
    """A transposed convolution, whose output's size follows from the strides and the padding."""
    *window, filters, _ = (known_size(kernel, axis) for axis in range(4))
    overhangs = [max(n - step, 0) * (padding == "VALID") for n, step in zip(window, steps)]

    def spread(images: Tensor, _: str | None) -> Tensor:
        sizes = shape(images)
        area = [sizes[1 + axis] * steps[axis] + overhangs[axis] for axis in (0, 1)]
        grown = [sizes[0], *area, filters]
        return convolution.conv2d_transpose(images, kernel, grown, steps, padding)

    return with_channels_last(spread, x, layout, None)
