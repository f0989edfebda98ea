import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op

X = np.arange(6.0).reshape(2, 3)


def test_concat():
    check_op(
        lambda a, b, axis: ts.concat([a, b], axis),
        X,
        X[:, :1],
        -1,
        expected=np.hstack([X, X[:, :1]]),
    )
    check_op(lambda a: ts.concat([[], a, [3]], 0), [1, 2], expected=np.int32([1, 2, 3]))
    check_gradient(lambda a, b: ts.concat([a, b, a], 0), X, X[:1])
    check_error(lambda a, b: ts.concat([a, b], 0), X, X.T, match="cannot join shapes")
    check_error(lambda a: ts.concat([a, a], 0), 1, match="cannot join shapes")


@pytest.mark.parametrize("function", [ts.stack, ts.pack])
def test_stack(function):
    check_op(lambda a, b: function([a, b], -1), X, -X, expected=np.stack([X, -X], -1))
    check_op(lambda a: function([a, 2]), 1.5, expected=np.float32([1.5, 2]))
    check_gradient(lambda a, b: function([a, b], 1), X, X)
    check_error(lambda a, b: function([a, b]), X, X.T, match="differ")


@pytest.mark.parametrize("function", [ts.unstack, ts.unpack])
def test_unstack(function):
    check_op(lambda x: function(x, 3, axis=-1), X, expected=list(X.T))
    check_gradient(function, X)
    assert function(ts.zeros([0, 2])) == []
    check_error(lambda x: function(x, 3), X, match="does not hold 3 tensors")
    check_error(lambda: function(ts.placeholder("float32", [None])), match="give num")


def test_split():
    check_op(lambda x, axis: ts.split(x, 3, axis), X, 1, expected=np.split(X, 3, 1))
    check_op(
        lambda x, sizes: ts.split(x, sizes, -1, 3), X, [1, -1, 0], expected=np.split(X, [1, 3], 1)
    )
    check_gradient(lambda x: ts.split(x, [1, 2], 1), X)
    check_error(lambda x: ts.split(x, 2, 1), X, match="cannot split size 3 into 2")
    check_error(lambda x: ts.split(x, [1, 2]), X, match="cannot split size 2")
    check_error(lambda x: ts.split(x, [-1, -1]), X, match="cannot split")
    check_error(lambda x: ts.split(x, ts.placeholder("int32")), X, match="give num")


def test_strings():
    check_op(lambda a: ts.concat([a, ["c"]], 0), ["a", "b"], expected=["a", "b", "c"])
    check_op(lambda a: ts.stack([a, "b"]), "a", expected=["a", "b"])
    check_op(lambda a: ts.unstack(a, 2), ["a", "b"], expected=["a", "b"])
    check_op(lambda a: ts.split(a, 2), ["a", "b"], expected=[["a"], ["b"]])
