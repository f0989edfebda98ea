from statistics import NormalDist

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run, slope

X = np.float32([[-1.5, 0.5, 7.0], [2.0, -3.0, 5.5]])


def test_relu():
    check_op(ts.nn.relu, X, expected=np.maximum(X, 0))
    check_op(ts.nn.relu, [-1, 1], expected=np.int32([0, 1]))
    check_op(slope(ts.nn.relu), [-1.0, 0.0, 1.0], expected=np.float32([0, 0, 1]))


def test_relu6():
    check_op(ts.nn.relu6, X, expected=X.clip(0, 6))
    check_op(slope(ts.nn.relu6), [0.0, 3.0, 6.0], expected=np.float32([0, 1, 0]))


@pytest.mark.parametrize("axis", [0, -1])
def test_softmax(axis):
    expected = np.exp(X) / np.exp(X).sum(axis, keepdims=True)
    check_op(lambda x: ts.nn.softmax(x, axis), X, expected=expected)
    check_op(lambda x: ts.nn.log_softmax(x, axis), X, expected=np.log(expected))
    check_gradient(lambda x: [ts.nn.softmax(x, axis), ts.nn.log_softmax(x, axis)], X)


def test_softmax_at_the_edges():
    check_op(ts.nn.softmax, [1000.0, 0.0, -np.inf], expected=np.float32([1, 0, 0]))
    check_op(ts.nn.log_softmax, [1000.0, 0.0], expected=np.float32([0, -1000]))
    check_op(ts.nn.softmax, X[:0], expected=X[:0])
    check_error(ts.nn.softmax, 1.0, match="out of range")
    check_error(ts.nn.softmax, [1], match="floating-point")


def test_bias_add():
    check_op(ts.nn.bias_add, X, X[0], expected=X + X[0])
    check_op(
        lambda x, b: ts.nn.bias_add(x, b, "NCHW"),
        X[None],
        [1.0, 2.0],
        expected=X[None] + np.float32([[1], [2]]),
    )
    check_gradient(ts.nn.bias_add, X, X[0])
    check_error(ts.nn.bias_add, X[0], X[0], match="does not fit")
    check_error(ts.nn.bias_add, X, [1.0], match="does not fit")
    check_error(lambda x: ts.nn.bias_add(x, X[0], "CHW"), X, match="data_format")


def test_dropout_scales_what_it_keeps_and_its_gradient_uses_the_same_mask():
    x, keep = ts.ones([4000]), ts.placeholder("float32")
    dropped = ts.nn.dropout(x, keep, seed=1)
    assert dropped.shape == x.shape
    values, slopes = run(dropped, ts.gradients(dropped, [x])[0], feed_dict={keep: 0.25})
    assert set(values) == {0, 4}
    assert values.mean() == pytest.approx(1, abs=0.1)
    assert_same(slopes, values)


@pytest.mark.parametrize("noise_shape", [[50, 1], [None, 1]])
def test_dropout_shares_draws_along_the_noise_shape(noise_shape):
    values = run(ts.nn.dropout(ts.ones([50, 3]), 0.5, noise_shape, seed=1))
    assert set(values.sum(1)) == {0, 6}


def test_dropout_that_keeps_everything():
    x = ts.constant(X)
    assert ts.nn.dropout(x, 1) is x
    check_op(ts.nn.dropout, X, 1.0, expected=X)


def test_dropout_errors():
    check_error(lambda x: ts.nn.dropout(x, 0), X, match=r"in \(0, 1\]")
    check_error(lambda x: ts.nn.dropout(x, 1.5), X, match=r"in \(0, 1\]")
    check_error(lambda x: ts.nn.dropout(x, 0.5), [1], match="floating-point")


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (ts.nn.leaky_relu, lambda x: np.where(x > 0, x, x / 5)),
        (ts.nn.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
        (ts.nn.softplus, lambda x: np.logaddexp(x, 0)),
        (ts.nn.gelu, lambda x: x * np.vectorize(NormalDist().cdf, "f")(x)),
    ],
)
def test_smooth_relatives_of_relu(function, reference):
    check_op(function, X, expected=reference(X))
    check_gradient(function, X)


def test_approximate_gelu_is_close():
    exact, approximate = run(ts.nn.gelu(X), ts.nn.gelu(X, approximate=True))
    assert 0 < np.abs(exact - approximate).max() < 1e-3


def test_a_fed_keep_prob_is_checked(sess):
    keep_prob = ts.placeholder("float32", [])
    dropped = ts.nn.dropout([1.0, 2.0], keep_prob)
    assert sess.run(dropped, {keep_prob: 1}).tolist() == [1, 2]
    for wrong in (0.0, 2.0, np.nan):
        with pytest.raises(ts.InvalidArgumentError, match=rf"keep_prob must be in .*: {wrong}"):
            sess.run(dropped, {keep_prob: wrong})


def test_dropout_in_half_precision_keeps_the_right_share(sess):
    dropped = sess.run(ts.nn.dropout(ts.ones([50_000], "bfloat16"), 0.999, seed=1))
    assert 25 < np.sum(dropped == 0) < 80
