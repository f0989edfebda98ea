"""Element-wise functions of two tensors, which broadcast as in NumPy."""

import functools
from collections.abc import Callable, Container, Iterable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import quotient, rounded, unmerged
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.common.rules import (
    always,
    boolean,
    broadcast,
    comparable,
    encoded,
    is_integer,
    numeric,
)

# Named functions refuse tensors of two dtypes. So do these operators; the others promote.
_STRICT_OPERATORS = ("equal", "mod")


class BinaryOp(Protocol):
    def __call__(self, input_a: Any, input_b: Any, name: str | None = None) -> Tensor: ...


def binary(
    op: str,
    doc: str,
    lower: str | Callable[..., Value],
    promoting: bool = False,
    dtype: Callable[..., Types] = numeric,
    differentiable: Container[int] | None = None,
    aliases: tuple[str, ...] = (),
    narrows: bool = False,
) -> BinaryOp:
    """Define an op and return its public function. `lower` may name a NumPy function."""
    lowering = lower if callable(lower) else lambda ctx, a, b: getattr(ctx.xp, lower)(a, b)
    define(
        op,
        lowering,
        Kind.PURE,
        dtype,
        broadcast,
        differentiable=differentiable,
        folds=True,
        approximates=op == "pow",
        widens=True,
        narrows=narrows,
        elementwise=True,
        aliases=aliases,
    )

    def function(input_a: Any, input_b: Any, name: str | None = None) -> Tensor:
        return apply(op, *operands(input_a, input_b, promoting=promoting), name=name)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc
    return hooks.provide(function)


@hooks.provide
def binary_operator(op: str, a: Any, b: Any) -> Tensor:
    return apply(op, *operands(a, b, promoting=op not in _STRICT_OPERATORS))


def _join(a: Any, b: Any) -> Any:
    return a + b if isinstance(a, str) and isinstance(b, str) else encoded(a) + encoded(b)


def _kept_apart(result: Value, *terms: Value) -> Value:
    """XLA would add up the constants of consecutive sums first."""
    return unmerged(result) if any(isinstance(term, np.ndarray) for term in terms) else result


def _add(ctx: Lowering, a: Value, b: Value) -> Value:
    if ctx.dtype == object:
        return np.frompyfunc(_join, 2, 1)(a, b)
    return _kept_apart(ctx.xp.add(a, b), a, b)


def _sub(ctx: Lowering, a: Value, b: Value) -> Value:
    return _kept_apart(ctx.xp.subtract(a, b), a, b)


def _addable(a: Spec, *_: Spec) -> Types:
    return Types.string if a.dtype == Types.string else numeric(a)


def _check_divisor(ctx: Lowering, a: Value, b: Value) -> None:
    if is_integer(b) and 0 not in a.shape:
        ctx.check((b != 0).all(), lambda: errors.InvalidArgumentError("integer division by zero"))


def _div(ctx: Lowering, a: Value, b: Value) -> Value:
    _check_divisor(ctx, a, b)
    return ctx.xp.floor_divide(a, b) if is_integer(a) else quotient(a, b, ctx.xp)


def _floor_div(ctx: Lowering, a: Value, b: Value) -> Value:
    ratio = _div(ctx, a, b)
    # Half precision is rounded first, so that this is `floor(a / b)` there too.
    return ratio if is_integer(a) else ctx.xp.floor(ratio.astype(ctx.dtype))


@jax.custom_jvp
def _remainder(a: Value, b: Value) -> Value:
    return jnp.mod(a, b)


# JAX's own slope in the divisor is off by one where a negative quotient rounds to a whole number.
_remainder.defjvps(
    lambda tangent, *_: tangent, lambda tangent, _, a, b: tangent * -jnp.floor(quotient(a, b))
)


def _mod(ctx: Lowering, a: Value, b: Value) -> Value:
    _check_divisor(ctx, a, b)
    if ctx.xp is np or is_integer(a):
        return ctx.xp.mod(a, b)
    return _remainder(*jnp.broadcast_arrays(a, b))


@jax.custom_jvp
def _power(x: Value, y: Value) -> Value:
    return jnp.power(x, y)


# As in TensorFlow, the slope in the exponent is 0 where the base is not positive.
_power.defjvps(
    lambda tangent, _, x, y: tangent * (y * _power(jnp.where((x == 0) & (y == 0), 1, x), y - 1)),
    lambda tangent, z, x, y: tangent * (jnp.where(x > 0, z, 0) * jnp.log(jnp.where(x > 0, x, 1))),
)


