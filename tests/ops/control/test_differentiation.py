import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, slope


def test_targets_are_summed_and_the_result_is_always_a_list():
    check_op(lambda x: ts.gradients([x * x, 3 * x], x), [1.0, 2.0], expected=[np.float32([5, 7])])
    assert ts.gradients(ts.constant(1.0), []) == []


def test_the_derivative_is_total_except_through_stop_gradients():
    def both(a, stop):
        b = 2 * a
        return ts.gradients(a + b, [a, b], stop_gradients=[a, b] if stop else None)

    check_op(lambda a: both(a, stop=False), 1.0, expected=[3, 1])
    check_op(lambda a: both(a, stop=True), 1.0, expected=[1, 1])


@pytest.mark.parametrize(
    "function",
    [
        ts.floor,
        ts.ceil,
        ts.round,
        ts.sign,
        ts.stop_gradient,
        lambda x: ts.cast(x > 0, "float32"),
        lambda x: ts.constant(1.0),
    ],
)
def test_what_has_no_influence_gets_zeros(function):
    check_op(slope(function), [[0.3, -1.2]], expected=np.float32([[0, 0]]))


@pytest.mark.parametrize("dtype", [ts.int32, ts.int64, ts.uint8, ts.float16, ts.bfloat16])
def test_the_gradient_has_the_dtype_of_its_source(dtype):
    x, expected = np.array([[1, 2], [3, 12]], dtype.as_numpy_dtype)
    check_op(slope(lambda x: x * x * x), x, expected=expected)


def test_higher_derivatives():
    check_op(slope(slope(slope(lambda x: x**5.0))), 2.0, expected=np.float32(240))
    check_op(slope(slope(lambda x: x * x * x)), 2, expected=np.int32(12))
    check_gradient(slope(lambda x: ts.tanh(x) * ts.sigmoid(x)), [0.3, -1.0])


def test_an_empty_source():
    check_op(slope(ts.exp), [], expected=np.float32([]))


def test_errors():
    check_error(lambda x: ts.gradients(x, [1.0]), 1.0, match="takes tensors", error=ts.TypeError)
    check_error(slope(ts.identity), "a", match="with respect to a string")
    check_error(slope(lambda x: ts.group([x])), 1.0, match="has no value")
