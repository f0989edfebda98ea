"""The ops of gradient graphs that were built by hand: the gem's, and those read from TensorFlow."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.to_tf.arrays import subscript_bounds
from tensorstream_jax._formats.tensorflow.to_tf.table import broadcast_like, index, spells
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.nodes import Operation

spells("tanh_grad")(lambda w, node, x: w("Sub", 1, w("Square", w("Tanh", x))))
spells("rsqrt_grad")(lambda w, node, y, g: w("Mul", w("Mul", g, -0.5), w("Pow", y, 3)))
spells("bias_add_grad")(lambda w, node, g, **attrs: w("BiasAddGrad", g, **attrs))


@spells("sigmoid_grad")
def _sigmoid_grad(w: Writer, node: Operation, x: Ref, g: Ref) -> Ref:
    y = w("Sigmoid", x)
    return w("Mul", w("Mul", g, y), w("Sub", 1, y))


@spells("softmax_grad")
def _softmax_grad(w: Writer, node: Operation, x: Ref, g: Ref) -> Ref:
    y = w("Softmax", x)
    return w("Mul", y, w("Sub", g, w("Sum", w("Mul", g, y), -1, keep_dims=True)))


@spells("case_grad")
def _case_grad(w: Writer, node: Operation, branch: Ref, predicates: Ref, _: Ref, g: Ref) -> Ref:
    flags = w.integers(predicates, 1)
    first = w("ArgMax", flags, 0, output_type=Types.int32)
    chosen = w("Sub", w("Mul", w("AddV2", first, 1), w("Max", flags, 0)), 1)
    return w("SelectV2", w("Equal", chosen, w.integers(branch), gives=Types.boolean), g, 0)


@spells("gather_grad")
def _gather_grad(w: Writer, node: Operation, g: Ref, indices: Ref, sizes: Ref) -> Ref:
    sizes = w.integers(sizes, 1)
    row = w("StridedSlice", sizes, [1], [0], [1], end_mask=1)
    rows = w("BroadcastTo", g, w("ConcatV2", [w.shape(indices), row], 0))
    return w("UnsortedSegmentSum", rows, index(w, indices), w("GatherV2", sizes, 0, 0))


@spells("strided_slice_grad")
def _strided_slice_grad(w: Writer, node: Operation, *inputs: Ref) -> Ref:
    return w("StridedSliceGrad", *(w.integers(x, 1) for x in inputs[:-1]), inputs[-1])


@spells("subscript_grad")
def _subscript_grad(
    w: Writer, node: Operation, x: Ref, bounds: Ref, offsets: Ref, g: Ref, pattern: Sequence[str]
) -> Ref:
    limits, masks = subscript_bounds(w, bounds, offsets, pattern)
    return w("StridedSliceGrad", w.shape(x), *limits, g, **masks)


@spells("conv2d_backprop_filter")
def _filter_grad(w: Writer, node: Operation, x: Ref, sizes: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("Conv2DBackpropFilter", x, w.integers(sizes), g, **attrs)


@spells("depthwise_conv2d_input_grad")
def _depthwise_input(w: Writer, node: Operation, x: Ref, filter: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("DepthwiseConv2dNativeBackpropInput", w.shape(x), filter, g, **attrs)


@spells("depthwise_conv2d_filter_grad")
def _depthwise_filter(w: Writer, node: Operation, x: Ref, filter: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("DepthwiseConv2dNativeBackpropFilter", x, w.shape(filter), g, **attrs)


@spells("max_pool_grad")
def _max_pool_grad(w: Writer, node: Operation, x: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("MaxPoolGrad", x, w("MaxPool", x, **attrs), g, **attrs)


@spells("avg_pool_grad")
def _avg_pool_grad(w: Writer, node: Operation, x: Ref, g: Ref, **attrs: Any) -> Ref:
    return w("AvgPoolGrad", w.shape(x), g, **attrs)


@spells("broadcast_gradient_args")
def _broadcast_axes(w: Writer, node: Operation, *sizes: Ref) -> list[Ref]:
    """TensorFlow also lists the axes where both sizes are 1, which the gem does not."""
    vectors = [w.integers(item, 1) for item in sizes]
    listed, ranks = w("BroadcastGradientArgs", *vectors), [w("Size", item) for item in vectors]

    def axes(own: int) -> Ref:
        lacking = w("Range", 0, w("Maximum", w("Sub", ranks[1 - own], ranks[own]), 0), 1)
        return w("ListDiff", listed.at(own), w("ListDiff", listed.at(1 - own), lacking))

    return [axes(0), axes(1)]


@spells("broadcast_transform")
def _broadcast_both(w: Writer, node: Operation, a: Ref, b: Ref) -> list[Ref]:
    both = w("Equal", a, w.cast(b, a.dtype), gives=Types.boolean)
    return [broadcast_like(w, a, both), broadcast_like(w, b, both)]


@spells("truncate")
def _truncate(w: Writer, node: Operation, x: Ref, sizes: Ref) -> Ref:
    if x.rank == 0:
        return x
    ends = w.integers(sizes, 1)
    return w("StridedSlice", x, w("ZerosLike", ends), ends, w("OnesLike", ends))
