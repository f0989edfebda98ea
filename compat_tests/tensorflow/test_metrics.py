"""Streaming metrics give TensorFlow's values after each batch."""

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.peer import Peer, assert_agree, tf
from tensorstream_jax import metrics
from tensorstream_jax._graph.local_variables import local_variables_initializer

METHODS = ("trapezoidal", "careful_interpolation", "minoring", "majoring")
CASES = {
    "mean": lambda m, y, p, w: m.mean(p, w),
    "accuracy": lambda m, y, p, w: m.accuracy(y, p * 2, w),
    "precision": lambda m, y, p, w: m.precision(y, p > 0.5, w),
    "recall": lambda m, y, p, w: m.recall(y, p > 0.5, w),
    "auc": lambda m, y, p, w: m.auc(y, p, w),
    "auc at thresholds": lambda m, y, p, w: m.auc(y, p, w, thresholds=[0.7, 0.2, 0.5]),
    **{
        f"{curve} {method}": lambda m, y, p, w, curve=curve, method=method: m.auc(
            y, p, w, 11, curve=curve, summation_method=method
        )
        for curve in ("ROC", "PR")
        for method in METHODS
    },
}


def batches(weight_shape):
    """The first has no true label. Many predictions lie on a threshold."""
    random = np.random.default_rng(0)
    for rate in (0, 0.5, 0.3):
        labels = random.random((8, 3)) < rate
        scores = np.clip(random.normal(0.4 + 0.2 * labels, 0.3), 0, 1).round(1)
        yield labels.astype("int32"), scores, random.integers(0, 4, weight_shape or ()) / 2


def history(m, module, session, reset, case, weight_shape):
    inputs = [m.placeholder(dtype, [None, 3]) for dtype in ("int32", "float32")]
    inputs.append(m.placeholder("float32", weight_shape))
    value, update = case(module, *inputs[:2], None if weight_shape is None else inputs[2])
    session.run(reset())
    seen = [session.run(value)]
    for batch in batches(weight_shape):
        seen += [session.run(update, feed_dict=dict(zip(inputs, batch))), session.run(value)]
    return [np.array(seen), value.name.partition("/")[0].encode()]


@pytest.mark.parametrize("weight_shape", [None, (), (8,), (1, 3), (8, 3, 1)], ids=str)
@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_values_agree(sess, case, weight_shape):
    ours = history(ts, metrics, sess, local_variables_initializer, case, weight_shape)
    with tf.Graph().as_default(), tf.Session() as session:
        reset = tf.local_variables_initializer
        theirs = history(tf, tf.metrics, session, reset, case, weight_shape)
    assert_agree(ours, theirs, 1e-5)


@pytest.mark.parametrize("name", ["accuracy", "PR careful_interpolation"])
def test_tensorflow_runs_an_exported_metric(sess, name):
    y, p = ts.placeholder("int32", [None, 3], "y"), ts.placeholder("float32", [None, 3], "p")
    value, update = CASES[name](metrics, y, p, None)
    sess.run(local_variables_initializer())
    peer = Peer(y.graph.as_graph_def())
    peer.run(["init"])
    for labels, scores, _ in batches(None):
        feed = {"y": labels, "p": scores}
        assert_agree([sess.run(update, {y: labels, p: scores})], peer.run([update.name], feed))
    assert_agree([sess.run(value)], peer.run([value.name]))
