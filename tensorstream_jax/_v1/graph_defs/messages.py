"""The protocol buffers of graphs and tensors."""

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import optional_dtype
from tensorstream_jax._core.literals import fit_to_shape, to_array
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.schemas import graph_class
from tensorstream_jax._formats.tensorflow.graphdef.values import read_tensor, write_tensor
from tensorstream_jax._ops.common.rules import all_encoded
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.deferred import deferred
from tensorstream_jax._v1.core.shapes import as_dims

__all__ = ["AttrValue", "GraphDef", "NodeDef", "make_ndarray", "make_tensor_proto"]


GraphDef = deferred("GraphDef", graph_class)
NodeDef = deferred("NodeDef", graph_class)
AttrValue = deferred("AttrValue", graph_class)


def as_graph_def(message: Any, what: str) -> Message:
    """`message` in our own class, since TensorFlow's and TensorBoard's do not mix with it."""
    if isinstance(message, GraphDef):
        return message
    if getattr(getattr(message, "DESCRIPTOR", None), "name", None) != "GraphDef":
        raise errors.TypeError(f"{what} must be a tf.GraphDef, not a {type(message).__name__}")
    return GraphDef.FromString(message.SerializeToString())


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Message:
    array = to_array(values, optional_dtype(unwrap(dtype)))
    if (dims := as_dims(shape)) is not None:
        if None in dims:
            raise errors.ValueError(f"a tensor needs a full shape, not {shape}")
        if verify_shape and dims != array.shape:
            raise errors.TypeError(f"expected shape {shape}, not {list(array.shape)}")
        array = fit_to_shape(array, tuple(size or 0 for size in dims))
    write_tensor(tensor := graph_class("TensorProto")(), array)
    return tensor


def make_ndarray(tensor: Message) -> Any:
    array = read_tensor(tensor).copy()
    return np.asarray(all_encoded(array), object) if array.dtype == object else array
