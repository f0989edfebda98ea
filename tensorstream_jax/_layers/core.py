"""Fully connected layers, flattening and dropout."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, operands
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._layers.weights import (
    Transform,
    checked_activation,
    known_size,
    layer_scope,
    positive,
    weight,
)
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import reshape, transpose
from tensorstream_jax._ops.common.options import real
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.control.branching import cond
from tensorstream_jax._ops.math.binary import add
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.reductions import reduce_prod
from tensorstream_jax._ops.nn import activations
from tensorstream_jax._ops.state.initializers import zeros_initializer


class Dense:
    """`activation(inputs @ kernel + bias)` over the last axis. Every call shares the variables.

    Args:
        units: The size of the result's last axis.
        activation: A function of a tensor, such as `nn.relu`.
        use_bias: Whether there is a bias.
        kernel_initializer: By default the variable scope's, else Glorot's.
        bias_initializer: By default zeros.
        trainable: Whether optimizers update the variables by default.
        name: The variables' scope; by default `dense`, then `dense_1`.
        reuse: Take the variables that the scope already has.
        kernel_regularizer: Maps the kernel to a loss, kept in `GraphKeys.REGULARIZATION_LOSSES`.
        bias_regularizer: Likewise for the bias.

    Attributes:
        kernel: The weights, which the first call makes.
        bias: Likewise; `None` without `use_bias`.
    """

    def __init__(
        self,
        units: int,
        activation: Transform | None = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        trainable: bool = True,
        name: str | None = None,
        reuse: bool | None = None,
        *,
        kernel_regularizer: Transform | None = None,
        bias_regularizer: Transform | None = None,
    ) -> None:
        self.units, self.activation = positive(units, "units"), checked_activation(activation)
        self.use_bias, self.trainable = bool(use_bias), bool(trainable)
        self.kernel: Variable | None = None
        self.bias: Variable | None = None
        self._name, self._reuse = name, reuse
        if bias_initializer is None:
            bias_initializer = zeros_initializer()
        self._kernel_options = kernel_initializer, self.trainable, kernel_regularizer
        self._bias_options = bias_initializer, self.trainable, bias_regularizer

    @property
    def variables(self) -> list[Variable]:
        """The kernel and the bias, once they exist."""
        return [variable for variable in (self.kernel, self.bias) if variable is not None]

    def __call__(self, inputs: Any) -> Any:
        (x,) = operands(inputs, default=Types.float32)
        floating(spec_of(x))
        if self.kernel is None:
            features = known_size(x, -1)
            with layer_scope(x, self._name, "dense", self._reuse):
                self.kernel = weight("kernel", [features, self.units], x, *self._kernel_options)
                if self.use_bias:
                    self.bias = weight("bias", [self.units], x, *self._bias_options)
        with composite(self.kernel.name.rpartition("/")[0].rpartition("/")[2], x):
            y = mat_mul(x[None], self.kernel)[0] if x.rank == 1 else mat_mul(x, self.kernel)
            y = y if self.bias is None else add(y, self.bias)
            return y if self.activation is None else self.activation(y)


def dense(inputs: Any = None, units: int | None = None, *args: Any, **options: Any) -> Any:
    """A new `Dense` layer applied to `inputs`; without `inputs`, the layer itself."""
    if units is None:
        raise errors.TypeError("dense needs units")
    layer = Dense(units, *args, **options)
    return layer if inputs is None else layer(inputs)


def flatten(inputs: Any, name: str | None = None, data_format: str = "channels_last") -> Tensor:
    """`inputs` as a matrix with one row for each example. `"channels_first"` are moved last."""
    with composite(name or "flatten", inputs):
        (x,) = operands(inputs)
        if x.rank == 0:
            raise errors.ValueError(f"cannot flatten the scalar {x!r}")
        if image_format(data_format) == "NCHW" and (x.rank or 0) > 2:
            x = transpose(x, [0, *range(2, x.rank or 0), 1])
        known = shapes.element_count((dims := dims_of(x)) and dims[1:])
        sizes = [shape(x)[0], reduce_prod(shape(x)[1:]) if known is None else known]
    return reshape(x, sizes, name=name or "flatten")


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: str | None = None,
) -> Any:
    """While `training`, a bool or a tensor, zero the share `rate` of elements and scale the rest.

    `noise_shape`, in which `None` is the size of `inputs`, lets elements share a draw.
    """
    if not isinstance(rate, Tensor) and not 0 <= real(rate, "rate") < 1:
        raise errors.ValueError(f"rate must be in [0, 1), not {rate}")
    with composite(name or "dropout", inputs, rate, training):
        (x,) = operands(inputs, default=Types.float32)
        if isinstance(noise_shape, list | tuple):
            noise_shape = [shape(x)[i] if n is None else n for i, n in enumerate(noise_shape)]

        def dropped() -> Tensor:
            return activations.dropout(x, 1 - rate, noise_shape, seed)

        if isinstance(training, Tensor):
            return cond(training, dropped, lambda: x)
        return dropped() if training else x


def image_format(data_format: str) -> str:
    formats = {"channels_last": "NHWC", "channels_first": "NCHW"}
    if data_format not in formats:
        raise errors.ValueError(f"data_format is one of {', '.join(formats)}, not {data_format!r}")
    return formats[data_format]
