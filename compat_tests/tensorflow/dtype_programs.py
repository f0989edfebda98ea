"""A use of each op that can be exported, for any dtype that the op takes.

Each takes two matrices of shape [2, 4], of which the second has no zeros.
"""

import numpy as np

import tensorstream_jax as ts
from tensorstream_jax._formats.tensorflow.from_tf.building import build

_UNARY = """abs negate sign square reciprocal sqrt rsqrt exp log log1p sin cos tan sec asin acos
atan tanh sigmoid floor ceil round erf is_nan is_finite logical_not identity stop_gradient
zeros_like ones_like shape size rank transpose where reduce_sum reduce_prod reduce_mean reduce_max
reduce_min reduce_any reduce_all argmax argmin cumsum cumprod squeeze expand_dims unstack
sinh cosh asinh acosh atanh expm1 lgamma is_inf"""
_BINARY = """add sub mul div floor_div mod squared_difference maximum minimum equal not_equal less
less_equal greater greater_equal logical_and logical_or atan2"""
_ACTIVATIONS = "relu relu6 elu softplus softmax log_softmax l2_loss top_k"
_TARGETS = "float16 bfloat16 float32 float64 int8 uint8 int16 uint16 int32 int64 boolean"
_WINDOWS = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def image(x):
    return ts.reshape(x, [1, 2, 2, 2])


def digits(x, *values):
    """Sizes or indices, in the dtype of `x`."""
    return ts.constant(np.array(values[0] if len(values) == 1 else values), x.dtype)


def written(write):
    def program(a, b):
        variable = ts.variable(a)
        with ts.control_dependencies([variable.initializer]):
            return write(variable, b)

    return program


def theirs(op_type, *inputs, **attrs):
    """An op that only an imported graph holds."""
    return build(op_type, inputs, attrs)


