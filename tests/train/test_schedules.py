import numpy as np

import tensorstream_jax as ts
from tests.checks import check_error, check_op

STEPS = np.int64([0, 5, 10, 25])


def test_exponential_decay():
    def decay(staircase):
        return lambda step: ts.train.exponential_decay(0.1, step, 10, 0.5, staircase)

    check_op(decay(False), STEPS, expected=np.float32(0.1 * 0.5 ** (STEPS / 10)))
    check_op(decay(True), STEPS, expected=np.float32([0.1, 0.1, 0.05, 0.025]))
    check_op(ts.train.exponential_decay, np.float64(1), 4, 2, 0.5, expected=np.float64(0.25))


def test_cosine_decay():
    check_op(
        lambda step: ts.train.cosine_decay(2, step, 10, alpha=0.5),
        STEPS,
        expected=np.float32([2, 1.5, 1, 1]),
    )


def test_polynomial_decay():
    def decay(cycle):
        return lambda step: ts.train.polynomial_decay(3, step, 10, 1, power=2, cycle=cycle)

    check_op(decay(False), STEPS, expected=np.float32([3, 1.5, 1, 1]))
    check_op(decay(True), STEPS, expected=np.float32([3, 1.5, 1, 1 + 2 / 36]))
    check_op(lambda step: ts.train.polynomial_decay(1, step, 7, 0, cycle=True), 21, expected=0)


def test_piecewise_constant():
    check_op(
        lambda step: ts.train.piecewise_constant(step, [5, 10], [1, 0.5, 0.1]),
        STEPS,
        expected=np.float32([1, 1, 0.5, 0.1]),
    )


def test_errors():
    check_error(lambda: ts.train.exponential_decay(0.1, None, 10, 0.5), match="needs a global_step")
    check_error(lambda: ts.train.cosine_decay(0.1, 1, 0), match="must be positive")
    check_error(lambda: ts.train.polynomial_decay(0.1, 1, -1), match="must be positive")
    check_error(lambda: ts.train.piecewise_constant(1, [1], [1.0]), match="need 2 values")
