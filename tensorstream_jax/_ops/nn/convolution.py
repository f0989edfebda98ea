"""Two-dimensional convolutions."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, Size, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, integers, operands
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.gathering import gather
from tensorstream_jax._ops.array.reshaping import transpose
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.common.rules import floating, ints
from tensorstream_jax._ops.nn.activations import channel_axis
from tensorstream_jax._ops.nn.kernels import passes
from tensorstream_jax._ops.nn.kernels.layer import Layer

UNDILATED = (1, 1, 1, 1)


def spatial(sizes: Sequence[int], what: str) -> tuple[int, int]:
    """The height and width in `[1, height, width, 1]`."""
    whole = isinstance(sizes, Sequence) and all(isinstance(size, int) for size in sizes)
    if not whole or len(sizes) != 4 or sizes[0] != 1 or sizes[3] != 1 or min(sizes) < 1:
        raise errors.ValueError(f"{what} must be [1, height, width, 1], not {sizes!r}")
    return sizes[1], sizes[2]


def per_axis(sizes: Any, what: str, data_format: str | None = None) -> tuple[int, ...]:
    """`[1, height, width, 1]` from one number, two, or four in the order of `data_format`."""
    listed = list(wholes(sizes, what))
    if len(listed) in (1, 2):
        listed = [1, listed[0], listed[-1], 1]
    elif len(listed) == 4 and channel_axis(data_format) == 1:
        listed.append(listed.pop(1))
    return 1, *spatial(listed, what), 1


def with_channels_last(
    function: Callable[[Tensor, str | None], Tensor],
    images: Tensor,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    """`function(images, name)`, which takes and gives NHWC, for images in `data_format`."""
    if channel_axis(data_format) == -1:
        return function(images, name)
    with composite(name, images):
        result = function(transpose(images, [0, 2, 3, 1]), None)
    return transpose(result, [0, 3, 1, 2], name=name)


def window_count(size: Size, window: Size, stride: int, padding: str) -> Size:
    """How many positions a window takes along one axis."""
    if padding not in ("SAME", "VALID"):
        raise errors.ValueError(f"padding must be 'SAME' or 'VALID', not {padding!r}")
    if size is None or padding == "SAME":
        return size and -(-size // stride)
    if window is not None and window > size:
        raise errors.ValueError(f"a window of {window} does not fit in size {size} without padding")
    return None if window is None else (size - window) // stride + 1


def _ungrouped_shape(images: Spec, filter: Spec, strides: Sequence[int], padding: str) -> Dims:
    batch, *area, channels = shapes.require_rank(images.dims, 4, "the images")
    *window, expected, features = shapes.require_rank(filter.dims, 4, "the filter")
    if not shapes.compatible((channels,), (expected,)):
        raise errors.ValueError(
            f"images of shape {show(images.dims)} have {channels} channels, "
            f"but a filter of shape {show(filter.dims)} takes {expected}"
        )
    steps = spatial(strides, "strides")
    return batch, *(window_count(*axis, padding) for axis in zip(area, window, steps)), features


def _groups(images: Dims, filter: Dims) -> int:
    """Among how many groups of channels a filter that takes fewer than all divides its features."""
    channels = shapes.require_rank(images, 4, "the images")[3]
    *_, taken, features = shapes.require_rank(filter, 4, "the filter")
    if not channels or not taken or channels % taken or (features or 0) % (channels // taken):
        return 1
    return channels // taken


def conv2d_shape(
    images: Spec,
    filter: Spec,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = UNDILATED,
) -> Dims:
    groups = _groups(images.dims, filter.dims)
    *window, taken, features = shapes.require_rank(filter.dims, 4, "the filter")
    whole = Spec(None, (*_reach(window, dilations), taken and taken * groups, features))
    return _ungrouped_shape(images, whole, strides, padding)


def _reach(window: Sequence[Size], dilations: Sequence[int]) -> list[Size]:
    return [
        size and (size - 1) * rate + 1 for size, rate in zip(window, spatial(dilations, "rate"))
    ]


def lower_conv2d(
    ctx: Lowering,
    images: Value,
    filter: Value,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = UNDILATED,
) -> Value:
    steps, rates = spatial(strides, "strides"), spatial(dilations, "rate")
    layer = Layer.padded(images.shape, filter.shape, steps, padding, rates)
    return _lower_pass(ctx, passes.forward, layer, images, filter)


def _lower_pass(ctx: Lowering, compute: passes.Pass, layer: Layer, *inputs: Value) -> Value:
    return ctx.product(lambda a, b, **option: compute(layer._replace(**option), a, b), *inputs)


define(
    "conv2d",
    lower_conv2d,
    dtype=floating,
    shape=conv2d_shape,
    is_product=True,
    slow_in_cpu_loops=True,
)


def conv2d(
    input: Any,
    filter: Any,
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Slide a filter over a batch of images.

    Args:
        input: Of shape `[batch, height, width, channels]`.
        filter: Of shape `[height, width, channels, features]`. With a whole fraction of the
            channels, each group of that many makes its own share of the features.
        strides: `[1, down, across, 1]`.
        padding: `"SAME"` pads with zeros so that only the strides shrink the image; `"VALID"`
            does not pad.
        name: The node's name.
        dilations: The step between the filter's taps: one number, `[down, across]` or
            `[1, down, across, 1]`.
    """
    inputs = operands(input, filter, default=Types.float32)
    rates = per_axis(1 if dilations is None else dilations, "dilations")
    # Without the attribute, the gem and earlier releases can read the node.
    attrs = {} if rates == UNDILATED else {"dilations": rates}
    return apply("conv2d", *inputs, strides=strides, padding=padding, name=name, **attrs)


