import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op

X = np.arange(12.0).reshape(3, 4)


def test_slice():
    check_op(ts.slice, X, [1, 1], [2, -1], expected=X[1:, 1:])
    check_op(lambda x, at: ts.slice(x, at, [1, 2]), X, np.int64([2, 1]), expected=X[2:, 1:3])
    check_op(lambda x, row: ts.slice(x, [row, 1], [1, -1]), X, 1, expected=X[1:2, 1:])
    check_op(ts.slice, [1, 2], [2], [0], expected=np.int32([]))
    check_op(ts.slice, ["a", "b"], [1], [1], expected=["b"])
    check_gradient(lambda x: ts.slice(x, [1, 0], [-1, 3]), X)


@pytest.mark.parametrize(("start", "size"), [(1, 2), (-1, 1), (3, -1), (2**32, 1)])
def test_a_slice_must_lie_within_the_tensor(start, size):
    check_error(
        ts.slice, [1, 2], [start], [size], match="leaves shape", error=ts.InvalidArgumentError
    )


def test_slice_errors():
    check_error(ts.slice, X, [0], [1], match="one entry for each axis")
    check_error(
        lambda x, row: ts.slice(x, [row, 0], [1, -1, -1]), X, 0, match="one entry for each axis"
    )
    check_error(ts.slice, X, [0, 0], [1, -2], match="below -1")


def test_strided_slice():
    check_op(ts.strided_slice, X, [1], [99], expected=X[1:])
    check_op(ts.strided_slice, X, [-2, 0], [3, -1], expected=X[-2:, :-1])
    check_op(ts.strided_slice, X, [2, 3], [0, -9], [-1, -2], expected=X[2:0:-1, ::-2])
    check_op(ts.strided_slice, X, np.uint8([2]), np.uint8([1]), expected=X[2:1])
    check_op(ts.strided_slice, ["a", "b"], [1], [2], expected=["b"])
    check_gradient(lambda x: ts.strided_slice(x, [0, 3], [3, 0], [2, -1]), X)
    check_error(ts.strided_slice, X, [0], [1], [0], match="cannot be 0")
    check_error(ts.strided_slice, X, [0, 0], [1], match="the same length")


def test_a_new_offset_compiles_nothing(sess, compilations):
    x, at = ts.constant(X), ts.placeholder("int32", [])
    rows = [ts.slice(x, [at, 0], [1, -1]), x[at : at + 1], x[at][None]]
    sess.run(rows, {at: 0})
    compilations.clear()
    assert_same(sess.run(rows, {at: 2}), [X[2:]] * 3)
    assert not compilations
