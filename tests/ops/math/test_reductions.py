import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, run, slope

X = np.arange(1, 13, dtype=np.float32).reshape(2, 3, 2) / 4
REDUCTIONS = [(ts.reduce_sum, np.sum), (ts.reduce_prod, np.prod), (ts.reduce_mean, np.mean)]


@pytest.mark.parametrize(("function", "reference"), REDUCTIONS)
def test_axes(function, reference):
    check_op(function, X, expected=reference(X))
    check_op(function, X, -2, expected=reference(X, -2))
    check_op(
        lambda x: function(x, [0, 2], keepdims=True),
        X,
        expected=reference(X, (0, 2), keepdims=True),
    )
    check_op(lambda x: function(x, []), X, expected=X)
    check_op(lambda x: function(x, 0), 3.0, expected=np.float32(3))
    check_gradient(lambda x: function(x, 1), X)
    check_error(function, X, 3, match="axis 3 is out of range for rank 3")


def test_other_spellings():
    check_op(ts.sum, [2, 3], expected=np.int32(5))
    check_op(ts.prod, [2, 3], expected=np.int32(6))
    check_op(lambda x: ts.reduce("mean", x, 1, keepdims=True), X, expected=X.mean(1, keepdims=True))
    check_error(lambda x: ts.reduce("median", x), X, match="choose from sum, prod, mean")


def test_empty_tensors():
    check_op(lambda x: [function(x) for function, _ in REDUCTIONS], [], expected=[0, 1, np.nan])


def test_totals_keep_their_dtype():
    check_op(ts.reduce_sum, np.uint8([200, 100]), expected=np.uint8(44))
    check_op(ts.reduce_sum, [2**53, 1], expected=np.int64(2**53 + 1))


def test_half_floats_are_added_up_in_full_precision():
    ones = np.ones(1000, ts.bfloat16.as_numpy_dtype)
    check_op(lambda x: ts.cast(ts.reduce_sum(x), "float32"), ones, expected=np.float32(1000))
    check_op(ts.reduce_mean, np.float16([60000, 60000]), expected=np.float16(60000))


def test_an_integer_mean_truncates_and_does_not_overflow():
    rows = [[1, 2, 2], [-1, -2, -2], [5, -1, 0], [-5, 1, 0], [-3, -3, 0], [2**30] * 3]
    check_op(lambda x: ts.reduce_mean(x, 1), rows, expected=np.int32([1, -1, 1, -1, -2, 2**30]))
    check_op(ts.reduce_mean, np.uint8([255] * 300), expected=np.uint8(255))


def test_products_have_a_gradient_at_zero():
    check_op(slope(ts.reduce_prod), [0.0, 2.0, 3.0], expected=np.float32([6, 0, 0]))
    check_op(slope(ts.cumprod), [0.0, 2.0], expected=np.float32([3, 0]))


def test_cumprod():
    check_op(lambda x: ts.cumprod(x, -2), X, expected=X.cumprod(-2))
    check_op(lambda x: ts.cumprod(x, exclusive=True), [2, 3, 4], expected=np.int32([1, 2, 6]))
    check_op(lambda x: ts.cumprod(x, reverse=True), [2, 3, 4], expected=np.int32([24, 12, 4]))
    check_op(lambda x: ts.cumprod(x, 0, True, True), [2, 3, 4], expected=np.int32([12, 4, 1]))
    check_op(lambda x: ts.cumprod(x, exclusive=True), [], expected=np.float32([]))
    check_gradient(lambda x: ts.cumprod(x, 1, exclusive=True, reverse=True), X)
    check_error(ts.cumprod, 1.0, match="axis 0 is out of range")


@pytest.mark.parametrize("axis", [None, (0, -1)])
@pytest.mark.parametrize("name", ["max", "min", "any", "all"])
def test_extremes_and_logical_reductions(name, axis):
    x = X if name in ("max", "min") else X > 0.8
    function = getattr(ts, f"reduce_{name}")
    check_op(lambda x: function(x, axis), x, expected=getattr(np, name)(x, axis))


def test_the_extreme_of_nothing_is_the_opposite_one():
    check_op(ts.reduce_max, X[:0], expected=np.float32(-np.inf))
    check_op(ts.reduce_min, np.int8([]), expected=np.int8(127))


def test_ties_share_the_gradient_of_an_extreme():
    x = ts.constant([3.0, 1.0, 3.0])
    assert run(ts.gradients(ts.reduce_max(x), x))[0].tolist() == [0.5, 0, 0.5]


def test_cumsum():
    check_op(lambda x: ts.cumsum(x, 1), X, expected=X.cumsum(1))
    check_op(lambda x: ts.cumsum(x, 0, True, True), [1, 2, 3], expected=np.int32([5, 3, 0]))
