"""What `tf.nn`, `tf.losses` and `tf.metrics` refuse, and how they behave eagerly."""

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf

IMAGES, FILTER = np.ones((1, 4, 4, 1), np.float32), np.ones((2, 2, 1, 1), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.nn.convolution(IMAGES[None], FILTER[None], "SAME"), "1 or 2 axes, not 3"),
        (lambda: tf.nn.pool(IMAGES, [2, 2], "MAX", "VALID", [2, 2]), "dilations of pool"),
        (
            lambda: tf.nn.conv2d_transpose(IMAGES, FILTER, [1, 4, 4, 1], 1, dilations=2),
            "dilations of conv2d_transpose",
        ),
    ],
)
def test_options_that_are_left_out(call, message):
    with pytest.raises(ts.NotImplementedError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.nn.conv2d(IMAGES, strides=1, padding="SAME"), "an input and a filter"),
        (lambda: tf.nn.conv2d(IMAGES, FILTER, 1, [[1, 1]] * 4), "zeros for batch and channels"),
        (lambda: tf.nn.max_pool_v2(tf.placeholder(tf.float32), 2, 2, "SAME"), "know the rank"),
        (lambda: tf.losses.hinge_loss([[1, 0]], [[1, 0]], [1]), "weights must be a scalar, or"),
        (lambda: tf.losses.sparse_softmax_cross_entropy([[1, 0]], [[1.0, 0]]), "for one-hot"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_eagerly_losses_are_not_collected_and_metrics_are_refused():
    tf.enable_eager_execution()
    assert tf.losses.mean_squared_error([1, 2], tf.nn.relu([-1.0, 5.0])).numpy() == 5
    assert tf.losses.get_losses() == []
    with pytest.raises(RuntimeError, match="needs a graph"):
        tf.metrics.mean([1.0])
