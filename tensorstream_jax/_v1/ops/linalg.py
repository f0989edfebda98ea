"""Products, factors and norms of matrices."""

from typing import Any

from tensorstream_jax._ops.math import linalg
from tensorstream_jax._v1.core.calls import alike, op, unsupported

__all__ = ["matmul"]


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
