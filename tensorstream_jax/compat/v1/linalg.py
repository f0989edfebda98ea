"""Matrices, under their newer names."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.nn.statistics import l2_normalize as l2_normalize
from tensorstream_jax._v1.ops.filling import eye as eye
from tensorstream_jax._v1.ops.linalg import (
    cholesky as cholesky,
    cholesky_solve as cholesky_solve,
    cross as cross,
    diag as tensor_diag,
    diag_part as tensor_diag_part,
    einsum as einsum,
    matmul as matmul,
    matrix_band_part as band_part,
    matrix_determinant as det,
    matrix_diag as diag,
    matrix_diag_part as diag_part,
    matrix_inverse as inv,
    matrix_solve as solve,
    matrix_transpose as matrix_transpose,
    matrix_transpose as transpose,
    matrix_triangular_solve as triangular_solve,
    matvec as matvec,
    qr as qr,
    self_adjoint_eig as eigh,
    svd as svd,
    tensordot as tensordot,
    trace as trace,
)
from tensorstream_jax._v1.ops.norms import global_norm as global_norm, norm as norm

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
