import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run, slope


@pytest.mark.parametrize("dtype", [dtype for dtype in ts.Types if dtype != "string"])
def test_zeros_and_ones_of_every_dtype(dtype):
    expected = [make((2, 1), dtype.as_numpy_dtype) for make in (np.zeros, np.ones)]
    assert_same(run(ts.zeros([2, 1], dtype), ts.ones([2, 1], dtype)), expected)


def test_shapes():
    check_op(ts.zeros, [2, 0], expected=np.zeros((2, 0), np.float32))
    check_op(ts.ones, 2, expected=np.float32([1, 1]))
    check_op(lambda n: ts.ones([n, 1]), 2, expected=np.float32([[1], [1]]))
    check_op(lambda: ts.ones([]), expected=np.float32(1))
    check_error(ts.zeros, [-1], match="negative size")
    check_error(ts.zeros, [[1]], match="a shape is a vector")


def test_like():
    check_op(ts.zeros_like, [[1, 2]], expected=np.int32([[0, 0]]))
    check_op(lambda x: ts.ones_like(x, "float64"), ["a"], expected=np.float64([1]))
    check_op(slope(ts.ones_like), [2.0], expected=np.float32([0]))


def test_strings():
    check_op(ts.zeros_like, ["a"], expected=[""])
    check_op(ts.fill, [2], "a", expected=["a", "a"])
    check_error(ts.ones_like, ["a"], match="no ones of dtype string")
    check_error(lambda: ts.eye(1, dtype="string"), match="no ones of dtype string")


def test_fill():
    check_op(ts.fill, [1, 2], True, expected=np.array([[True, True]]))
    check_gradient(lambda value: ts.fill([2, 3], value), 1.5)
    check_error(ts.fill, [2], [1, 2], match="rank 0")


def test_eye():
    check_op(ts.eye, 2, expected=np.eye(2, dtype=np.float32))
    check_op(lambda m, n: ts.eye(m, n, "int64"), 2, 3, expected=np.eye(2, 3, dtype=np.int64))
    check_error(ts.eye, [1, 2], match="one number")


def test_range():
    check_op(ts.range, 3, expected=np.int32([0, 1, 2]))
    check_op(ts.range, 0, expected=np.int32([]))
    check_op(ts.range, 7, 0, -3, expected=np.int32([7, 4, 1]))
    check_op(ts.range, 0, 0.3, 0.1, expected=np.float32([0, 0.1, 0.2]))
    check_op(ts.range, 0, 2000, expected=np.arange(2000, dtype=np.int32))


def test_the_dtype_of_a_range():
    check_op(
        lambda n: ts.range(n, n + 2, output_type="int64"), 2**60, expected=2**60 + np.arange(2)
    )
    check_op(lambda n: ts.range(n, 0, -1, dtype="uint8"), 2, expected=np.uint8([2, 1]))
    check_op(lambda n: ts.range(0.5, n), np.float16(2), expected=np.float16([0.5, 1.5]))
    check_op(ts.range, 1.0, np.float64(2), expected=np.float64([1]))
    check_error(lambda n: ts.range(n, n + 1), 2**40, match="does not fit in int32")


@pytest.mark.parametrize("bounds", [(0, 3, 0), (1, 3, -1), (0.0, np.inf, 1.0)])
def test_a_range_that_never_ends(bounds):
    check_error(ts.range, *bounds, match="do not lead", error=ts.InvalidArgumentError)


def test_linspace():
    check_op(ts.linspace, 1.0, 2.0, 3, expected=np.float32([1, 1.5, 2]))
    assert_same(run(ts.linspace(1, 2, 1)), np.float32([1]))


def test_one_hot():
    check_op(ts.one_hot, [1, -1, 2], 2, expected=np.float32([[0, 1], [0, 0], [0, 0]]))
    check_op(lambda i: ts.one_hot(i, 2, 5, -1, axis=0), [1], expected=np.int32([[-1], [5]]))
    assert_same(run(ts.one_hot(0, 2, dtype="bool")), np.array([True, False]))
    assert run(ts.one_hot(np.uint8(255), 600)).sum() == 1
