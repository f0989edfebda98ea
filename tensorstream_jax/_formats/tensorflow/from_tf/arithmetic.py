"""TensorFlow's arithmetic, where it is not simply ours."""

from collections.abc import Callable

from tensorstream_jax import errors
from tensorstream_jax._core.dims import broadcast, require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.arrays import select
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import zeros_like
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import (
    add,
    div,
    equal,
    logical_and,
    maximum,
    minimum,
    mod,
    not_equal,
)
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.ranking import argmax, argmin, top_k
from tensorstream_jax._ops.math.reductions import cumprod, cumsum
from tensorstream_jax._ops.math.unary import is_nan, reciprocal, square
from tensorstream_jax._ops.state.sources import constant

op_type("Add")(add)
op_type("ClipByValue")(lambda x, low, high: maximum(minimum(x, high), low))
op_type("Inv")(reciprocal)
op_type("Round")(lambda x: identity(x) if value_dtype(x).is_integer else apply("round", x))

# TensorFlow rounds all other casts, whatever `Truncate` says.
_TRUNCATED = {
    (Types.float64, Types.float32),
    (Types.float64, Types.float16),
    (Types.float32, Types.float16),
    (Types.float32, Types.bfloat16),
}


@op_type("Cast")
def _cast(x: Tensor, *, data_type: Types, truncate: bool = False) -> Tensor:
    truncates = truncate and (x.dtype, data_type) in _TRUNCATED
    return apply("truncating_cast" if truncates else "cast", x, data_type=data_type)


def _equality(name: str, op: str, of_misfits: bool) -> None:
    @op_type(name)
    def make(a: Tensor, b: Tensor, *, incompatible_shape_error: bool = True) -> Tensor:
        try:
            broadcast(dims_of(a), dims_of(b))
        except errors.ValueError:
            if not incompatible_shape_error:
                return constant(of_misfits)
        return apply(op, a, b)


_equality("Equal", "equal", False)
_equality("NotEqual", "not_equal", True)


def _floor_overshoots(a: Tensor, b: Tensor) -> Tensor:
    """Where rounding `a / b` down is not rounding it toward zero."""
    return logical_and(not_equal(mod(a, b), 0), not_equal(a < 0, b < 0))


@op_type("Div", "RealDiv")
def _div(a: Tensor, b: Tensor) -> Tensor:
    dtype = value_dtype(a)
    return div(a, b) + cast(_floor_overshoots(a, b), dtype) if dtype.is_integer else div(a, b)


@op_type("Mod", "TruncateMod")
def _truncated_mod(a: Tensor, b: Tensor) -> Tensor:
    if value_dtype(a).is_floating:
        return apply("truncate_mod", a, b)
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
def _batch_mat_mul(
    a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False, dtype: Types | None = None
) -> Tensor:
    if dtype is not None:
        a, b = cast(a, dtype), cast(b, dtype)
    return mat_mul(a, b, adj_x, adj_y)


@op_type("TopKV2")
def _top_k(
    x: Tensor, k: Tensor, *, sorted: bool = True, index_type: Types = Types.int32
) -> list[Tensor]:
    values, indices = top_k(x, k, sorted)
    return [values, cast(indices, index_type)]


op_type("TopK")(lambda x, *, k, sorted=True: list(top_k(x, k, sorted)))
op_type("InTopK")(lambda predictions, targets, *, k: apply("in_top_k", predictions, targets, k))


def _arg_extreme(name: str, function: Callable[..., Tensor]) -> None:
    @op_type(name)
    def make(x: Tensor, axis: Tensor, *, output_type: Types = Types.int64) -> Tensor:
        numbers = cast(x, Types.int32) if x.dtype == Types.boolean else x
        return function(numbers, axis, output_type=output_type)


_arg_extreme("ArgMax", argmax)
_arg_extreme("ArgMin", argmin)


def _accumulation(name: str, function: Callable[..., Tensor]) -> None:
    @op_type(name)
    def make(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
        return function(x, known(axis, "the axis"), exclusive, reverse)


_accumulation("Cumprod", cumprod)
_accumulation("Cumsum", cumsum)


def _chained(g: Tensor, product: Tensor) -> Tensor:
    """`product`, but as in TensorFlow a zero in `g` outweighs an infinite or undefined slope."""
    return select(logical_and(equal(g, 0), is_nan(product)), g, product)


# These take the output `y` of the function that they differentiate.
op_type("TanhGrad")(lambda y, g: g * (1 - square(y)))
op_type("SigmoidGrad")(lambda y, g: g * y * (1 - y))
op_type("SqrtGrad")(lambda y, g: _chained(g, g * 0.5 / y))
op_type("RsqrtGrad")(lambda y, g: _chained(g, g * -0.5 * y * square(y)))
op_type("ReciprocalGrad", "InvGrad")(lambda y, g: _chained(g, -g * square(y)))
