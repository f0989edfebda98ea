import math

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope

X = np.float32([[0.1, 0.35], [0.6, 0.9]])
FLOATING = {
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sec": lambda x: 1 / np.cos(x),
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.round,
}
NUMERIC = {
    "abs": np.abs,
    "negate": np.negative,
    "negative": np.negative,
    "sign": np.sign,
    "square": np.square,
    "reciprocal": np.reciprocal,
}


@pytest.mark.parametrize(("name", "reference"), {**FLOATING, **NUMERIC}.items())
def test_value_and_gradient(name, reference):
    check_op(getattr(ts, name), X, expected=reference(X))
    check_gradient(getattr(ts, name), X)


@pytest.mark.parametrize("name", FLOATING)
def test_floating_ops_refuse_an_integer_tensor_but_take_a_python_int(name):
    assert getattr(ts, name)(1).dtype == "float32"
    with pytest.raises(ts.ValueError, match="expected a floating-point tensor, not int32"):
        getattr(ts, name)(ts.constant(1))


@pytest.mark.parametrize(("name", "reference"), NUMERIC.items())
def test_numeric_ops_take_integers(name, reference):
    x = np.int16([-3, -1, 1, 2])
    check_op(getattr(ts, name), x, expected=reference(x))
    check_error(getattr(ts, name), "text", match="expected a numeric tensor")


@pytest.mark.parametrize("dtype", [ts.float16, ts.bfloat16, ts.float64])
def test_every_float_dtype_is_kept(dtype):
    x = np.array([4, 9], dtype.as_numpy_dtype)
    check_op(lambda x: ts.round(ts.sqrt(x)), x, expected=np.array([2, 3], x.dtype))


def test_scalars_and_empty_tensors():
    check_op(ts.exp, 0.0, expected=np.float32(1))
    check_op(ts.exp, np.zeros((0, 2)), expected=np.zeros((0, 2)))


def test_sigmoid_saturates_without_nan():
    check_op(ts.nn.sigmoid, [-1000.0, 1000.0], expected=np.float32([0, 1]))
    check_op(slope(ts.sigmoid), [-1000.0, 1000.0], expected=np.float32([0, 0]))


def test_abs_is_flat_at_zero():
    check_op(slope(ts.abs), [-2.0, 0.0, 2.0], expected=np.float32([-1, 0, 1]))
    check_op(slope(ts.abs), [-2, 0, 2], expected=np.int32([-1, 0, 1]))


def test_erf():
    check_op(ts.erf, X, expected=np.vectorize(math.erf, "f")(X))
    check_gradient(ts.erf, X)


def test_is_nan_and_is_finite():
    x = np.float32([1, np.nan, -np.inf])
    check_op(ts.is_nan, x, expected=np.isnan(x))
    check_op(ts.is_finite, x, expected=np.isfinite(x))
