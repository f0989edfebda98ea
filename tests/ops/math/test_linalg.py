import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)


def test_products():
    check_op(ts.matmul, A, B, expected=A @ B)
    check_op(lambda a, b: ts.mat_mul(a, b, transpose_a=True), A.T, B, expected=A @ B)
    check_op(lambda a, b: ts.matmul(a, b, transpose_b=True), A, B.T, expected=A @ B)
    check_op(ts.matmul, [[2**40]], np.int64([[2**20 + 1]]), expected=np.int64([[2**60 + 2**40]]))
    check_op(ts.matmul, np.ones((2, 0)), np.ones((0, 3)), expected=np.zeros((2, 3)))


def test_batches_broadcast():
    a, b = np.stack([A, -A])[:, None], np.stack([B, B + 1, B * 2])
    check_op(ts.matmul, a, b, expected=a @ b)
    check_gradient(ts.matmul, a, b)


def test_gradient_with_transposes():
    check_gradient(lambda a, b: ts.matmul(a, b, True, True), A.T, B.T)


def test_errors():
    check_error(ts.matmul, A, A, match="the inner sizes 3 and 2 differ")
    check_error(ts.matmul, A, A[0], match="rank 2 or more")


@pytest.mark.parametrize("rows", [1, 256])
def test_a_product_keeps_all_digits_of_float32(sess, rows):
    x, data = ts.placeholder("float32"), np.random.default_rng(0).random((rows, 256), "f")
    assert np.array_equal(sess.run(x @ np.eye(256, dtype="f"), {x: data}), data)


def test_a_product_that_may_run_on_any_device_asks_for_all_digits():
    x = ts.placeholder("float32", [2, 2])
    square, variables = ts.to_jax(x @ x, [x])
    assert "HIGHEST" in jax.jit(square).lower(variables, np.eye(2, dtype="f")).as_text()
