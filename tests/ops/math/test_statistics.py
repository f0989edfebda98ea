import numpy as np

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op

X = np.float32([[1, 2, 6], [0, -1, 4]])


def test_reduce_logsumexp():
    check_op(lambda x: ts.reduce_logsumexp(x, 1), X, expected=np.log(np.exp(X).sum(1)))
    check_gradient(ts.reduce_logsumexp, X)


def test_reduce_logsumexp_of_extremes():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]])
    expected = np.float32([[1000 + np.log(2)], [-np.inf], [np.inf]])
    check_op(lambda x: ts.reduce_logsumexp(x, -1, keepdims=True), x, expected=expected)


def test_moments():
    check_op(lambda x: list(ts.nn.moments(x, [1])), X, expected=[X.mean(1), X.var(1)])
    check_gradient(lambda x: list(ts.nn.moments(x, [0], keep_dims=True)), X)


def test_batch_normalization():
    y = (X - X[0]) / 2
    check_op(lambda x: ts.nn.batch_normalization(x, X[0], 3, None, None, 1), X, expected=y)
    check_op(lambda x: ts.nn.batch_normalization(x, X[0], 3, 5, X[1], 1), X, expected=y * X[1] + 5)


def test_lrn():
    near = np.float32([[5, 41, 40], [1, 17, 17]])
    expected = (X / (2 + 0.5 * near) ** 0.75)[None, None]
    check_op(lambda x: ts.nn.lrn(x, 1, 2, 0.5, 0.75), X[None, None], expected=expected)
    check_gradient(ts.nn.lrn, X[None, None])
    check_error(lambda x: ts.nn.lrn(x, -1), X[None, None], match="cannot be negative")
