"""Factors of matrices, and what they give: inverses, determinants and solutions.

The matrices are in the last two axes, and the others are batches.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, Size, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, operands, outputs_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.rules import floating


def _define(op: str, lower: Callable[..., Value], shape: Callable[..., Any], **traits: Any) -> None:
    define(op, lower, dtype=floating, shape=shape, widens=True, **traits)


def _apply(op: str, *inputs: Any, name: str | None, **flags: Any) -> Tensor:
    attrs: dict[str, Any] = {key: bool(value) for key, value in flags.items()}
    return apply(op, *operands(*inputs, default=Types.float32), name=name, **attrs)


def _matrices(dims: tuple[Size, ...]) -> tuple[tuple[Size, ...], Size, Size]:
    """The batch axes, the rows and the columns."""
    if len(dims) < 2:
        raise errors.ValueError(f"expected matrices, not shape {show(dims)}")
    return dims[:-2], dims[-2], dims[-1]


def _square(x: Spec, **_: Any) -> Dims:
    if x.dims is None:
        return None
    batch, rows, columns = _matrices(x.dims)
    if not shapes.compatible((rows,), (columns,)):
        raise errors.ValueError(f"expected square matrices, not shape {show(x.dims)}")
    return *batch, *[columns if rows is None else rows] * 2


def _leading(dims: Dims, dropped: int) -> Dims:
    return None if dims is None else dims[:-dropped]


def _solution_shape(matrix: Spec, rhs: Spec, **_: Any) -> Dims:
    square = _square(matrix)
    if square is None or rhs.dims is None:
        return None
    batch, rows, columns = _matrices(rhs.dims)
    if not shapes.compatible(square[-1:], (rows,)):
        cause = f"matrices of shape {show(square)} cannot solve for shape {show(rhs.dims)}"
        raise errors.ValueError(cause)
    leading = shapes.broadcast(square[:-2], batch) or ()
    return *leading, square[-1] if rows is None else rows, columns


def _solve(ctx: Lowering, matrix: Value, rhs: Value, adjoint: bool = False) -> Value:
    matrix = jnp.asarray(matrix.mT if adjoint else matrix)
    pivots = jnp.linalg.diagonal(lax.linalg.lu(lax.stop_gradient(matrix))[0])
    singular = errors.InvalidArgumentError("the matrix is not invertible")
    ctx.check((pivots != 0).all(), lambda: singular)
    return jnp.linalg.solve(matrix, rhs)


def _inverse(ctx: Lowering, x: Value, adjoint: bool = False) -> Value:
    return _solve(ctx, x, jnp.eye(x.shape[-1], dtype=x.dtype), adjoint)


def _triangular_solve(
    ctx: Lowering, matrix: Value, rhs: Value, lower: bool = True, adjoint: bool = False
) -> Value:
    batch = jnp.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    a, b = (jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, rhs))
    return lax.linalg.triangular_solve(a, b, left_side=True, lower=lower, transpose_a=adjoint)


_define("matrix_solve", _solve, _solution_shape)
_define("matrix_inverse", _inverse, _square)
_define("matrix_triangular_solve", _triangular_solve, _solution_shape)
_define("matrix_determinant", lambda ctx, x: jnp.linalg.det(x), lambda x: _leading(_square(x), 2))


def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The `x` with `matrix @ x == rhs`; `adjoint` transposes `matrix`. A singular one fails."""
    return _apply("matrix_solve", matrix, rhs, adjoint=adjoint, name=name)


def matrix_inverse(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix or, with `adjoint`, of its transpose. A singular one fails."""
    return _apply("matrix_inverse", input, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve` with only the `lower` triangle of `matrix`, or else the upper."""
    return _apply("matrix_triangular_solve", matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return _apply("matrix_determinant", input, name=name)


def _mirrored(x: Value) -> Value:
    """The symmetric matrices with the lower triangles of `x`."""
    return jnp.tril(x) + jnp.tril(x, -1).mT


def _cholesky(ctx: Lowering, x: Value) -> Value:
    # As in TensorFlow, one triangle gives the value, but both share the gradient.
    held = lax.stop_gradient(x)
    return jnp.linalg.cholesky(_mirrored(held) + (x - held))


_define("cholesky", _cholesky, _square)
_define(
    "self_adjoint_eig",
    lambda ctx, x: tuple(jnp.linalg.eigh(_mirrored(x))),
    lambda x: [_leading(_square(x), 1), _square(x)],
    multiple=True,
)


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular `l` with `l @ transpose(l) == input`, or NaN if there is none.

    Only the lower triangle of `input` is read.
    """
    return _apply("cholesky", input, name=name)


def self_adjoint_eig(tensor: Any, name: str | None = None) -> list[Tensor]:
    """The eigenvalues of symmetric matrices in rising order, and their vectors as columns.

    Only the lower triangle is read. Each vector may have either sign.
    """
    return outputs_of(_apply("self_adjoint_eig", tensor, name=name), 2)


def _shorter(rows: Size, columns: Size) -> Size:
    return None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(x: Spec, full_matrices: bool = False) -> list[Dims]:
    if x.dims is None:
        return [None, None]
    batch, rows, columns = _matrices(x.dims)
    inner = rows if full_matrices else _shorter(rows, columns)
    return [(*batch, rows, inner), (*batch, inner, columns)]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _qr_factors(mode: str, x: Value) -> Value:
    return tuple(jnp.linalg.qr(x, mode))


@_qr_factors.defjvp
def _qr_jvp(mode: str, primals: Any, tangents: Any) -> Any:
    # JAX asks for full precision in the derivatives of all other factors, but not in this one.
    with jax.default_matmul_precision("highest"):
        return jax.jvp(lambda x: tuple(jnp.linalg.qr(x, mode)), primals, tangents)


def _qr(ctx: Lowering, x: Value, full_matrices: bool = False) -> Value:
    return _qr_factors("complete" if full_matrices else "reduced", x)


def _svd_shapes(x: Spec, full_matrices: bool = False) -> list[Dims]:
    if x.dims is None:
        return [None] * 3
    batch, *sides = _matrices(x.dims)
    count = _shorter(*sides)
    return [(*batch, count), *[(*batch, n, n if full_matrices else count) for n in sides]]


def _svd(ctx: Lowering, x: Value, full_matrices: bool = False) -> Value:
    left, values, right = jnp.linalg.svd(x, full_matrices)
    return values, left, right.mT


_define("qr", _qr, _qr_shapes, multiple=True)
_define("svd", _svd, _svd_shapes, multiple=True)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> list[Tensor]:
    """`[q, r]` with `q @ r == input`: orthonormal columns, and an upper triangle.

    With `full_matrices`, `q` is square.
    """
    return outputs_of(_apply("qr", input, full_matrices=full_matrices, name=name), 2)


def svd(tensor: Any, full_matrices: bool = False, name: str | None = None) -> list[Tensor]:
    """`[s, u, v]` with `(u * s) @ transpose(v) == tensor`, and the singular values `s` falling.

    With `full_matrices`, `u` and `v` are square. Each pair of columns may have either sign.
    """
    return outputs_of(_apply("svd", tensor, full_matrices=full_matrices, name=name), 3)
