"""TensorFlow's convolutions and pools, and their gradients, in either layout and any padding."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.from_tf.arrays import pad_with
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import apply, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.filling import zeros
from tensorstream_jax._ops.array.joining import stack
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import pad, transpose
from tensorstream_jax._ops.nn import pooling  # noqa: F401
from tensorstream_jax._ops.nn.convolution import UNDILATED

# The axes of each layout in our order, which is NHWC.
_AXES = {"NHWC": [0, 1, 2, 3], "NCHW": [0, 2, 3, 1]}
Margins = list[list[int]]


def _windowed(name: str, op: str, roles: str, inputs: Any = lambda *given: given) -> Any:
    """Register an op type as one of ours, which knows neither NCHW nor explicit padding.

    `roles` has a letter for each of TensorFlow's inputs, and one for its result: `I` for what is
    shaped like the images, `S` for their sizes, `O` for what is shaped like the pooled or
    convolved images, and `-` for the rest. `inputs` turns TensorFlow's inputs into the op's.
    """

    @op_type(name)
    def make(
        *given: Tensor,
        padding: str,
        data_format: str = "NHWC",
        explicit_paddings: Sequence[int] = (),
        **per_axis: Sequence[int],
    ) -> Tensor:
        if (axes := _AXES.get(data_format)) is None:
            raise errors.NotImplementedError(f"{name} does not support {data_format=}")
        attrs: dict[str, Any] = {
            key: _reordered(sizes, axes, key) for key, sizes in per_axis.items()
        }
        if tuple(attrs.get("dilations", ())) == UNDILATED:
            del attrs["dilations"]
        tensors = [_transposed(x, axes) if r in "IO" else x for r, x in zip(roles, given)]
        margins = [[0, 0]] * 4
        if padding == "EXPLICIT":
            pairs = np.reshape(explicit_paddings, (-1, 2)).tolist()
            margins, padding = _reordered(pairs, axes, "explicit_paddings"), "VALID"
            if roles[0] == "I":
                tensors[0] = (_pad_lowest if "Max" in name else pad)(tensors[0], margins)
        if roles[0] == "S":
            tensors[0] = _padded_sizes(tensors, axes, margins)
        result = apply(op, *inputs(*tensors), padding=padding, **attrs)
        if roles[-1] == "I" and np.any(margins):
            result = result[tuple(slice(before, -after or None) for before, after in margins)]
        return result if roles[-1] == "-" else _transposed(result, np.argsort(axes).tolist())

    return make


def _reordered(values: Sequence[Any], axes: Sequence[int], what: str) -> list[Any]:
    if len(values) != len(axes):
        raise errors.ValueError(f"{what} must be for four axes, not {list(values)}")
    return [values[axis] for axis in axes]


def _transposed(images: Tensor, axes: Sequence[int]) -> Tensor:
    return images if axes == _AXES["NHWC"] else transpose(images, axes)


def _pad_lowest(images: Tensor, margins: Margins) -> Tensor:
    dtype = value_dtype(images)
    lowest = -np.inf if dtype.is_floating else np.iinfo(dtype.as_numpy_dtype).min
    return pad_with(images, margins, operands(images, lowest)[1])


def _padded_sizes(inputs: Sequence[Tensor], axes: Sequence[int], margins: Margins) -> Tensor:
    """A convolution's images may be given by their height and width alone."""
    sizes = inputs[0]
    if dims_of(sizes) == (2,):
        listed = [shape(inputs[2])[0], sizes[0], sizes[1], shape(inputs[1])[2]]
    elif axes == _AXES["NHWC"] and not np.any(margins):
        return sizes
    else:
        listed = [sizes[axis] for axis in axes]
    return stack([size + sum(pair) if any(pair) else size for size, pair in zip(listed, margins)])


def _blank_at(position: int) -> Callable[..., list[Tensor]]:
    """For an op of ours that takes a tensor where TensorFlow's takes just its sizes."""
    return lambda *given: [
        zeros(x, value_dtype(given[-1])) if at == position else x for at, x in enumerate(given)
    ]


_windowed("Conv2D", "conv2d", "I-O")
_windowed("Conv2DBackpropInput", "conv2d_backprop_input", "S-OI")
_windowed("Conv2DBackpropFilter", "conv2d_backprop_filter", "I-O-")
_windowed("DepthwiseConv2dNative", "depthwise_conv2d", "I-O")
_windowed("DepthwiseConv2dNativeBackpropInput", "depthwise_conv2d_input_grad", "S-OI", _blank_at(0))
_windowed(
    "DepthwiseConv2dNativeBackpropFilter", "depthwise_conv2d_filter_grad", "I-O-", _blank_at(1)
)
_windowed("AvgPool", "avg_pool", "IO")
_windowed("AvgPoolGrad", "avg_pool_grad", "SOI", _blank_at(0))
_windowed("MaxPoolGrad", "max_pool_grad", "I-OI", lambda images, _, g: (images, g))
_max_pool = _windowed("MaxPool", "max_pool", "IO")


@op_type("MaxPoolV2")
def _max_pool_v2(images: Tensor, ksize: Tensor, strides: Tensor, **attrs: Any) -> Any:
    return _max_pool(
        images, ksize=known(ksize, "ksize"), strides=known(strides, "strides"), **attrs
    )
