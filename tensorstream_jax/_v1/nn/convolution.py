"""Convolutions of sequences and images."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import integers
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.gathering import gather
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.reshaping import expand_dims
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.nn import convolution as engine, sequences
from tensorstream_jax._ops.nn.convolution import per_axis, with_channels_last
from tensorstream_jax._v1.core.calls import alike, either, op, unsupported
from tensorstream_jax._v1.nn.activations import image_layout
from tensorstream_jax._v1.nn.windows import as_one_row, check_axes, padded

__all__ = [
    "atrous_conv2d", "conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "convolution",
    "depthwise_conv2d", "depthwise_conv2d_native", "separable_conv2d",
]  # fmt: skip

_ONES = [1, 1, 1, 1]


def _or_one(steps: Any) -> Any:
    return 1 if steps is None else steps


def _operands(input: Any, *filters: Any) -> list[Tensor]:
    if input is None or any(filter is None for filter in filters):
        raise errors.ValueError("a convolution needs an input and a filter")
    return alike(input, *filters)


def _convolve(
    input: Any, filter: Any, strides: Any, padding: Any, data_format: Any, dilations: Any
) -> Tensor:
    (x, filter), layout = _operands(input, filter), image_layout(data_format)
    x, padding = padded(x, padding, layout)
    steps = per_axis(_or_one(strides), "strides", layout)
    rates = per_axis(_or_one(dilations), "dilations", layout)
    return with_channels_last(
        lambda images, _: engine.conv2d(images, filter, steps, padding, dilations=rates),
        x,
        layout,
        None,
    )


@op("Conv2D")
def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: Any = "NHWC",
    dilations: Any = _ONES,
    name: Any = None,
    filters: Any = None,
) -> Any:
    filter = either("filters", filters, "filter", filter)
    return _convolve(input, filter, strides, padding, data_format, dilations)


@op("conv1d", result="Squeeze")
def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: Any = None,
    data_format: Any = None,
    name: Any = None,
    input: Any = None,
    dilations: Any = None,
) -> Any:
    x, filters = _operands(either("input", input, "value", value), filters)
    return sequences.conv1d(
        x, filters, stride, padding, data_format=data_format, dilations=dilations
    )


@op("convolution")
def convolution(
    input: Any,
    filter: Any,
    padding: Any,
    strides: Any = None,
    dilation_rate: Any = None,
    name: Any = None,
    data_format: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Any:
    x, filter = _operands(input, either("filters", filters, "filter", filter))
    rates = either("dilations", dilations, "dilation_rate", dilation_rate)
    rank = filter.rank or x.rank
    check_axes("convolution", rank and rank - 2)
    if rank == 4:
        return _convolve(x, filter, strides, padding, data_format, rates)
    return sequences.conv1d(x, filter, strides, padding, data_format=data_format, dilations=rates)


@op("convolution")
def atrous_conv2d(value: Any, filters: Any, rate: Any, padding: Any, name: Any = None) -> Any:
    return _convolve(value, filters, 1, padding, None, rate)


def _refuse_rare_options(function: str, padding: Any, dilations: Any) -> None:
    is_dilated = set(wholes(_or_one(dilations), "dilations")) != {1}
    unsupported(function, dilations=is_dilated, explicit_padding=isinstance(padding, list | tuple))


@op("conv2d_transpose")
def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: Any = "NHWC",
    name: Any = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Any:
    _refuse_rare_options("conv2d_transpose", padding, dilations)
    x, filter = _operands(
        either("input", input, "value", value), either("filters", filters, "filter", filter)
    )
    layout = image_layout(data_format)
    return engine.conv2d_transpose(x, filter, output_shape, _or_one(strides), padding, layout)


@op("conv1d_transpose", result="Squeeze")
def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: Any = "NWC",
    dilations: Any = None,
    name: Any = None,
) -> Any:
    _refuse_rare_options("conv1d_transpose", padding, dilations)
    (x, filters), layout = _operands(input, filters), image_layout(data_format)
    order = [0, 1, 3, 2] if layout == "NCHW" else [0, 3, 1, 2]
    sizes = gather(concat([integers(output_shape, x), [1]], 0), order)
    steps = [1, sequences.along_width(strides, "strides", layout == "NCHW")]

    def spread(images: Tensor) -> Tensor:
        filter = expand_dims(filters, 0)
        return engine.conv2d_transpose(images, filter, sizes, steps, padding, layout)

    return as_one_row(spread, x, layout)


def _depthwise(
    input: Any, filter: Any, strides: Any, padding: Any, data_format: Any, rate: Any
) -> Tensor:
    (x, filter), layout = _operands(input, filter), image_layout(data_format)
    x, padding = padded(x, padding, layout)
    return engine.depthwise_conv2d(x, filter, strides, padding, rate, data_format=layout)


@op("depthwise")
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: Any = None,
    data_format: Any = None,
    dilations: Any = None,
) -> Any:
    rate = either("dilations", dilations, "rate", rate)
    return _depthwise(input, filter, strides, padding, data_format, rate)


@op("DepthwiseConv2dNative")
def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: Any = "NHWC",
    dilations: Any = _ONES,
    name: Any = None,
) -> Any:
    return _depthwise(input, filter, strides, padding, data_format, dilations)


@op("separable_conv2d")
def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: Any = None,
    data_format: Any = None,
    dilations: Any = None,
) -> Any:
    x, spread, mixing = _operands(input, depthwise_filter, pointwise_filter)
    rate, layout = either("dilations", dilations, "rate", rate), image_layout(data_format)
    x, padding = padded(x, padding, layout)
    return engine.separable_conv2d(x, spread, mixing, strides, padding, rate, data_format=layout)
