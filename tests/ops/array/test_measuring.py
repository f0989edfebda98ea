import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run

X = np.zeros((2, 0, 3))


def test_shape_size_and_rank():
    check_op(ts.shape, X, expected=np.int32([2, 0, 3]))
    check_op(lambda x: ts.shape(x, out_type="int64"), 1.0, expected=np.int64([]))
    check_op(ts.size, [["a", "b"]], expected=np.int32(2))
    check_op(lambda x: ts.size(x, out_type="int64"), X, expected=np.int64(0))
    check_op(ts.rank, X, expected=np.int32(3))
    check_op(
        lambda a, b: ts.shape_n([a, b]), X, ["a"], expected=[np.int32([2, 0, 3]), np.int32([1])]
    )


def test_what_is_known_is_a_constant_that_needs_no_feed():
    full, partial = ts.placeholder("float32", [2, 3]), ts.placeholder("float32", [None, 3])
    assert isinstance(ts.shape(full), ts.Constant)
    assert not isinstance(ts.shape(partial), ts.Constant)
    assert_same(run(ts.shape(full), ts.rank(partial), ts.shape_n([full])[0]), [[2, 3], 2, [2, 3]])


@pytest.mark.parametrize("function", [ts.shape, ts.size, ts.rank])
def test_an_op_without_a_value_cannot_be_measured(function):
    check_error(lambda: function(ts.no_op()), match="has no value")


def test_broadcast_gradient_args():
    check_op(ts.broadcast_gradient_args, [1, 3, 1], [4, 2, 1, 1], expected=[[0, 1], [2]])
    check_error(ts.broadcast_gradient_args, [2], [3], match="cannot be broadcast")


def test_reduced_shape():
    check_op(ts.reduced_shape, [2, 3, 4], [0, -1], expected=np.int32([1, 3, 1]))
    check_error(ts.reduced_shape, [2], [1], match="out of range")
