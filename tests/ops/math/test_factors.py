import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op

SQUARE, WIDE = np.float32([[4, 2], [1, 3]]), np.float32([[1, 0, 2], [0, 3, 1]])


def test_inverses_determinants_and_solutions():
    check_op(ts.matrix_inverse, SQUARE, expected=np.linalg.inv(SQUARE))
    check_op(ts.matrix_determinant, [SQUARE, SQUARE[::-1]], expected=np.float32([10, -10]))
    check_op(ts.matrix_solve, [SQUARE], WIDE, expected=np.linalg.solve([SQUARE], WIDE))
    lower = np.linalg.solve(np.tril(SQUARE), WIDE)
    check_op(ts.matrix_triangular_solve, SQUARE, [WIDE], expected=lower[None])


def test_symmetric_matrices_are_read_from_the_lower_triangle():
    mirrored = np.float32([[4, 1], [1, 3]])
    check_op(ts.cholesky, SQUARE, expected=np.linalg.cholesky(mirrored))
    check_op(lambda x: ts.self_adjoint_eig(x)[0], SQUARE, expected=np.linalg.eigvalsh(mirrored))


def test_full_matrices_are_square():
    factors = [*ts.svd(WIDE, True), *ts.qr(WIDE.T, True)]
    shapes = [(2,), (2, 2), (3, 3), (3, 3), (3, 2)]
    assert [tuple(x.shape) for x in factors] == [x.eval().shape for x in factors] == shapes


def test_gradients():
    check_gradient(ts.matrix_solve, SQUARE, WIDE)
    check_gradient(lambda x: ts.cholesky(ts.matmul(x, x, transpose_b=True)), WIDE)


def test_eagerly():
    with ts.eager.Context().as_default():
        assert_same(np.asarray(ts.svd(WIDE)[0]), np.linalg.svdvals(WIDE))


def test_a_singular_matrix_fails_the_run():
    singular = [[1.0, 2.0], [2.0, 4.0]]
    check_error(ts.matrix_inverse, singular, match="not invertible", error=ts.InvalidArgumentError)


@pytest.mark.parametrize(
    ("function", "inputs", "cause"),
    [
        (ts.cholesky, [WIDE], "expected square matrices"),
        (ts.svd, [WIDE[0]], "expected matrices"),
        (ts.matrix_solve, [SQUARE, WIDE.T], "cannot solve for shape"),
        (ts.qr, [np.int32(WIDE)], "floating-point"),
    ],
)
def test_bad_operands(function, inputs, cause):
    check_error(function, *inputs, match=cause)
