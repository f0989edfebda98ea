"""Matrix products."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import rounded
from tensorstream_jax._ops.common.rules import numeric


def _shape(a: Spec, b: Spec, transpose_a: bool = False, transpose_b: bool = False) -> Dims:
    cause = f"cannot multiply matrices of shapes {show(a.dims)} and {show(b.dims)}"
    if any(rank is not None and rank < 2 for rank in (a.rank, b.rank)):
        raise errors.ValueError(f"{cause}: both need rank 2 or more")
    if a.dims is None or b.dims is None:
        return None
    rows, inner_a = a.dims[-2:][:: -1 if transpose_a else 1]
    inner_b, columns = b.dims[-2:][:: -1 if transpose_b else 1]
    if not shapes.compatible((inner_a,), (inner_b,)):
        raise errors.ValueError(f"{cause}: the inner sizes {inner_a} and {inner_b} differ")
    return (*(shapes.broadcast(a.dims[:-2], b.dims[:-2]) or ()), rows, columns)


def _mat_mul(
    ctx: Lowering, a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False
) -> Value:
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    product = ctx.product(ctx.xp.matmul, a, b)
    return rounded(product) if a.shape[-1] == 1 else product  # XLA makes that one a `mul`.


define("mat_mul", _mat_mul, dtype=numeric, shape=_shape, approximates=True, is_product=True)


def mat_mul(
    input_a: Any,
    input_b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes. Leading axes are batches, and broadcast."""
    attrs: dict[str, Any] = {"transpose_a": bool(transpose_a), "transpose_b": bool(transpose_b)}
    return apply("mat_mul", *operands(input_a, input_b), name=name, **attrs)


matmul = mat_mul
