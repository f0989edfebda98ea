"""TensorFlow's ops for neural networks, where they are not simply ours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops import filling
from tensorstream_jax._ops.activations import channel_axis, log_softmax, relu, softmax
from tensorstream_jax._ops.binary import logical_and
from tensorstream_jax._ops.gathering import where
from tensorstream_jax._ops.measuring import rank
from tensorstream_jax._ops.reductions import reduce_sum
from tensorstream_jax._ops.tensorflow.pull_back import define_pull_back
from tensorstream_jax._ops.tensorflow.table import op_type
from tensorstream_jax._ops.unary import sign

op_type("Relu(T)")(relu)
op_type("Softmax(T)")(softmax)
op_type("LogSoftmax(T)")(log_softmax)
op_type("ReluGrad(T, T)")(lambda g, x: where(x > 0, g, 0))
op_type("Relu6Grad(T, T)")(lambda g, x: where(logical_and(x > 0, x < 6), g, 0))


@op_type("BiasAddGrad(T)")
def _bias_gradient(g: Tensor, *, data_format: str = "NHWC") -> Tensor:
    others = filling.range(0, rank(g) - 1)
    return reduce_sum(g, others if channel_axis(data_format) == -1 else others + sign(others))


def _windowed(op: str, *inputs: Tensor, padding: str, **sizes: Any) -> Tensor:
    if padding == "EXPLICIT":
        raise errors.NotImplementedError("explicit padding is not supported")
    return apply(op, *inputs, padding=padding, **sizes)


def _blank(sizes: Tensor, like: Tensor) -> Tensor:
    return filling.zeros(sizes, value_dtype(like))


def _convolution(name: str, op: str, prefix: str) -> None:
    """Register a convolution's type, and those of its gradients, which start with `prefix`."""
    define_pull_back(f"{op}_input_grad", op, 0)
    define_pull_back(f"{op}_filter_grad", op, 1)

    @op_type(f"{name}(T, T)")
    def forward(images: Tensor, filter: Tensor, *, strides: Sequence[int], padding: str) -> Tensor:
        return _windowed(op, images, filter, strides=strides, padding=padding)

    @op_type(f"{prefix}Input(int32, T, T)")
    def in_images(
        sizes: Tensor, filter: Tensor, g: Tensor, *, strides: Sequence[int], padding: str
    ) -> Tensor:
        inputs = _blank(sizes, g), filter, g
        return _windowed(f"{op}_input_grad", *inputs, strides=strides, padding=padding)

    @op_type(f"{prefix}Filter(T, int32, T)")
    def in_filter(
        images: Tensor, sizes: Tensor, g: Tensor, *, strides: Sequence[int], padding: str
    ) -> Tensor:
        inputs = images, _blank(sizes, g), g
        return _windowed(f"{op}_filter_grad", *inputs, strides=strides, padding=padding)


_convolution("Conv2D", "conv2d", "Conv2DBackprop")
