"""Products, diagonals and factors of matrices."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Unnamed, numbers, on_both, raised

WIDE, BATCH = numbers(3, 4), numbers(2, 3, 4, seed=1)
SQUARE = WIDE @ WIDE.T + np.eye(3, dtype=np.float32)


@on_both
def test_products(tf):
    return [
        *[
            tf.matmul(SQUARE, WIDE),
            tf.matmul(WIDE, WIDE, transpose_b=True),
            tf.matmul([[1]], [[2]]),
        ],
        *[tf.matmul(BATCH, WIDE, adjoint_a=True), tf.linalg.matvec(BATCH, WIDE[0])],
        *[tf.einsum("bij,ij->b", BATCH, WIDE), tf.tensordot(BATCH, WIDE, [[2], [1]])],
    ]


@on_both
def test_diagonals(tf):
    batch = tf.placeholder_with_default(BATCH, [None, 3, 4])
    return [
        *[tf.diag([1, 2]), tf.diag(WIDE), tf.diag_part(SQUARE), tf.diag_part(tf.diag(WIDE))],
        *[tf.matrix_diag(batch), tf.matrix_diag([np.inf, 1.0], padding_value=9.0)],
        *[tf.matrix_diag_part(batch), tf.matrix_diag_part(WIDE.T), tf.trace(batch)],
        *[tf.matrix_transpose(batch), tf.matrix_band_part(batch, 0, 1)],
    ]


@on_both(tolerance=1e-4)
def test_solutions_and_their_gradients(tf):
    x = tf.constant(SQUARE)
    lower = tf.cholesky(x)
    results = [
        *[lower, tf.matrix_inverse(x), tf.matrix_determinant(x), tf.matrix_solve(x, WIDE)],
        *[tf.matrix_triangular_solve(x, WIDE), tf.cholesky_solve(lower, WIDE), tf.trace(x)],
    ]
    return results, Unnamed([tf.gradients(tf.sin(y), x) for y in results])


@on_both(tolerance=1e-4)
def test_factors_but_for_their_signs(tf):
    factors = [tf.qr(WIDE.T), tf.svd(WIDE), tf.svd(WIDE, True), tf.self_adjoint_eig(SQUARE)]
    described = [(type(parts).__name__, [(x.name, abs(x)) for x in parts]) for parts in factors]
    return described, tf.svd(BATCH, compute_uv=False)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tf: tf.matmul(WIDE, WIDE),
        lambda tf: tf.matmul(WIDE[0], WIDE),
        lambda tf: tf.matmul(tf.constant(SQUARE), tf.constant(WIDE, tf.float64)),
        lambda tf: tf.matrix_inverse(WIDE),
        lambda tf: tf.diag_part(WIDE),
        lambda tf: tf.matrix_transpose([1.0]),
        lambda tf: tf.Session().run(tf.matrix_inverse(tf.ones([2, 2]))),
    ],
)
@on_both
def test_mistakes(tf, mistake):
    return raised(tf, mistake, tf)


@on_both
def test_cross(tf):
    a, b = numbers(2, 3), numbers(2, 3, seed=1)
    return tf.cross(a, b), tf.linalg.cross([1, 0, 0], [0, 1, 0]), raised(tf, tf.cross, a.T, b.T)
