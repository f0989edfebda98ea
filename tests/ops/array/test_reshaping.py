import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op

X = np.arange(6.0).reshape(2, 3)
WORDS = np.array([["a", "b"], ["c", ""]], object)


def test_reshape():
    check_op(ts.reshape, X, [3, -1], expected=X.reshape(3, 2))
    check_op(lambda x: ts.reshape(x, [ts.shape(x)[1], -1]), X, expected=X.reshape(3, 2))
    check_op(lambda x: ts.reshape(x, []), [[7]], expected=np.int32(7))
    check_op(ts.reshape, [], [-1, 2], expected=np.zeros((0, 2), np.float32))
    check_op(ts.reshape, X[:0], [0, -1], expected=X[:0])
    check_error(ts.reshape, X, [0, -1], match="cannot reshape")
    check_error(ts.reshape, X, [4, -1], match=r"cannot reshape a tensor of shape \[2, 3\]")
    check_error(ts.reshape, X, [-1, -1], match="cannot reshape")
    check_error(ts.reshape, X, [6.0], match="are integers")
    check_error(lambda x: ts.reshape(x, [None, 2]), X, match="-1 in reshape")


def test_a_partly_known_shape_survives_shape_arithmetic():
    x = ts.placeholder("float32", [None, 4, 5])
    assert ts.reshape(x, [ts.shape(x)[0], 20]).shape == [None, 20]
    assert ts.reshape(x, ts.concat([ts.shape(x)[0:2], [5, 1]], 0)).shape == [None, 4, 5, 1]


def test_expand_dims():
    check_op(ts.expand_dims, X, expected=X[None])
    check_op(ts.expand_dims, X, -1, expected=X[..., None])
    check_error(ts.expand_dims, X, 3, match="out of range")


def test_squeeze():
    check_op(ts.squeeze, X[None, :, None], expected=X)
    check_op(lambda x: ts.squeeze(x, -2), X[None, :, None], expected=X[None])
    check_op(lambda x: ts.squeeze(x, np.array([0, 2])), X[None, :, None], expected=X)
    check_error(lambda x: ts.squeeze(x, [0]), X, match="cannot squeeze")


def test_transpose():
    check_op(ts.transpose, X, expected=X.T)
    check_op(ts.transpose, X[None], [1, -1, 0], expected=X[..., None])
    check_error(ts.transpose, X, [0, 0], match="does not reorder")


def test_tile():
    check_op(ts.tile, X, [2, 1], expected=np.tile(X, [2, 1]))
    check_op(ts.tile, X, [0, 2], expected=np.zeros((0, 6)))
    check_error(ts.tile, X, [2], match="one multiple per axis")
    check_error(ts.tile, X, [1, -1], match="negative")


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "symmetric"])
def test_pad(mode):
    amounts = [[1, 0], [1, 2]]
    check_op(lambda x, p: ts.pad(x, p, mode), X, amounts, expected=np.pad(X, amounts, mode.lower()))
    check_gradient(lambda x: ts.pad(x, amounts, mode), X)


def test_pad_errors():
    check_error(ts.pad, X, [[1, 1]], match="one pair for each axis")
    check_error(ts.pad, [1], [[-1, 0]], match="cannot pad")
    check_error(lambda x: ts.pad(x, [[2, 0]], "REFLECT"), [1, 2], match="cannot pad size 2")
    check_error(lambda x: ts.pad(x, [[0, 0]], "WRAP"), [1], match="mode must be one of")


def test_strings():
    check_op(ts.reshape, WORDS, [-1], expected=WORDS.ravel())
    check_op(lambda x: ts.squeeze(ts.expand_dims(ts.transpose(x))), WORDS, expected=WORDS.T)
    check_op(ts.tile, ["a"], [2], expected=["a", "a"])
    check_op(ts.pad, ["a"], [[1, 0]], expected=["", "a"])


def test_gradients():
    check_gradient(lambda x: ts.transpose(ts.reshape(x, [3, 1, 2]), [2, 0, 1]), X)
    check_gradient(lambda x: ts.tile(ts.squeeze(ts.expand_dims(x, 1)), [2, 3]), X)


def test_reverse():
    check_op(ts.reverse, X, [-1], expected=X[:, ::-1])
    check_op(ts.reverse, WORDS, [0, 1], expected=WORDS[::-1, ::-1])
    check_gradient(lambda x: ts.reverse(x, [0]), X)
    with pytest.raises(ts.ValueError, match="twice"):
        ts.reverse(X, [1, -1])


def test_broadcast_to():
    check_op(ts.broadcast_to, [[1], [2]], [1, 2, 2], expected=[[[1, 1], [2, 2]]])
    for sizes in ([3], [2, 1], np.int32([])):
        check_error(ts.broadcast_to, [1, 2], sizes, match=r"cannot broadcast shape \[2\] to")
