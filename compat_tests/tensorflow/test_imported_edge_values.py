"""Imported ops give TensorFlow's results on edge values, and fail where it fails."""

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.peer import imported, tf

raw = tf.raw_ops
EDGES = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 4, 9, -2.5, 1e-10, -1e-10, 1e30, -1e30])
WHOLE = np.int32([0, 1, 7, -7, 2, -2, 2**31 - 1, -(2**31)])
FRACTIONS = np.float64([1.00099, 1.0077, -1.0077, 4 - 1e-12, 65503, 1e-6, np.nan, np.inf])
WINDOWS = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("f")


def pairs(a, b):
    return [grid.copy() for grid in np.meshgrid(a, b)]


def elementwise(fed):
    x, y = map(fed, pairs(EDGES, EDGES))
    m, n = map(fed, pairs(WHOLE, WHOLE[1:]))
    return [
        *(op(x=x) for op in (raw.Erfc, raw.Inv, raw.Round)),
        *(op(x=x, y=y) for op in (raw.Mod, raw.TruncateMod, raw.FloorMod, raw.Div)),
        *(op(x=x, y=y) for op in (raw.DivNoNan, raw.MulNoNan)),
        *(op(y=x, dy=y) for op in (raw.SqrtGrad, raw.RsqrtGrad, raw.ReciprocalGrad)),
        *(op(x=m, y=n) for op in (raw.Div, raw.Mod, raw.FloorDiv, raw.FloorMod)),
        raw.Round(x=m),
        raw.L2Loss(t=fed(np.float16([200, 200, 200]))),
    ]


def attributes(fed):
    floats = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
    sources = [fed(FRACTIONS.astype(dtype.as_numpy_dtype)) for dtype in floats]
    short, long = fed(normal(2)), fed(normal(3))
    return [
        *(raw.Cast(x=x, DstT=dtype, Truncate=True) for x in sources for dtype in floats),
        raw.Cast(x=fed(np.int32([2**24 + 3])), DstT=tf.float32, Truncate=True),
        raw.Equal(x=short, y=long, incompatible_shape_error=False),
        raw.NotEqual(x=short, y=long, incompatible_shape_error=False),
        *raw.TopKV2(input=long, k=2, index_type=tf.int64),
        raw.BatchMatMulV3(
            x=fed(np.uint8([[200, 100]])), y=fed(np.int8([[-100], [100]])), Tout=tf.int32
        ),
    ]


def arrangements(fed):
    empties = [((0, 3), [0, -1]), ((0, 3), [-1, 0]), ((2, 0, 6), [0, -1, 4]), ((0, 0), [0, -1])]
    far = [fed(np.int64([bound])) for bound in (1, 2**40, 1)]
    return [
        *(tf.reshape(fed(normal(*shape)), sizes) for shape, sizes in empties),
        raw.StridedSlice(input=normal(4), begin=far[0], end=far[1], strides=far[2]),
        raw.Squeeze(input=fed(normal(1, 2)), axis=[0, -2]),
        *raw.Unique(x=fed(np.float32([np.nan, 0, np.nan, 1, 0]))),
        tf.argmax(fed(np.array([False, True]))),
        tf.scatter_nd(fed(np.int32([[1], [1]])), [True, True], [2]),
        tf.scatter_nd(fed(np.int32([[[1, 0]], [[1, 0]]])), normal(2, 1, 3), [2, 2, 3]),
        tf.scatter_nd(fed(np.zeros((0, 1), "i")), normal(0, 2), [0, 2]),
        tf.unsorted_segment_sum(normal(2), fed(np.int32([-1, -1])), 0),
        raw.Multinomial(logits=fed(np.float32([[np.inf, 0, np.nan]])), num_samples=3),
    ]


def convolutions(fed):
    g = fed(normal(2, 2, 2, 6))
    return [
        tf.nn.conv2d(fed(normal(2, 4, 4, 4)), normal(2, 2, 2, 6), **WINDOWS),
        tf.nn.conv2d(fed(normal(1, 4, 4, 3)), normal(3, 3, 1, 3), **WINDOWS),
        tf.nn.conv2d_backprop_input([4, 4], normal(2, 2, 3, 6), g, **WINDOWS),
    ]


@pytest.mark.parametrize(
    ("program", "tolerance"),
    [(elementwise, 1e-5), (attributes, 0), (arrangements, 0), (convolutions, 1e-4)],
)
def test_values(program, tolerance, sess):
    feed = {}

    def fed(value):
        x = tf.placeholder(value.dtype, value.shape)
        feed[x.name] = value
        return x

    with tf.Graph().as_default() as graph, tf.Session() as theirs:
        fetches = program(fed)
        expected = theirs.run(fetches, feed)
    find = imported(graph).get_tensor_by_name
    results = sess.run(
        [find(y.name) for y in fetches], feed_dict={find(name): feed[name] for name in feed}
    )
    for y, ours, wanted in zip(fetches, results, expected):
        assert (ours.dtype, ours.shape) == (wanted.dtype, wanted.shape), y.name
        np.testing.assert_allclose(np.float64(ours), np.float64(wanted), tolerance, err_msg=y.name)


@pytest.mark.parametrize(
    "program",
    [
        lambda one: tf.scatter_nd([[0, 3 * one]], [5.0], [2, 2]),
        lambda one: tf.scatter_nd([[1, -one]], [5.0], [2, 2]),
        lambda one: tf.range(5 * one, 0),
        lambda one: tf.range(-5 * one, 0, -1),
        lambda one: tf.constant([1, 2])[tf.cast(one, tf.int64) * 2**32],
    ],
)
def test_failures(program, sess):
    with tf.Graph().as_default() as graph, tf.Session() as theirs:
        y = program(tf.placeholder(tf.int32, [], "one"))
        with pytest.raises(tf.errors.InvalidArgumentError):
            theirs.run(y, {"one:0": 1})
    ours = imported(graph)
    with pytest.raises(ts.InvalidArgumentError):
        sess.run(ours[y.op.name], feed_dict={ours["one"]: 1})


def test_what_only_tensorflow_can_run_fails_alone(sess):
    with tf.Graph().as_default() as graph:
        images, count = tf.ones([1, 2, 2, 2]), tf.Variable([1], use_resource=False)
        beyond = [
            tf.nn.conv2d(tf.ones([1, 2, 2, 1], tf.int32), [[[[1]]]], **WINDOWS),
            tf.nn.max_pool(images, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
            raw.Einsum(inputs=[tf.ones(2)], equation="i->ii"),
            tf.assign(count, [1, 2], validate_shape=False),
            tf.identity(raw.Merge(inputs=[images])[1]),
            tf.placeholder(tf.resource),
        ]
        tf.reduce_sum(images, name="total")
    with pytest.warns(UserWarning, match="will fail if run"):
        ours = imported(graph)
    assert sess.run(ours["total"]) == 8
    for y in beyond:
        with pytest.raises(ts.NotImplementedError, match=f"cannot run '{y.op.name}'"):
            sess.run(ours[y.op.name])