ON_VALUES = {
    **{name: lambda a, b, name=name: getattr(ts, name)(a) for name in _UNARY.split()},
    **{name: getattr(ts, name) for name in _BINARY.split()},
    **{name: lambda a, b, name=name: getattr(ts.nn, name)(a) for name in _ACTIVATIONS.split()},
    "cast": lambda a, b: [ts.cast(b[1], dtype) for dtype in _TARGETS.split()],
    "pow": lambda a, b: ts.pow(a, digits(a, 3)),
    "add_n": lambda a, b: [ts.add_n([a, b, a]), ts.add_n([a, b[0]])],
    "row means": lambda a, b: [ts.reduce_mean(a, 1), ts.reduce_mean(ts.tile(a, [300, 1]), 0)],
    "long sums": lambda a, b: ts.reduce_sum(ts.ones([5000, 2], a.dtype) * b[0, :2], 0),
    "matmul": lambda a, b: ts.matmul(a, b, transpose_b=True),
    "batch matmul": lambda a, b: ts.matmul(a[None], b, transpose_a=True),
    "einsum": lambda a, b: [ts.einsum("ij,kj", a, b), ts.einsum("ij->j", a)],
    "tensordot": lambda a, b: ts.tensordot(a, b, 2),
    "in_top_k": lambda a, b: ts.nn.in_top_k(a, [0, 3], 2),
    "fill": lambda a, b: ts.fill([2], a[0, 0]),
    "constant fills": lambda a, b: [ts.zeros([2], a.dtype), ts.ones([2], a.dtype)],
    "eye": lambda a, b: ts.eye(2, dtype=a.dtype),
    "range": lambda a, b: ts.range(digits(a, 1), digits(a, 7), digits(a, 2), dtype=a.dtype),
    "linspace": lambda a, b: ts.linspace(a[0, 0], b[0, 0], 3),
    "one_hot": lambda a, b: ts.one_hot([1, 0], 2, a[0, 0], b[0, 0]),
    "gather": lambda a, b: [ts.gather(a, [3, 0], axis=1), ts.gather_nd(a, [[1, 2]])],
    "batched gather_nd": lambda a, b: [
        ts.gather_nd(a, [[1], [0]], batch_dims=1),
        ts.gather_nd(image(a), [[[[1], [0]], [[0], [0]]]], batch_dims=2),
    ],
    "select": lambda a, b: [ts.where([True, False], a, b), ts.where(np.eye(2, 4) > 0, a, b)],
    "slices": lambda a, b: [a[1], a[:, ::-2], ts.slice(a, [0, 1], [1, 2])],
    "far bounds": lambda a, b: ts.strided_slice(a, *np.int64([[1], [2**40], [1]])),
    "joins": lambda a, b: [ts.concat([a, b], 1), ts.stack([a, b])],
    "splits": lambda a, b: [*ts.split(a, 2), *ts.split(a, [1, 3], 1)],
    "partition": lambda a, b: ts.dynamic_partition(a, [1, 0], 2),
    "stitch": lambda a, b: ts.dynamic_stitch([[3, 0], [1, 2]], [a, b]),
    "setdiff1d": lambda a, b: ts.setdiff1d(a[0], b[0, :1]),
    "tile": lambda a, b: ts.tile(a, [2, 1]),
    "pad": lambda a, b: ts.pad(a, [[1, 0], [0, 1]]),
    "mirror pad": lambda a, b: ts.pad(a, [[1, 0], [0, 1]], "REFLECT"),
    "reverse": lambda a, b: ts.reverse(a, [1]),
    "segment sum": lambda a, b: ts.unsorted_segment_sum(a, [1, 1], 2),
    "bias_add": lambda a, b: ts.nn.bias_add(a, b[0]),
    "first bias_add": lambda a, b: ts.nn.bias_add(image(a), b[0, :2], "NCHW"),
    "softmax of columns": lambda a, b: [ts.nn.softmax(a, 0), ts.nn.log_softmax(a, 0)],
    "cross-entropy": lambda a, b: ts.nn.softmax_cross_entropy_with_logits(ts.nn.softmax(b), a),
    "sparse cross-entropy": lambda a, b: ts.nn.sparse_softmax_cross_entropy_with_logits([0, 3], a),
    "conv2d": lambda a, b: ts.nn.conv2d(image(a), image(b), **_WINDOWS),
    "grouped conv2d": lambda a, b: ts.nn.conv2d(image(a), image(b)[:, :, :1], **_WINDOWS),
    "conv2d_transpose": lambda a, b: ts.nn.conv2d_transpose(image(a), image(b), [1, 2, 2, 2], 1),
    "depthwise": lambda a, b: ts.nn.depthwise_conv2d(image(a), image(b), 1, "SAME"),
    "dilated depthwise": lambda a, b: [
        ts.nn.depthwise_conv2d(ts.tile(image(a), [1, 2, 2, 1]), image(b), 1, padding, rate=2)
        for padding in ("SAME", "VALID")
    ],
    "uneven depthwise": lambda a, b: ts.nn.depthwise_conv2d(image(a), image(b), [1, 2], "SAME"),
    "max_pool": lambda a, b: ts.nn.max_pool(image(a), 2, 1, "SAME"),
    "avg_pool": lambda a, b: ts.nn.avg_pool(image(a), 2, 1, "SAME"),
    "sort": lambda a, b: [ts.sort(a), ts.sort(a, 0, "DESCENDING"), ts.argsort(a), ts.argsort(b, 0)],
    "band_part": lambda a, b: ts.band_part(a, 0, 1),
    "boolean_mask": lambda a, b: ts.boolean_mask(a, [True, False, True, True], axis=1),
    "confusion": lambda a, b: ts.confusion_matrix([0, 1], [1, 1], dtype=a.dtype, weights=b[0, :2]),
    "resize": lambda a, b: [ts.image.resize(image(b), [3, 1], method) for method in range(4)],
    "check_numerics": lambda a, b: ts.check_numerics(a, "finite"),
    "assert_equal": lambda a, b: ts.assert_equal(a, a),
    "cond": lambda a, b: ts.cond(ts.equal(a[0, 0], b[0, 0]), a, b),
    "shuffle": lambda a, b: ts.random_shuffle(a[:1]),
    "multinomial": lambda a, b: ts.multinomial(a[:, :1], 2),
    "draws": lambda a, b: ts.shape(ts.random_uniform([2], dtype=a.dtype, maxval=2)),
    "assign": written(ts.assign),
    "assign_add": written(ts.assign_add),
    "assign_sub": written(lambda v, b: ts.assign_sub(v, b[0])),
    "scatter_update": written(lambda v, b: ts.scatter_update(v, [1, 0], b)),
    "scatter_add": written(lambda v, b: ts.scatter_add(v, [1, 1], b)),
    "Erfc": lambda a, b: theirs("Erfc", a),
    "Mod": lambda a, b: theirs("Mod", a, b),
    "Unique": lambda a, b: theirs("Unique", a[0]),
    "ScatterNd": lambda a, b: theirs("ScatterNd", [[1], [1]], a, [3, 4]),
    "BroadcastTo": lambda a, b: theirs("BroadcastTo", a, [2, 2, 4]),
    "BiasAddGrad": lambda a, b: theirs("BiasAddGrad", a),
    "StridedSliceGrad": lambda a, b: theirs("StridedSliceGrad", [4, 4], [0], [4], [2], a),
    "Cast": lambda a, b: theirs("Cast", b[1], DstT="float16", Truncate=True),
}

