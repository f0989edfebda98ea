"""The ops that the gem lacks pass between us and TensorFlow as GraphDefs."""

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.peer import Peer, assert_agree, imported, tf
from tests.ops.added_ops import EXPORTED, IMAGES, normal

# TensorFlow writes these with an `If` and a dilated `Conv2D`, which cannot be read.
UNREADABLE = {"confusion_matrix", "conv1d dilated"}


def built(m, function, inputs, shape_of=np.shape):
    """The names of the results, and the feed by name."""
    feed = {f"in{position}": value for position, value in enumerate(inputs)}
    ys = function(m, *(m.placeholder(x.dtype.name, shape_of(x), key) for key, x in feed.items()))
    ys = ys if isinstance(ys, list) else [ys]
    return [m.identity(y, f"out{i}").op.name for i, y in enumerate(ys)], feed


@pytest.mark.parametrize("shape_of", [np.shape, lambda x: [None] * x.ndim], ids=["known", "open"])
@pytest.mark.parametrize("name", EXPORTED)
def test_tensorflow_runs_ours(name, shape_of, sess):
    function, *inputs = EXPORTED[name]
    names, feed = built(ts, function, inputs, shape_of)
    peer = Peer(ts.get_default_graph().as_graph_def())
    assert_agree(sess.run(names, feed_dict=feed), peer.run(names, feed))


@pytest.mark.parametrize("shape_of", [np.shape, lambda x: [None] * x.ndim], ids=["known", "open"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("strides", "rate"), [([1, 2], 1), (1, [2, 3])])
def test_depthwise_that_tensorflows_op_refuses(strides, rate, dtype, shape_of, sess):
    def convolved(m, x, w):
        return m.nn.depthwise_conv2d(x, w, strides, "SAME", rate)

    inputs = IMAGES.astype(dtype), normal(2, 3, 3, 2).astype(dtype)
    names, feed = built(ts, convolved, inputs, shape_of)
    expected, graph = sess.run(names, feed_dict=feed), ts.get_default_graph()
    assert_agree(expected, Peer(graph.as_graph_def()).run(names, feed))
    with ts.Graph.parse_from_string(graph.as_graph_def()).as_default(), ts.session() as again:
        assert_agree(expected, again.run(names, feed_dict=feed))


def half_pixel_bicubic(m, x):
    return m.image.resize_bicubic(x, [3, 14], half_pixel_centers=True)


@pytest.mark.parametrize("name", sorted({*EXPORTED, "bicubic"} - UNREADABLE))
def test_we_run_tensorflows(name):
    function, *inputs = EXPORTED.get(name, (half_pixel_bicubic, IMAGES))
    with tf.Graph().as_default() as graph, tf.Session() as theirs:
        names, feed = built(tf, function, inputs)
        expected = theirs.run([f"{n}:0" for n in names], {f"{k}:0": v for k, v in feed.items()})
    with imported(graph).as_default(), ts.session() as sess:
        assert_agree(sess.run(names, feed_dict=feed), expected)


def test_tensorflow_initializes_and_reports_our_variables():
    ts.get_variable("w", shape=[3, 5], initializer=ts.orthogonal_initializer(seed=1))
    ts.get_variable("v", shape=[3], initializer=ts.he_normal_initializer(seed=1))
    peer = Peer(ts.report_uninitialized_variables(name="report").graph.as_graph_def())
    assert peer.run(["report"])[0].tolist() == [b"w", b"v"]
    peer.run(["w/Assign"])
    report, w = peer.run(["report", "w"])
    assert report.tolist() == [b"v"]
    np.testing.assert_allclose(w @ w.T, np.eye(3), atol=1e-5)


@pytest.mark.parametrize("use_resource", [False, True])
def test_we_report_tensorflows_variables(use_resource):
    with tf.Graph().as_default() as graph:
        for name in "ab":
            tf.Variable(1.0, name=name, use_resource=use_resource)
        tf.identity(tf.report_uninitialized_variables(), "report")
    with imported(graph).as_default(), ts.session() as sess:
        sess.run("a/Assign")
        assert_agree(sess.run("report"), np.array([b"b"], object))
