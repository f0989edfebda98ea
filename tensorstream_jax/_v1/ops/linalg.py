"""Products, diagonals and factors of matrices."""

from collections import namedtuple
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array import filling
from tensorstream_jax._ops.array.gathering import gather
from tensorstream_jax._ops.array.joining import concat, stack, unstack
from tensorstream_jax._ops.array.measuring import rank, shape
from tensorstream_jax._ops.array.reshaping import expand_dims, reshape, squeeze, transpose
from tensorstream_jax._ops.math import contractions, factors, linalg, masking
from tensorstream_jax._ops.math.binary import minimum
from tensorstream_jax._ops.math.reductions import reduce_prod, reduce_sum
from tensorstream_jax._v1.core.calls import alike, op, unsupported
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "cholesky", "cholesky_solve", "cross", "diag", "diag_part", "einsum", "matmul",
    "matrix_band_part", "matrix_determinant", "matrix_diag", "matrix_diag_part", "matrix_inverse",
    "matrix_solve", "matrix_transpose", "matrix_triangular_solve", "qr", "self_adjoint_eig", "svd",
    "tensordot", "trace",
]  # fmt: skip

Qr = namedtuple("Qr", "q r")

cholesky = op("Cholesky")(factors.cholesky)
einsum = op("einsum", result="Einsum")(contractions.einsum)
matrix_band_part = op("MatrixBandPart")(masking.band_part)
matrix_determinant = op("MatrixDeterminant")(factors.matrix_determinant)
matrix_inverse = op("MatrixInverse")(factors.matrix_inverse)
matrix_solve = op("MatrixSolve")(factors.matrix_solve)
matrix_triangular_solve = op("triangular_solve", result="MatrixTriangularSolve")(
    factors.matrix_triangular_solve
)
tensordot = op("Tensordot")(contractions.tensordot)


@op("Cross")
def cross(a: Any, b: Any, name: Any = None) -> Any:
    a, b = alike(a, b)
    dims = shapes.merge(dims_of(a), dims_of(b))
    if dims is not None and not shapes.compatible(dims[-1:], (3,)):
        raise errors.ValueError(f"cross needs vectors of 3, not the shape {shapes.show(dims)}")
    (ax, ay, az), (bx, by, bz) = (unstack(side, 3, -1) for side in (a, b))
    return stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


@op("MatMul")
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: Any = None,
) -> Any:
    unsupported("matmul", output_type=output_type)
    a, b = alike(a, b)
    return linalg.mat_mul(a, b, transpose_a or adjoint_a, transpose_b or adjoint_b)


@op("MatVec", result="Squeeze")
def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: Any = None,
) -> Any:
    a, b = alike(a, b)
    return squeeze(linalg.mat_mul(a, expand_dims(b, -1), transpose_a or adjoint_a), -1)


@op("matrix_transpose", result="transpose")
def matrix_transpose(a: Any, name: Any = "matrix_transpose", conjugate: bool = False) -> Any:
    x = _matrices(a)
    axes = filling.range(0, rank(x))
    return transpose(x, concat([axes[:-2], axes[:-3:-1]], 0))


def _matrices(value: Any) -> Tensor:
    x = convert_to_tensor(value)
    if x.rank in (0, 1):
        raise errors.ValueError(f"expected matrices, not shape {shapes.show(dims_of(x))}")
    return x


def _on_diagonal(values: Tensor, elsewhere: Any = 0) -> Any:
    mask = filling.eye(shape(values)[-1], dtype="bool")
    return like_op_type("SelectV2")(mask, *alike(expand_dims(values, -1), elsewhere))


def _diagonal(x: Tensor) -> Tensor:
    sizes = shape(x)
    places = filling.range(0, minimum(sizes[-2], sizes[-1])) * (sizes[-1] + 1)
    return gather(reshape(x, concat([sizes[:-2], [sizes[-2] * sizes[-1]]], 0)), places, axis=-1)


@op("diag")
def matrix_diag(
    diagonal: Any,
    name: Any = "diag",
    k: Any = 0,
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Any:
    unsupported("matrix_diag", k=k != 0, num_rows=num_rows != -1, num_cols=num_cols != -1)
    return _on_diagonal(convert_to_tensor(diagonal), padding_value)


@op("diag_part")
def matrix_diag_part(
    input: Any,
    name: Any = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Any:
    unsupported("matrix_diag_part", k=k != 0)
    return _diagonal(_matrices(input))


@op("Diag")
def diag(diagonal: Any, name: Any = None) -> Any:
    x = convert_to_tensor(diagonal)
    return reshape(_on_diagonal(reshape(x, [-1])), concat([shape(x), shape(x)], 0))


@op("DiagPart")
def diag_part(input: Any, name: Any = None) -> Any:
    x = _matrices(input)
    half = shape(x)[: rank(x) // 2]
    square = reshape(x, [reduce_prod(half)] * 2)
    return reshape(_diagonal(square), half)


@op("Trace")
def trace(x: Any, name: Any = None) -> Any:
    return reduce_sum(_diagonal(_matrices(x)), -1)


@op("cholesky_solve", result="MatrixTriangularSolve_1")
def cholesky_solve(chol: Any, rhs: Any, name: Any = None) -> Any:
    halfway = factors.matrix_triangular_solve(chol, rhs)
    return factors.matrix_triangular_solve(chol, halfway, adjoint=True)


@op("Qr")
def qr(input: Any, full_matrices: bool = False, name: Any = None) -> Any:
    return Qr(*factors.qr(input, full_matrices))


@op("SelfAdjointEigV2")
def self_adjoint_eig(tensor: Any, name: Any = None) -> Any:
    return tuple(factors.self_adjoint_eig(tensor))


@op("Svd")
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: Any = None) -> Any:
    return tuple(factors.svd(tensor, full_matrices)) if compute_uv else factors.svd(tensor)[0]
