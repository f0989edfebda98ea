import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op

X = np.arange(24.0).reshape(2, 3, 4)
SELECTIONS = [
    np.s_[1],
    np.s_[-1],
    np.s_[1:],
    np.s_[:-1],
    np.s_[5:],
    np.s_[::-1],
    np.s_[:, 1],
    np.s_[..., -1],
    np.s_[None],
    np.s_[0, 1:, None, ::2],
    np.s_[1, ..., None],
    np.s_[np.int64(1), 2, 3],
    np.s_[:, 2:0:-1],
]


@pytest.mark.parametrize("selection", SELECTIONS, ids=str)
def test_basic_indexing_is_numpys(selection):
    check_op(lambda x: x[selection], X, expected=X[selection])


def test_tensors_as_positions_and_bounds():
    check_op(ts.index, X, -2, expected=X[0])
    check_op(lambda x, i: x[:, i, i:], X, 1, expected=X[:, 1, 1:])
    check_op(lambda x, i: x[i:], X, -1, expected=X[-1:])
    check_op(ts.index, X, [1, 0, 1], expected=X[[1, 0, 1]])


def test_a_narrow_position_does_not_wrap_around():
    check_op(ts.index, np.arange(300), np.int8(-1), expected=np.int64(299))


def test_strings():
    check_op(ts.index, ["a", "b"], 1, expected="b")
    check_op(lambda x, i: x[:, i], [["a", "b"]], 0, expected=["a"])


def test_gradient():
    check_gradient(lambda x: [x[1], x[0:1], x[:, -1, ::2]], X)


def test_errors():
    check_error(ts.index, X, 2, match=r"index 2 is not in \[-2, 2\)", error=ts.InvalidArgumentError)
    check_error(lambda x: x[:, -4], X, match="index -4", error=ts.InvalidArgumentError)
    check_error(lambda x: x[0], 1.0, match="cannot index a scalar")
    check_error(lambda x: x[0, 0, 0, 0], X, match="too many indices")
    check_error(lambda x: x[..., 0, ...], X, match="one `...`")
    check_error(lambda x: x[:, [0, 1]], X, match="use gather")
    check_error(lambda x: x[0.5], X, match="fraction")
