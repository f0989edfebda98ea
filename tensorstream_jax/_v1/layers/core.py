"""Fully connected layers, dropout and flattening."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._layers import core as engine
from tensorstream_jax._layers.weights import positive
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.layers.base import Layer, function_of
from tensorstream_jax._v1.layers.options import ZEROS, WeightOptions, activation_from
from tensorstream_jax._v1.nn.activations import bias_add
from tensorstream_jax._v1.ops.casting import cast
from tensorstream_jax._v1.ops.reshaping import identity, reshape
from tensorstream_jax._v1.ops.sources import get_static_value, is_tensor

__all__ = ["Dense", "Dropout", "Flatten", "dense", "dropout", "flatten"]


class Affine(Layer):
    """A linear map, which subclasses give, followed by a bias and an activation."""

    _layout = "NHWC"

    def __init__(self, activation: Any, use_bias: bool, bias: WeightOptions, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation, self.use_bias = activation_from(activation), use_bias
        self._bias_options = bias

    def _add_kernels(self, input_shape: TensorShape) -> int:
        """Make the map's variables, and return how many features it gives."""
        raise NotImplementedError

    def _map(self, inputs: Any) -> Any:
        raise NotImplementedError

    def _add(self, name: str, shape: Sequence[int], options: WeightOptions) -> Any:
        return self.add_weight(name, shape, **vars(options))

    def build(self, input_shape: Any) -> None:
        if self.dtype is not None and "float" not in self.dtype:
            raise errors.TypeError(f"layer {self.name!r} takes floats, not {self.dtype}; use cast")
        features = self._add_kernels(TensorShape(input_shape))
        self.bias = self._add("bias", [features], self._bias_options) if self.use_bias else None
        self.built = True

    def call(self, inputs: Any) -> Any:
        y = self._map(inputs)
        y = y if self.bias is None else bias_add(y, self.bias, self._layout)
        return y if self.activation is None else self.activation(y)


def feature_count(layer: Layer, input_shape: TensorShape, axis: int = -1) -> int:
    """The size of the input's axis on which the shapes of a layer's variables depend."""
    if input_shape.ndims is None or input_shape.ndims < 2 or input_shape[axis].value is None:
        raise errors.ValueError(
            f"layer {layer.name!r} needs a batch whose axis {axis} has a known size, "
            f"but its input has shape {input_shape}"
        )
    return int(input_shape[axis])


class Dense(Affine):
    def __init__(
        self,
        units: int,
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
        self.units = positive(int(units), "units")
        self._options = WeightOptions(kernel_initializer, kernel_regularizer, kernel_constraint)

    def _add_kernels(self, input_shape: TensorShape) -> int:
        sizes = [feature_count(self, input_shape), self.units]
        self.kernel = self._add("kernel", sizes, self._options)
        return self.units

    def _map(self, inputs: Any) -> Any:
        label = "MatMul" if inputs.shape.ndims == 2 else "Tensordot"
        return op(label)(mat_mul)(cast(inputs, self.dtype), self.kernel)


def as_switch(training: Any) -> Any:
    """`training` as a bool if it is known now, and else as a boolean scalar."""
    if is_tensor(training) and get_static_value(training) is None:
        return reshape(cast(training, "bool"), [])
    return bool(get_static_value(training))


class Dropout(Layer):
    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if not is_tensor(rate) and not 0 <= rate <= 1:
            raise errors.ValueError(f"rate must be between 0 and 1, not {rate}")
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Any, training: Any = False) -> Any:
        switch = as_switch(training)
        if switch is False or self.rate == 0:
            return identity(inputs)
        label = "dropout/SelectV2" if switch is True else "cond/Merge"
        return op(label)(engine.dropout)(inputs, self.rate, self.noise_shape, self.seed, switch)


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = data_format or "channels_last"

    def call(self, inputs: Any) -> Any:
        label = "ExpandDims" if inputs.shape.ndims == 1 else "Reshape"
        return op(label)(engine.flatten)(inputs, data_format=self.data_format)


dense = function_of(Dense, "dense")


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: Any = None,
) -> Any:
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Any:
    return Flatten(data_format, name=name)(inputs)
