"""TensorFlow's arithmetic, where it is not simply ours."""

from collections.abc import Callable

from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.arrays import select
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import zeros_like
from tensorstream_jax._ops.math.binary import add, div, equal, logical_and, mod, not_equal
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.ranking import argmax, argmin
from tensorstream_jax._ops.math.reductions import cumprod, cumsum
from tensorstream_jax._ops.math.unary import erf, reciprocal, square

op_type("Add")(add)
op_type("Inv")(reciprocal)
op_type("Erfc")(lambda x: 1 - erf(x))


def _floor_overshoots(a: Tensor, b: Tensor) -> Tensor:
    """Where rounding `a / b` down is not rounding it toward zero."""
    return logical_and(not_equal(mod(a, b), 0), not_equal(a < 0, b < 0))


@op_type("Div", "RealDiv")
def _div(a: Tensor, b: Tensor) -> Tensor:
    dtype = value_dtype(a)
    return div(a, b) + cast(_floor_overshoots(a, b), dtype) if dtype.is_integer else div(a, b)


@op_type("Mod", "TruncateMod")
def _truncated_mod(a: Tensor, b: Tensor) -> Tensor:
    return mod(a, b) - b * cast(_floor_overshoots(a, b), value_dtype(a))


@op_type("DivNoNan")
def _div_no_nan(a: Tensor, b: Tensor) -> Tensor:
    zero = equal(b, 0)
    return select(zero, zeros_like(b), a / select(zero, b + 1, b))


@op_type("MulNoNan")
def _mul_no_nan(a: Tensor, b: Tensor) -> Tensor:
    return select(equal(b, 0), zeros_like(b), a * b)


@op_type("MatMul")
def _mat_mul(
    a: Tensor, b: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    for matrix in (a, b):
        require_rank(dims_of(matrix), 2, "a matrix")
    return mat_mul(a, b, transpose_a, transpose_b)


@op_type("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_mat_mul(a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    return mat_mul(a, b, adj_x, adj_y)


def _arg_extreme(name: str, function: Callable[..., Tensor]) -> None:
    @op_type(name)
    def make(x: Tensor, axis: Tensor, *, output_type: Types = Types.int64) -> Tensor:
        return function(x, axis, output_type=output_type)


_arg_extreme("ArgMax", argmax)
_arg_extreme("ArgMin", argmin)


def _accumulation(name: str, function: Callable[..., Tensor]) -> None:
    @op_type(name)
    def make(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
        return function(x, known(axis, "the axis"), exclusive, reverse)


_accumulation("Cumprod", cumprod)
_accumulation("Cumsum", cumsum)

# These take the output `y` of the function that they differentiate.
op_type("TanhGrad")(lambda y, g: g * (1 - square(y)))
op_type("SigmoidGrad")(lambda y, g: g * y * (1 - y))
op_type("SqrtGrad")(lambda y, g: g * 0.5 / y)
op_type("RsqrtGrad")(lambda y, g: g * -0.5 * y * square(y))
op_type("ReciprocalGrad", "InvGrad")(lambda y, g: -g * square(y))
