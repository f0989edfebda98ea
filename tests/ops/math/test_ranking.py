import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope

X = np.float32([[1, 9, 3], [5, 2, 4]])


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_positions(name):
    function, reference = getattr(ts, name), getattr(np, name)
    check_op(function, X, expected=np.int32(reference(X, 0)))
    check_op(function, X, -1, expected=np.int32(reference(X, -1)))
    check_op(
        lambda x: function(x, dimension=1, output_type="int64"),
        X,
        expected=np.int64(reference(X, 1)),
    )
    check_op(slope(function), X, expected=np.zeros_like(X))


@pytest.mark.parametrize("function", [ts.argmax, ts.argmin])
def test_the_first_of_ties_wins_and_nan_never_does(function):
    check_op(function, [np.nan, 2.0, 2.0], expected=np.int32(1))
    check_op(function, [np.nan, np.inf], expected=np.int32(1))


def test_positions_in_large_integers():
    check_op(ts.argmax, [2**53, 2**53 + 1], expected=np.int32(1))


def test_an_axis_that_is_absent_or_empty():
    check_error(ts.argmax, X, 2, match="out of range", error=ts.InvalidArgumentError)
    check_error(ts.argmin, [], match="is empty", error=ts.InvalidArgumentError)


def test_top_k():
    check_op(ts.top_k, X, 2, expected=[np.float32([[9, 3], [5, 4]]), np.int32([[1, 2], [0, 2]])])
    check_op(ts.top_k, np.uint8([1, 200]), expected=[np.uint8([200]), np.int32([1])])
    check_op(ts.top_k, [1.0], 0, expected=[np.float32([]), np.int32([])])
    check_gradient(lambda x: ts.top_k(x, 2)[0], X)
    check_error(ts.top_k, X, 4, match="cannot take the top 4")
    check_error(ts.top_k, 1.0, match="cannot take the top 1")


def test_in_top_k():
    scores = np.float32([[1, 9, 3], [1, 9, 3], [4, 4, 4], [1, 2, 3], [np.nan, 0, 9]])
    expected = np.array([True, False, True, False, False])
    check_op(ts.nn.in_top_k, scores, [2, 0, 2, 3, 2], 2, expected=expected)
