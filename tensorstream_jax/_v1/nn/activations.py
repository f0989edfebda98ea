"""Activations, biases and dropout."""

from numbers import Real
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import as_type
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.unary import sigmoid
from tensorstream_jax._ops.nn import activations
from tensorstream_jax._v1.core.calls import alike, either, op

__all__ = [
    "bias_add", "crelu", "dropout", "elu", "leaky_relu", "log_softmax", "relu", "relu6",
    "relu_layer", "selu", "silu", "softmax", "softplus", "softsign", "swish", "xw_plus_b",
]  # fmt: skip


@op("Relu")
def relu(features: Any, name: Any = None) -> Any:
    return activations.relu(features)


@op("Relu6")
def relu6(features: Any, name: Any = None) -> Any:
    return activations.relu6(features)


@op("CRelu", result="Relu")
def crelu(features: Any, name: Any = None, axis: Any = -1) -> Any:
    x = convert_to_tensor(features)
    return activations.relu(concat([x, -x], axis))


@op("LeakyRelu")
def leaky_relu(features: Any, alpha: Any = 0.2, name: Any = None) -> Any:
    return activations.leaky_relu(features, alpha)


@op("Elu")
def elu(features: Any, name: Any = None) -> Any:
    return activations.elu(features)


@op("Selu")
def selu(features: Any, name: Any = None) -> Any:
    return activations.selu(features)


@op("Softplus")
def softplus(features: Any, name: Any = None) -> Any:
    return activations.softplus(features)


@op("Softsign")
def softsign(features: Any, name: Any = None) -> Any:
    x = convert_to_tensor(features)
    return x / (abs(x) + 1)


@op("IdentityN")
def swish(features: Any, beta: Any = 1.0) -> Any:
    x = convert_to_tensor(features)
    return x * sigmoid(as_type(beta, value_dtype(x)) * x)


silu = swish


@op("Softmax")
def softmax(logits: Any, axis: Any = None, name: Any = None, dim: Any = None) -> Any:
    return activations.softmax(logits, either("axis", axis, "dim", dim))


@op("LogSoftmax")
def log_softmax(logits: Any, axis: Any = None, name: Any = None, dim: Any = None) -> Any:
    return activations.log_softmax(logits, either("axis", axis, "dim", dim))


def image_layout(data_format: str | None) -> str:
    """`"NHWC"` or `"NCHW"`, for a format of any rank such as `"NWC"`."""
    if data_format is None or (data_format.startswith("N") and data_format[1:].endswith("C")):
        return "NHWC"
    if not data_format.startswith("NC"):
        raise errors.ValueError(f"data_format must be 'N...C' or 'NC...', not {data_format!r}")
    return "NCHW"


@op("BiasAdd")
def bias_add(value: Any, bias: Any, data_format: Any = None, name: Any = None) -> Any:
    x, bias = alike(value, bias)
    return activations.bias_add(x, bias, image_layout(data_format))


def _affine(x: Any, weights: Any, biases: Any) -> Tensor:
    x, weights, biases = alike(x, weights, biases)
    return activations.bias_add(mat_mul(x, weights), biases)


@op("xw_plus_b")
def xw_plus_b(x: Any, weights: Any, biases: Any, name: Any = None) -> Any:
    return _affine(x, weights, biases)


@op("relu_layer")
def relu_layer(x: Any, weights: Any, biases: Any, name: Any = None) -> Any:
    return activations.relu(_affine(x, weights, biases))


@op("dropout", result="SelectV2")
def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: Any = None,
    name: Any = None,
    rate: Any = None,
) -> Any:
    if either("rate", rate, "keep_prob", keep_prob) is None:
        raise errors.ValueError("dropout needs a rate or a keep_prob")
    if isinstance(rate, Real) and not 0 <= float(rate) < 1:
        raise errors.ValueError(f"rate must be in [0, 1), not {rate}")
    return activations.dropout(x, keep_prob if rate is None else 1 - rate, noise_shape, seed)