def _integer_power(x: Value, y: Value) -> Value:
    """JAX reads only six bits of an integer exponent, so it is given one such digit at a time."""
    bits = int(y.max(initial=0)).bit_length() if isinstance(y, np.ndarray) else 8 * y.dtype.itemsize
    result = jnp.power(x, y & 63)
    for shift in range(6, bits, 6):
        x = jax.lax.integer_pow(x, 64)
        result *= jnp.power(x, (y >> shift) & 63)
    return result


def _pow(ctx: Lowering, x: Value, y: Value) -> Value:
    if is_integer(x):
        negative = errors.InvalidArgumentError("an integer cannot be raised to a negative power")
        ctx.check((y >= 0).all(), lambda: negative)
    if ctx.xp is np:
        return np.power(x, y)
    if is_integer(x):
        return _integer_power(x, y)
    if isinstance(y, np.ndarray) and y.ndim == 0 and y.item() in (0, 1, 2, 3, 4):
        return rounded(jax.lax.integer_pow(x, int(y)))
    return unmerged(_power(*jnp.broadcast_arrays(x, y)))


def _extreme(prefers_first: str) -> Callable[..., Value]:
    # Selecting sends the whole gradient of a tie to the first operand, and passes NaN on.
    def lower(ctx: Lowering, a: Value, b: Value) -> Value:
        return ctx.xp.where(getattr(ctx.xp, prefers_first)(a, b) | (a != a), a, b)

    return lower


def _equality(function: str) -> Callable[..., Value]:
    def lower(ctx: Lowering, a: Value, b: Value) -> Value:
        return getattr(ctx.xp, function)(comparable(ctx, a), comparable(ctx, b))

    return lower


def _ordering(op: str, symbol: str) -> BinaryOp:
    def dtype(a: Spec, b: Spec) -> Types:
        numeric(a)
        return Types.boolean

    return binary(op, f"Where `a {symbol} b`.", op, dtype=dtype)


add = binary("add", "`a + b`; joins strings.", _add, dtype=_addable, narrows=True)
sub = subtract = binary("sub", "`a - b`.", _sub, narrows=True)
mul = multiply = binary(
    "mul", "`a * b`.", lambda ctx, a, b: rounded(ctx.xp.multiply(a, b)), narrows=True
)
div = binary("div", "`a / b`; integers floor.", _div, aliases=("real_div",), narrows=True)
floor_div = binary("floor_div", "`a / b`, rounded down.", _floor_div, differentiable=())
mod = binary("mod", "`a % b`, with the sign of `b`.", _mod, aliases=("floor_mod",))
pow = binary("pow", "`a ** b`.", _pow, narrows=True)
squared_difference = binary(
    "squared_difference",
    "`(a - b) ** 2`.",
    lambda ctx, a, b: rounded(ctx.xp.square(a - b)),
    promoting=True,
)
max = maximum = binary(
    "max",
    "The larger of each pair of elements.",
    _extreme("greater_equal"),
    aliases=("maximum",),
    narrows=True,
)
min = minimum = binary(
    "min",
    "The smaller of each pair of elements.",
    _extreme("less_equal"),
    aliases=("minimum",),
    narrows=True,
)
equal = binary("equal", "Where `a == b`.", _equality("equal"), dtype=always(Types.boolean))
not_equal = binary(
    "not_equal", "Where `a != b`.", _equality("not_equal"), dtype=always(Types.boolean)
)
less = _ordering("less", "<")
less_equal = _ordering("less_equal", "<=")
greater = _ordering("greater", ">")
greater_equal = _ordering("greater_equal", ">=")
logical_and = binary("logical_and", "Where both are true.", "logical_and", dtype=boolean)
logical_or = binary("logical_or", "Where either is true.", "logical_or", dtype=boolean)

define(
    "add_n",
    lambda ctx, *terms: functools.reduce(functools.partial(_add, ctx), terms),
    dtype=numeric,
    shape=broadcast,
    folds=True,
    widens=True,
    joins=lambda stacked: stacked.sum(0).astype(stacked.dtype),
)


def add_n(inputs: Iterable[Any], name: str | None = None) -> Tensor:
    """The element-wise sum of a list of tensors."""
    return apply("add_n", *operands(*listed(inputs, "inputs")), name=name)
