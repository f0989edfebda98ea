"""`tf.metrics`."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, on_both, raised

RANDOM = np.random.default_rng(0)
CLASSES, SCORES = RANDOM.integers(0, 3, (2, 2, 20)), RANDOM.random((2, 20))
WEIGHTS = RANDOM.integers(0, 4, (2, 20)) / 2


def streamed(tf, metric, batches, dtypes):
    """What two batches and a reset do to a metric, without weights and with them."""
    inputs = [tf.placeholder(dtype, [None]) for dtype in (*dtypes, tf.float32)]
    plain = metric(*inputs[:-1])
    collections = {"metrics_collections": ["values"], "updates_collections": ["updates"]}
    weighted = metric(*inputs[:-1], weights=inputs[-1], name="mine", **collections)
    (values, updates), reset, seen = zip(plain, weighted), tf.local_variables_initializer(), []
    with tf.Session() as sess:
        seen += [raised(tf, sess.run, values), reset.run(), sess.run(values)]
        for batch in zip(*batches, WEIGHTS):
            seen += [sess.run(updates, dict(zip(inputs, batch))), sess.run(values)]
        seen += [reset.run(), sess.run(values)]
    collected = [*tf.get_collection("values"), *tf.get_collection("updates")] == list(weighted)
    variables = tf.local_variables(), tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)
    return seen, collected, Static([Unnamed(plain), variables, tf.global_variables()])


@pytest.mark.parametrize(
    "name",
    [
        *("accuracy", "precision", "recall", "true_positives", "false_positives"),
        *("true_negatives", "false_negatives"),
    ],
)
@on_both
def test_metrics_of_classes(tf, name):
    return streamed(tf, getattr(tf.metrics, name), CLASSES, [tf.int32, tf.int64])


@pytest.mark.parametrize(
    "name", ["auc", "mean_absolute_error", "mean_squared_error", "root_mean_squared_error"]
)
@on_both
def test_metrics_of_scores(tf, name):
    return streamed(tf, getattr(tf.metrics, name), [CLASSES[0], SCORES], [tf.float32] * 2)


@on_both
def test_mean(tf):
    return streamed(tf, tf.metrics.mean, [SCORES], [tf.float64])


@on_both
def test_mean_iou(tf):
    def metric(labels, predictions, **options):
        return tf.metrics.mean_iou(labels, predictions, 4, **options)

    return streamed(tf, metric, CLASSES, [tf.int32, tf.int64])


@on_both
def test_names_and_scopes(tf):
    y, x = tf.constant([1, 0, 1]), tf.constant([[1], [1], [1]])
    with tf.variable_scope("a", reuse=True), tf.name_scope("b"):
        made = [tf.metrics.accuracy(y, x), tf.metrics.accuracy(y, x), tf.metrics.recall(y, x)]
        made += [tf.metrics.mean(y), tf.metrics.auc(y, x, curve="PR", thresholds=[0.5])]
    refused = raised(tf, tf.metrics.accuracy, y, [1, 0])
    return Static([made, tf.local_variables("a/")]), [update for _, update in made], refused
