import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, run

X = np.arange(6.0).reshape(3, 2)


def test_gather():
    check_op(ts.gather, X, [[2, 0], [2, 2]], expected=X[[[2, 0], [2, 2]]])
    check_op(lambda x, i: ts.gather(x, i, axis=-1), X, np.uint64(1), expected=X[:, 1])
    check_op(ts.gather, np.arange(300), np.uint8([255]), expected=np.int64([255]))
    check_op(ts.gather, ["a", "b"], [1, 1], expected=["b", "b"])
    check_op(ts.gather, X[:0], np.int32([]), expected=X[:0])
    check_gradient(lambda x: [ts.gather(x, [2, 0, 2]), ts.gather(x, [1, 1], axis=1)], X)


@pytest.mark.parametrize(("params", "index"), [(X, 3), (X, -1), (X, 2**32), (X[:0], np.uint8(0))])
def test_gather_checks_its_indices(params, index):
    check_error(
        ts.gather, params, [index], match=f"index {index} is not in", error=ts.InvalidArgumentError
    )


def test_gather_refuses_float_indices():
    check_error(ts.gather, X, [1.0], match="are integers")


def test_where():
    check_op(ts.where, X > 2, X, -X, expected=np.where(X > 2, X, -X))
    check_op(lambda c, x: ts.where(c, x, 0), [True, False, True], X, expected=X * [[1], [0], [1]])
    check_op(ts.where, [True, False], "a", "b", expected=["a", "b"])
    check_gradient(lambda a, b: ts.where([True, False, True], a, b), X, 2.0)
    check_error(ts.where, [1, 0], 1, 2, match="expected a boolean tensor")
    check_error(ts.where, [True, False], X, X, match="cannot be broadcast")
    check_error(ts.where, [True], [1], match="or neither")


def test_where_alone_gives_coordinates():
    check_op(ts.where, X % 3 == 0, expected=np.int64([[0, 0], [1, 1]]))
    check_op(ts.where, [False], expected=np.zeros((0, 1), np.int64))


def test_invert_permutation():
    check_op(ts.invert_permutation, np.int64([2, 0, 1]), expected=np.int64([1, 2, 0]))
    check_error(
        ts.invert_permutation, [0, 0], match="not a permutation", error=ts.InvalidArgumentError
    )
    check_error(ts.invert_permutation, [[0]], match="rank 1")


def test_gather_nd():
    check_op(ts.gather_nd, X, [[2, 1], [0, 0]], expected=X[[2, 0], [1, 0]])
    check_op(ts.gather_nd, X, [[[1]]], expected=X[None, None, 1])
    check_op(ts.gather_nd, X, np.zeros((2, 0), np.int32), expected=np.stack([X, X]))
    check_op(
        lambda x: ts.gather_nd(x, [[1], [0], [1]], batch_dims=1), X, expected=np.float64([1, 2, 5])
    )
    check_gradient(lambda x: ts.gather_nd(x, [[2, 1], [2, 1]]), X)


def test_gather_nd_checks_its_indices():
    with pytest.raises(ts.InvalidArgumentError, match=r"index 2 is not in \[0, 2\)"):
        run(ts.gather_nd(ts.variable(X), [[0, 2]]))
    with pytest.raises(ts.ValueError, match="do not address"):
        ts.gather_nd(X, [0, 0, 0])