# These take only the dtype of `a`, for sizes and indices.
ON_INDICES = {
    "sizes": lambda a, b: [
        ts.reshape(b, digits(a, 4, 2)),
        ts.tile(b, digits(a, 1, 2)),
        ts.zeros(digits(a, 1, 2)),
        ts.fill(digits(a, 1, 2), 1.0),
        ts.pad(b, digits(a, [0, 1], [1, 0])),
        ts.linspace(0.0, 1.0, digits(a, 3)),
        ts.nn.top_k(b, digits(a, 2))[1],
        *ts.split(b, digits(a, 1, 3), digits(a, 1)),
    ],
    "axes": lambda a, b: [
        ts.reduce_sum(b, digits(a, 1)),
        ts.argmax(b, digits(a, 1)),
        ts.expand_dims(b, digits(a, 1)),
        ts.transpose(b, digits(a, 1, 0)),
        ts.reverse(b, digits(a, [1])),
        ts.concat([b, b], digits(a, 1)),
    ],
    "masks of": lambda a, b: [
        ts.band_part(b, digits(a, 0), digits(a, -1)),
        ts.sequence_mask(digits(a, 1, 2), digits(a, 3)),
        ts.confusion_matrix(digits(a, 1, 0), digits(a, 1, 1), digits(a, 2)),
    ],
    "resized to": lambda a, b: ts.image.resize(image(b), digits(a, 3, 1)),
    "gather by": lambda a, b: [ts.gather(b, digits(a, 1, 0)), b[digits(a, 1)]],
    "gather_nd by": lambda a, b: ts.gather_nd(b, digits(a, [[1, 0]])),
    "slice by": lambda a, b: ts.strided_slice(b, digits(a, [0]), digits(a, [1]), digits(a, [1])),
    "one_hot of": lambda a, b: ts.one_hot(digits(a, 1, 0), digits(a, 2)),
    "segment ids": lambda a, b: ts.unsorted_segment_sum(b, digits(a, 1, 0), digits(a, 2)),
    "permutation": lambda a, b: ts.invert_permutation(digits(a, 1, 2, 0)),
    "labels": lambda a, b: ts.nn.sparse_softmax_cross_entropy_with_logits(
        digits(a, 1, 0), ts.cast(b, "float32")
    ),
    "scattered by": lambda a, b: theirs("ScatterNd", digits(a, [1], [0]), b, digits(a, 2, 4)),
    "measured in": lambda a, b: [
        ts.shape(b, out_type=a.dtype),
        ts.size(b, out_type=a.dtype),
        ts.argmin(b, 1, output_type=a.dtype),
    ],
    "shape_n in": lambda a, b: ts.shape_n([a, b], out_type=a.dtype),
    "setdiff1d in": lambda a, b: ts.setdiff1d([4, 5], [4], a.dtype),
}
