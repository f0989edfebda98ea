"""`tf.losses`."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

HOT, SCORES = np.eye(4, dtype=int)[[1, 3, 0]], np.abs(np.sin(numbers(3, 4)))
BY_ROW = [[2], [0], [0.5]]


@pytest.mark.parametrize(
    "name",
    [
        *("absolute_difference", "mean_squared_error", "huber_loss", "log_loss", "hinge_loss"),
        *("mean_pairwise_squared_error", "sigmoid_cross_entropy"),
    ],
)
@on_both
def test_losses_of_elements(tf, name):
    loss, x = getattr(tf.losses, name), tf.constant(SCORES)
    made = [loss(HOT, x), loss(HOT, x, BY_ROW), loss(HOT.tolist(), tf.to_double(x), 3, scope="a")]
    refused = [
        raised(tf, loss, *wrong) for wrong in [(HOT[:, :1], x), (None, x), (HOT, x, [1] * 4)]
    ]
    scopes = [item.name.partition("/")[0] for item in tf.losses.get_losses()]
    return Unnamed([made, tf.gradients(made, x)]), scopes, refused


@on_both
def test_options(tf):
    losses, x, soft = tf.losses, tf.constant(SCORES * 4), tf.constant(HOT, tf.float32)
    made = [
        losses.huber_loss(HOT, x, delta=0.5),
        losses.log_loss(HOT, SCORES, epsilon=0.1),
        losses.cosine_distance(HOT, x, 1, BY_ROW),
        losses.cosine_distance(HOT, x, dim=0),
        losses.sigmoid_cross_entropy(HOT, x, label_smoothing=0.2),
        losses.softmax_cross_entropy(soft, x),
        losses.softmax_cross_entropy(HOT, x, [2, 0, 1], 0.1),
        losses.sparse_softmax_cross_entropy([1, 3, 0], x),
        losses.sparse_softmax_cross_entropy([[1], [3], [0]], x, BY_ROW),
    ]
    refused = [raised(tf, losses.cosine_distance, HOT, x)]
    refused += [raised(tf, losses.sparse_softmax_cross_entropy, y, x) for y in (HOT, x[:, 0])]
    return made, Unnamed(tf.gradients(made, [x, soft])), refused


@on_both
def test_reductions(tf):
    kinds, weighted = tf.losses.Reduction, tf.losses.compute_weighted_loss
    ways = [kinds.NONE, kinds.SUM, kinds.MEAN, kinds.SUM_OVER_BATCH_SIZE]
    ways += [kinds.SUM_BY_NONZERO_WEIGHTS, kinds.SUM_OVER_NONZERO_WEIGHTS]
    made = [weighted(SCORES, w, reduction=way) for way in ways for w in (2, 0.0, BY_ROW)]
    return ways, made, raised(tf, weighted, SCORES, reduction="mean")


@on_both
def test_shapes_that_only_a_run_knows(tf):
    y, x, w = (tf.placeholder(tf.float32) for _ in range(3))
    classes, logits = tf.placeholder(tf.int32), tf.placeholder(tf.float32, [None, 4])
    made = [tf.losses.mean_squared_error(y, x, w), tf.losses.softmax_cross_entropy(y, logits)]
    made += [tf.losses.sparse_softmax_cross_entropy(classes, logits)]
    feed = {y: HOT, x: SCORES, logits: SCORES, w: BY_ROW, classes: [[1], [3], [0]]}
    with tf.Session() as sess:
        refused = raised(tf, sess.run, made, {**feed, w: [1, 2, 3]})
        return Static(made), sess.run(made, feed), refused


@on_both
def test_collections(tf):
    losses = tf.losses
    empty = losses.get_regularization_loss(), raised(tf, losses.get_total_loss)
    with tf.variable_scope("a", regularizer=tf.nn.l2_loss):
        w = tf.get_variable("w", initializer=SCORES)
        losses.mean_squared_error(HOT, w)
    losses.add_loss(tf.constant(2.0, name="extra"))
    losses.hinge_loss(HOT, w, loss_collection="mine")
    losses.log_loss(HOT, w, loss_collection=None)
    listed = [losses.get_losses(), losses.get_losses("a"), losses.get_losses(None, "mine")]
    listed += [len(losses.get_regularization_losses(scope)) for scope in (None, "b")]
    totals = [losses.get_total_loss(), losses.get_total_loss(False, "bare")]
    totals += [losses.get_total_loss(scope="a"), losses.get_regularization_loss()]
    return Unnamed(empty), listed, totals