def atrous_conv2d(
    value: Any, filters: Any, rate: Any, padding: str, name: str | None = None
) -> Tensor:
    """`conv2d` with strides of 1, and `rate - 1` holes between the taps of the filters."""
    return conv2d(value, filters, (1, 1, 1, 1), padding, name, per_axis(rate, "rate"))


def _transposed_shape(
    sizes: Spec, filter: Spec, value: Spec, strides: Sequence[int], padding: str
) -> Dims:
    wanted = shapes.require_rank(shapes.as_dims(sizes.sizes()), 4, "the output")
    convolved = _ungrouped_shape(Spec(None, wanted), filter, strides, padding)
    if not shapes.compatible(convolved, value.dims):
        raise errors.ValueError(
            f"convolving an output of shape {show(wanted)} gives {show(convolved)}, "
            f"but the input has shape {show(value.dims)}"
        )
    return wanted


def _transposed(
    ctx: Lowering, sizes: Value, filter: Value, value: Value, strides: Sequence[int], padding: str
) -> Value:
    layer = Layer.padded(ints(sizes), filter.shape, spatial(strides, "strides"), padding)
    return _lower_pass(ctx, passes.input_gradient, layer, filter, value)


define(
    "conv2d_transpose",
    _transposed,
    dtype=lambda sizes, filter, value, **_: floating(value),
    shape=_transposed_shape,
    static=(0,),
    is_product=True,
    slow_in_cpu_loops=True,
)


def conv2d_transpose(
    value: Any,
    filter: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The transpose of the `conv2d` that takes images of `output_shape` to the shape of `value`.

    `filter` has shape `[height, width, output channels, input channels]`.
    """
    value, filter = operands(value, filter, default=Types.float32)
    sizes = integers(output_shape, value)
    if channel_axis(data_format) == 1:
        sizes = gather(sizes, [0, 2, 3, 1])
    attrs = {"strides": per_axis(strides, "strides", data_format), "padding": padding}

    def spread(images: Tensor, name: str | None) -> Tensor:
        return apply("conv2d_transpose", sizes, filter, images, name=name, **attrs)

    return with_channels_last(spread, value, data_format, name)


def _depthwise_shape(
    images: Spec,
    filter: Spec,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = UNDILATED,
) -> Dims:
    *window, channels, multiplier = shapes.require_rank(filter.dims, 4, "the filter")
    reach, features = _reach(window, dilations), channels and multiplier and channels * multiplier
    return _ungrouped_shape(images, Spec(None, (*reach, channels, features)), strides, padding)


def _depthwise(
    ctx: Lowering,
    images: Value,
    filter: Value,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = UNDILATED,
) -> Value:
    by_group = filter.reshape(*filter.shape[:2], 1, -1)
    return lower_conv2d(ctx, images, by_group, strides, padding, dilations)


define(
    "depthwise_conv2d",
    _depthwise,
    dtype=floating,
    shape=_depthwise_shape,
    is_product=True,
    slow_in_cpu_loops=True,
)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Convolve each channel by itself, with a `filter` of `[height, width, channels, multiplier]`.

    The result has `channels * multiplier` channels. `rate` spaces out the filter's taps.
    """
    input, filter = operands(input, filter, default=Types.float32)
    attrs = {
        "strides": per_axis(strides, "strides", data_format),
        "padding": padding,
        "dilations": per_axis(1 if rate is None else rate, "rate", data_format),
    }

    def convolve(images: Tensor, name: str | None) -> Tensor:
        return apply("depthwise_conv2d", images, filter, name=name, **attrs)

    return with_channels_last(convolve, input, data_format, name)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, then a `conv2d` that mixes the channels of each pixel.

    `pointwise_filter` has shape `[1, 1, channels * multiplier, features]`.
    """
    name = name or "separable_conv2d"
    input, spread, mixing = operands(
        input, depthwise_filter, pointwise_filter, default=Types.float32
    )
    if not shapes.compatible(dims_of(mixing), (1, 1, None, None)):
        raise errors.ValueError(f"the pointwise filter must be 1 by 1, but is {mixing!r}")
    steps = per_axis(strides, "strides", data_format)
    rates = per_axis(1 if rate is None else rate, "rate", data_format)

    def convolve(images: Tensor, last_name: str | None) -> Tensor:
        with composite(name, images):
            separate = depthwise_conv2d(images, spread, steps, padding, rates)
        return conv2d(separate, mixing, (1, 1, 1, 1), "VALID", last_name)

    return with_channels_last(convolve, input, data_format, name)
