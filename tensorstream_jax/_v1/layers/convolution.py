"""Layers that slide a kernel over sequences or images."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._layers.convolution import convolve_sequences, spread_images
from tensorstream_jax._layers.core import image_format
from tensorstream_jax._layers.weights import positive
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.nn.activations import channel_axis
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.layers.base import function_of
from tensorstream_jax._v1.layers.core import Affine, feature_count
from tensorstream_jax._v1.layers.options import ZEROS, WeightOptions
from tensorstream_jax._v1.nn import convolution as nn

__all__ = [
    "Conv1D", "Conv2D", "Conv2DTranspose", "SeparableConv2D", "conv1d", "conv2d",
    "conv2d_transpose", "separable_conv2d",
]  # fmt: skip


def per_axis(sizes: Any, rank: int, what: str) -> tuple[int, ...]:
    """One size for each of the axes along which a window slides."""
    given = tuple(wholes(sizes, what))
    if len(given) not in (1, rank) or min(given) < 1:
        raise errors.ValueError(f"{what} is a positive number or {rank} of them, not {sizes!r}")
    return given * (rank // len(given))


def checked_padding(padding: str, *others: str) -> str:
    if str(padding).lower() not in (known := ("valid", "same", *others)):
        raise errors.ValueError(f"padding is one of {', '.join(known)}, not {padding!r}")
    return padding.lower()


class _Convolution(Affine):
    rank = 2
    _options: WeightOptions

    def _set_windows(
        self, filters: int, size: Any, strides: Any, padding: str, data_format: str, rate: Any
    ) -> None:
        self.filters = positive(int(filters), "filters")
        self.kernel_size = per_axis(size, self.rank, "kernel_size")
        self.strides = per_axis(strides, self.rank, "strides")
        self.dilation_rate = per_axis(rate, self.rank, "dilation_rate")
        self.padding = checked_padding(padding, *["causal"] * (self.rank == 1))
        self.data_format, self._layout = data_format, image_format(data_format.lower())
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise errors.ValueError("strides and dilation_rate cannot both be above 1")

    def _channels(self, input_shape: TensorShape) -> int:
        if input_shape.ndims != self.rank + 2:
            raise errors.ValueError(
                f"layer {self.name!r} takes rank {self.rank + 2}, not shape {input_shape}"
            )
        return feature_count(self, input_shape, channel_axis(self._layout))

    def _add_kernels(self, input_shape: TensorShape) -> int:
        sizes = [*self.kernel_size, self._channels(input_shape), self.filters]
        self.kernel = self._add("kernel", sizes, self._options)
        return self.filters


class Conv1D(_Convolution):
    rank = 1

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        bias = WeightOptions(bias_initializer, bias_regularizer, bias_constraint)
        super().__init__(activation, use_bias, bias, **kwargs)
        self._set_windows(filters, kernel_size, strides, padding, data_format, dilation_rate)
        self._options = WeightOptions(kernel_initializer, kernel_regularizer, kernel_constraint)

    def _map(self, inputs: Any) -> Any:
        options = *self.strides, self.padding.upper(), self._layout, *self.dilation_rate
        return op("Conv1D/Squeeze")(convolve_sequences)(inputs, self.kernel, *options)


class Conv2D(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = (1, 1),
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = (1, 1),
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        bias = WeightOptions(bias_initializer, bias_regularizer, bias_constraint)
        super().__init__(activation, use_bias, bias, **kwargs)
        self._set_windows(filters, kernel_size, strides, padding, data_format, dilation_rate)
        self._options = WeightOptions(kernel_initializer, kernel_regularizer, kernel_constraint)

    def _map(self, inputs: Any) -> Any:
        options = {"data_format": self._layout, "dilations": self.dilation_rate}
        return nn.conv2d(inputs, self.kernel, self.strides, self.padding.upper(), **options)


class Conv2DTranspose(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = (1, 1),
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        bias = WeightOptions(bias_initializer, bias_regularizer, bias_constraint)
        super().__init__(activation, use_bias, bias, **kwargs)
        self._set_windows(filters, kernel_size, strides, padding, data_format, 1)
        self._options = WeightOptions(kernel_initializer, kernel_regularizer, kernel_constraint)

    def _add_kernels(self, input_shape: TensorShape) -> int:
        sizes = [*self.kernel_size, self.filters, self._channels(input_shape)]
        self.kernel = self._add("kernel", sizes, self._options)
        return self.filters

    def _map(self, inputs: Any) -> Any:
        options = self.strides, self.padding.upper(), self._layout
        return op("conv2d_transpose")(spread_images)(inputs, self.kernel, *options)


class SeparableConv2D(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = (1, 1),
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = (1, 1),
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        bias = WeightOptions(bias_initializer, bias_regularizer, bias_constraint)
        super().__init__(activation, use_bias, bias, **kwargs)
        self._set_windows(filters, kernel_size, strides, padding, data_format, dilation_rate)
        self._depthwise = WeightOptions(
            depthwise_initializer, depthwise_regularizer, depthwise_constraint
        )
        self._pointwise = WeightOptions(
            pointwise_initializer, pointwise_regularizer, pointwise_constraint
        )
        self.depth_multiplier = positive(depth_multiplier, "depth_multiplier")

    def _add_kernels(self, input_shape: TensorShape) -> int:
        channels = self._channels(input_shape)
        sizes = [*self.kernel_size, channels, self.depth_multiplier]
        self.depthwise_kernel = self._add("depthwise_kernel", sizes, self._depthwise)
        sizes = [1, 1, channels * self.depth_multiplier, self.filters]
        self.pointwise_kernel = self._add("pointwise_kernel", sizes, self._pointwise)
        return self.filters

    def _map(self, inputs: Any) -> Any:
        kernels = self.depthwise_kernel, self.pointwise_kernel
        options = self.strides, self.padding.upper(), self.dilation_rate
        return nn.separable_conv2d(inputs, *kernels, *options, data_format=self._layout)


conv1d = function_of(Conv1D, "conv1d")
conv2d = function_of(Conv2D, "conv2d")
conv2d_transpose = function_of(Conv2DTranspose, "conv2d_transpose")
separable_conv2d = function_of(SeparableConv2D, "separable_conv2d")
