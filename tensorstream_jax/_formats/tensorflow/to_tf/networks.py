"""Activations, losses, convolutions, images and the optimizers' updates."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape
from tensorstream_jax._formats.tensorflow.op_types import BY_OP
from tensorstream_jax._formats.tensorflow.to_tf.table import (
    broadcast_like,
    declared,
    index,
    same_shape,
    spells,
)
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._ops.nn.resampling import METHODS


@spells("softmax", "log_softmax")
def _softmax(w: Writer, node: Operation, x: Ref, axis: int = -1) -> Ref:
    if axis == -1 or axis + 1 == x.rank:
        return w("Softmax" if node.operation == "softmax" else "LogSoftmax", x)
    shifted = w("Sub", x, w("StopGradient", w("Max", x, axis, keep_dims=True)))
    powers = w("Exp", shifted)
    total = w("Sum", powers, axis, keep_dims=True)
    if node.operation == "softmax":
        return w("RealDiv", powers, total)
    return w("Sub", shifted, w("Log", total))


@spells("softmax_cross_entropy_with_logits_v2", "sparse_softmax_cross_entropy_with_logits")
def _cross_entropy(w: Writer, node: Operation, logits: Ref, labels: Ref) -> Ref | list[Ref]:
    """TensorFlow's ops take one example to a row."""
    sparse = node.operation.startswith("sparse")
    if logits.rank == 2 and (sparse or labels.rank == 2):
        return declared(w, node, logits, index(w, labels) if sparse else labels)
    if not sparse and not same_shape(logits, labels):
        both = w("AddV2", logits, labels)
        logits, labels = broadcast_like(w, logits, both), broadcast_like(w, labels, both)
    shape = w.shape(logits)
    rows = w("Pack", [-1, w("StridedSlice", shape, [-1], [0], [1], shrink_axis_mask=1)])
    labels = w("Reshape", index(w, labels), [-1]) if sparse else w("Reshape", labels, rows)
    flat = declared(w, node, w("Reshape", logits, rows), labels)
    leading = w("StridedSlice", shape, [0], [-1], [1])
    return [w("Reshape", flat, leading), w("Reshape", flat.at(1), shape)]


@spells("conv2d_transpose", "conv2d_backprop_input")
def _spread(w: Writer, node: Operation, sizes: Ref, filter: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("Conv2DBackpropInput", w.integers(sizes), filter, g, **attrs)


@spells("depthwise_conv2d")
def _depthwise(w: Writer, node: Operation, images: Ref, filter: Ref, **attrs: Any) -> Ref:
    """Without oneDNN, TensorFlow's own op takes neither a rate nor unequal strides."""
    if attrs["strides"][1] == attrs["strides"][2] and max(attrs.get("dilations", [1])) == 1:
        return declared(w, node, images, filter, **attrs)
    window = w("StridedSlice", w.shape(filter), [0], [2], [1])
    by_group = w("Reshape", filter, w("ConcatV2", [window, w.constant([1, -1], Types.int32)], 0))
    return w("Conv2D", images, by_group, **attrs)


@spells(*METHODS)
def _resize(w: Writer, node: Operation, images: Ref, size: Ref, **attrs: Any) -> Ref:
    return declared(w, node, images, w.integers(size), **attrs)


@spells("decode_image")
def _decode(w: Writer, node: Operation, contents: Ref, channels: int = 0) -> Ref:
    """This op reads PNG too, and unlike `DecodeImage` it gives a known rank."""
    return w("DecodeJpeg", contents, channels=channels, dct_method="INTEGER_ACCURATE")


@spells("assign")
def _assign(w: Writer, node: Operation, variable: Ref, value: Ref) -> Ref:
    return w("Assign", variable, value, validate_shape=same_shape(variable))


@spells("assign_add", "assign_sub")
def _accumulate(w: Writer, node: Operation, variable: Ref, value: Ref) -> Ref:
    return declared(w, node, variable, broadcast_like(w, value, variable))


@spells(*(name for name in BY_OP if name.startswith("apply_")))
def _update(w: Writer, node: Operation, variable: Ref, *others: Ref, **attrs: Any) -> Ref:
    if not variable.dtype.is_floating:
        raise errors.NotImplementedError("TensorFlow's optimizers update only floats")
    slot_count = node_def(node).op.written(len(others) + 1) - 1
    slots = others[:slot_count]
    dtype = (slots or [variable])[0].dtype
    values = [w.cast(x, dtype) for x in others[slot_count:]]
    gradient = len(values) - (2 if node.operation == "apply_momentum" else 1)
    if any(value.rank for position, value in enumerate(values) if position != gradient):
        raise errors.NotImplementedError("TensorFlow's optimizers take only scalar settings")
    values[gradient] = broadcast_like(w, values[gradient], variable)
    if dtype == variable.dtype:
        return declared(w, node, variable, *slots, *values, **attrs)
    # TensorFlow's rules take one dtype, so they update a copy that is as wide as the slots.
    copy = w("VariableV2", dtype=dtype, shape=Shape(variable.dims), gives=dtype)
    filled = w("Assign", copy, w.cast(variable, dtype), validate_shape=same_shape(variable))
    with w.within(w.scope, [filled]):
        updated = declared(w, node, copy, *slots, *values, **attrs)
    return w(
        "Assign",
        variable,
        w("Cast", updated._replace(spec=copy.spec), DstT=variable.dtype, gives=variable.dtype),
    )
