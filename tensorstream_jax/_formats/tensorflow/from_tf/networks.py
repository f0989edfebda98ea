"""TensorFlow's ops for neural networks, where they are not simply ours."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._formats.tensorflow.from_tf.table import op_type
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import zeros
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import shape, size
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.math.binary import logical_and, maximum
from tensorstream_jax._ops.math.reductions import reduce_mean, reduce_sum
from tensorstream_jax._ops.math.unary import rsqrt, sigmoid, square
from tensorstream_jax._ops.nn import (
    convolution,
    pooling,  # noqa: F401
)
from tensorstream_jax._ops.nn.activations import leaky_relu, log_softmax, relu, softmax

op_type("Relu")(relu)
op_type("Softmax")(softmax)
op_type("LogSoftmax")(log_softmax)
op_type("LeakyRelu")(lambda x, *, alpha=0.2: leaky_relu(x, alpha))
op_type("L2Loss")(lambda x: reduce_sum(square(x) * 0.5))
op_type("ReluGrad")(lambda g, x: where(x > 0, g, 0))
op_type("Relu6Grad")(lambda g, x: where(logical_and(x > 0, x < 6), g, 0))
op_type("LeakyReluGrad")(lambda g, x, *, alpha=0.2: where(x > 0, g, g * alpha))
op_type("EluGrad")(lambda g, y: where(y < 0, g * (y + 1), g))
op_type("SoftplusGrad")(lambda g, x: g * sigmoid(x))


@op_type("BiasAddGrad")
def _bias_gradient(g: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return apply("bias_add_grad", g, data_format=data_format)


@op_type("Conv2D")
def _conv2d(
    images: Tensor,
    filter: Tensor,
    *,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Tensor:
    """With one channel to a group it is a depthwise convolution, which may be dilated."""
    if all(rate == 1 for rate in dilations):
        return apply("conv2d", images, filter, strides=strides, padding=padding)
    if require_rank(dims_of(filter), 4, "the filter")[2] != 1:
        raise errors.NotImplementedError(
            f"Conv2D supports dilations={list(dilations)} only for a filter of one channel"
        )
    by_channel = reshape(filter, [shape(filter)[0], shape(filter)[1], shape(images)[3], -1])
    return convolution.depthwise_conv2d(images, by_channel, strides, padding, dilations)


@op_type("FusedBatchNorm", "FusedBatchNormV3")
def _batch_norm(
    images: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-4,
    is_training: bool = True,
) -> list[Tensor]:
    """The result, the statistics to keep, and those that were used."""
    x, kept_variance = cast(images, value_dtype(scale)), variance
    if is_training:
        mean = reduce_mean(x, [0, 1, 2])
        variance = reduce_mean(square(x - mean), [0, 1, 2])
        count = cast(size(x) // size(mean), value_dtype(x))
        kept_variance = variance * count / maximum(count - 1, 1)
    result = (x - mean) * (scale * rsqrt(variance + epsilon)) + offset
    return [cast(result, value_dtype(images)), mean, kept_variance, mean, variance, mean[:0]]


def _blank(sizes: Tensor, like: Tensor) -> Tensor:
    return zeros(sizes, value_dtype(like))


def _with_all_sizes(sizes: Tensor, filter: Tensor, g: Tensor) -> tuple[Tensor, ...]:
    """The images may be given by their height and width alone."""
    if dims_of(sizes) == (2,):
        sizes = concat([shape(g)[:1], sizes, shape(filter)[2:3]], 0)
    return sizes, filter, g


def _kernel_gradient(name: str, op: str, inputs: Any) -> None:
    """Register a gradient of a convolution. `inputs` turns TensorFlow's inputs into the op's."""

    @op_type(name)
    def make(*given: Tensor, strides: Sequence[int], padding: str) -> Tensor:
        return apply(op, *inputs(*given), strides=strides, padding=padding)


def _pool_gradient(name: str, op: str, inputs: Any) -> None:
    @op_type(name)
    def make(*given: Tensor, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Tensor:
        return apply(f"{op}_grad", *inputs(*given), ksize=ksize, strides=strides, padding=padding)


_kernel_gradient("Conv2DBackpropInput", "conv2d_backprop_input", _with_all_sizes)
_kernel_gradient("Conv2DBackpropFilter", "conv2d_backprop_filter", lambda *xs: xs)
_kernel_gradient(
    "DepthwiseConv2dNativeBackpropInput",
    "depthwise_conv2d_input_grad",
    lambda sizes, filter, g: (_blank(sizes, g), filter, g),
)
_kernel_gradient(
    "DepthwiseConv2dNativeBackpropFilter",
    "depthwise_conv2d_filter_grad",
    lambda images, sizes, g: (images, _blank(sizes, g), g),
)
_pool_gradient("MaxPoolGrad", "max_pool", lambda images, _, g: (images, g))
_pool_gradient("AvgPoolGrad", "avg_pool", lambda sizes, g: (_blank(sizes, g), g))
