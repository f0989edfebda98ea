import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope

A, B = np.float32([[1.5], [4.25]]), np.float32([0.4, 2.0, 1.6])
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "subtract": np.subtract,
    "mul": np.multiply,
    "multiply": np.multiply,
    "div": np.divide,
    "floor_div": np.floor_divide,
    "mod": np.mod,
    "pow": np.power,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "max": np.maximum,
    "maximum": np.maximum,
    "min": np.minimum,
    "minimum": np.minimum,
}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


@pytest.mark.parametrize(("name", "reference"), ARITHMETIC.items())
def test_value_and_gradient_with_both_sides_broadcast(name, reference):
    check_op(getattr(ts, name), A, B, expected=reference(A, B))
    check_gradient(getattr(ts, name), A, B)


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparison(name):
    check_op(getattr(ts, name), [1, 2, 3], 2, expected=getattr(np, name)([1, 2, 3], 2))


@pytest.mark.parametrize(
    "dtype", [dtype for dtype in ts.Types if dtype.is_floating or dtype.is_integer]
)
def test_every_numeric_dtype_is_kept(dtype):
    a, expected = np.array([[2, 7], [4, 6]], dtype.as_numpy_dtype)
    check_op(lambda a: ts.maximum((a**2 - 1) % 10 // 2 + a - 5 * (a // 7), 4), a, expected=expected)


def test_integer_division_floors_and_the_remainder_follows_the_divisor():
    check_op(ts.div, [-7, 7, 7], [2, -2, 2], expected=np.int32([-4, -4, 3]))
    check_op(ts.mod, [-7, 7], [3, -3], expected=np.int32([2, -2]))
    check_op(ts.mod, [-7.5, 7.5], [2.0, -2.0], expected=np.float32([0.5, -0.5]))


@pytest.mark.parametrize("function", [ts.div, ts.floor_div, ts.mod])
def test_integer_division_by_zero(function):
    check_error(function, [1, 2], [1, 0], match="division by zero", error=ts.InvalidArgumentError)


def test_float_division_by_zero():
    check_op(ts.div, [1.0, -1.0, 0.0], 0.0, expected=np.float32([np.inf, -np.inf, np.nan]))


def test_int64_is_exact_beyond_what_a_double_holds():
    check_op(lambda a: (a + 2) // 3, 2**62 + 3, expected=np.int64((2**62 + 5) // 3))
    check_op(ts.less, 2**53, 2**53 + 1, expected=np.True_)


def test_integer_powers():
    check_op(ts.pow, [2, -3, 0], [10, 3, 0], expected=np.int32([1024, -27, 1]))
    check_op(
        ts.pow,
        [2, 3, -1],
        [64, 70, 1001],
        expected=np.int32([2, 3, -1]) ** np.int32([64, 70, 1001]),
    )


def test_the_slope_in_the_exponent_is_zero_unless_the_base_is_positive():
    check_op(
        slope(lambda y, x: x**y),
        [2.0, 2.0, 2.0],
        [-1.0, 0.0, np.e],
        expected=np.float32([0, 0, np.e**2]),
    )


@pytest.mark.parametrize("function", [ts.maximum, ts.minimum])
def test_extremes_give_ties_to_the_first_operand_and_pass_nan_on(function):
    check_op(lambda a, b: ts.gradients(function(a, b), [a, b]), 1.0, 1.0, expected=[1.0, 0.0])
    check_op(function, [np.nan, 1.0], [1.0, np.nan], expected=np.float32([np.nan, np.nan]))


def test_strings():
    check_op(ts.add, ["a", "é"], "!", expected=["a!", "é!"])
    check_op(ts.add, "é", b"\x00", expected=b"\xc3\xa9\x00")
    check_op(ts.equal, ["a", "b"], b"a", expected=[True, False])
    check_op(ts.not_equal, ["a", "b"], "a", expected=[False, True])
    check_error(ts.less, "a", "b", match="expected a numeric tensor")


def test_logical_and():
    check_op(
        ts.logical_and, [[True], [False]], [True, False], expected=np.array([[1, 0], [0, 0]], bool)
    )
    check_error(ts.logical_and, 1, 1, match="expected a boolean tensor")


def test_add_n():
    check_op(lambda *terms: ts.add_n(terms), A, A, 1.0, expected=2 * A + 1)
    check_gradient(lambda a, b: ts.add_n([a, b, a]), A, B)
    check_error(lambda: ts.add_n([]), match="the list is empty")


def test_operands_that_do_not_fit():
    check_error(ts.add, [1, 2, 3], [1, 2], match=r"\[3\] and \[2\] cannot be broadcast")
    check_error(ts.add, 1, 1.0, match="must have one dtype")
    check_error(lambda x: x + ts.no_op(), 1, match="has no value")


def test_a_polynomial_has_a_slope_at_zero(sess):
    x = ts.placeholder("float32", [])
    assert sess.run(ts.gradients([x**k for k in range(7)], [x]), {x: 0.0}) == [1]
