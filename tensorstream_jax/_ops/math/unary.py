"""Element-wise functions of one tensor."""

from collections.abc import Callable, Container
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import lax

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import rounded, scaled, unmerged
from tensorstream_jax._ops.common.rules import boolean, floating, is_integer, numeric


class UnaryOp(Protocol):
    def __call__(self, input: Any, name: str | None = None) -> Tensor: ...


def unary(
    op: str,
    doc: str,
    function: str | Callable[[Value], Value],
    dtype: Callable[..., Types] = floating,
    differentiable: Container[int] | None = None,
    aliases: tuple[str, ...] = (),
    on_host: Callable[[Value], Value] | None = None,
    narrows: bool = False,
) -> UnaryOp:
    """Define an element-wise op and return its public function.

    `function` is a JAX function, or the name of one that NumPy computes to the same bits.
    `on_host` is NumPy's for a JAX function.
    """

    def lower(ctx: Lowering, x: Value) -> Value:
        if isinstance(function, str):
            return getattr(ctx.xp, function)(x)
        return on_host(x) if on_host and ctx.xp is np else function(x)

    folds = isinstance(function, str)
    define(
        op,
        lower,
        dtype=dtype,
        differentiable=differentiable,
        folds=folds,
        approximates=on_host is not None,
        widens=not folds,
        narrows=narrows,
        elementwise=True,
        aliases=aliases,
    )
    return unary_function(op, doc, Types.float32 if dtype is floating else None)


def unary_function(op: str, doc: str, literals: Types | None = None) -> UnaryOp:
    def function(input: Any, name: str | None = None) -> Tensor:
        return apply(op, *operands(input, default=literals), name=name)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc
    return hooks.provide(function)


@jax.custom_jvp
def _magnitude(x: Value) -> Value:
    return jnp.abs(x)


# JAX's own slope at 0 is 1; TensorFlow's is 0.
_magnitude.defjvps(lambda tangent, _, x: tangent * jnp.sign(x))

define(
    "abs",
    lambda ctx, x: ctx.xp.abs(x) if is_integer(x) or ctx.xp is not jnp else _magnitude(x),
    dtype=numeric,
    folds=True,
)
abs = unary_function("abs", "The absolute value of each element.")


def _with_pole(
    function: Callable[[Value], Value], slope: Callable[[Value], Value]
) -> Callable[[Value], Value]:
    """`function`, whose `slope` is given by its result.

    As in TensorFlow, a zero gradient stays zero where the slope is not finite, so that `where`
    can keep such elements out.
    """
    smooth = jax.custom_jvp(lambda x: unmerged(function(x)))
    smooth.defjvps(lambda tangent, y, _: scaled(tangent, slope(y)))
    return smooth


_inverse = _with_pole(lambda x: 1 / jnp.asarray(x), lambda y: -scaled(y, y))
_root = _with_pole(lax.sqrt, lambda y: 0.5 * _inverse(y))
_inverse_root = _with_pole(lax.rsqrt, lambda y: scaled(scaled(-0.5 * y, y), y))


def _reciprocal(ctx: Lowering, x: Value) -> Value:
    if is_integer(x):
        return ctx.xp.where(ctx.xp.abs(x) == 1, x, 0)
    return 1 / x if ctx.xp is np else _inverse(x)


define("reciprocal", _reciprocal, dtype=numeric, approximates=True, widens=True)
reciprocal = unary_function("reciprocal", "`1 / x` of each element; integers truncate.")

define("square", lambda ctx, x: rounded(ctx.xp.square(x)), dtype=numeric, folds=True, widens=True)
define(
    "sqrt",
    lambda ctx, x: np.sqrt(x) if ctx.xp is np else _root(x),
    dtype=floating,
    folds=True,
    widens=True,
)

negate = negative = unary(
    "negate", "`-x` of each element.", "negative", dtype=numeric, aliases=("neg",), narrows=True
)
sign = unary("sign", "-1, 0 or 1, by the sign of each element.", "sign", dtype=numeric)
square = unary_function("square", "The square of each element.")
sqrt = unary_function("sqrt", "The square root of each element.", Types.float32)
rsqrt = unary(
    "rsqrt", "`1 / sqrt(x)` of each element.", _inverse_root, on_host=lambda x: 1 / np.sqrt(x)
)
exp = unary("exp", "`e ** x` of each element.", lambda x: unmerged(lax.exp(x)), on_host=np.exp)
log = unary("log", "The natural logarithm of each element.", lax.log, on_host=np.log)
log1p = unary(
    "log1p", "`log(1 + x)` of each element, accurate near 0.", lax.log1p, on_host=np.log1p
)
sin = unary("sin", "The sine of each element.", lax.sin, on_host=np.sin)
cos = unary("cos", "The cosine of each element.", lax.cos, on_host=np.cos)
tan = unary("tan", "The tangent of each element.", lax.tan, on_host=np.tan)
sec = unary("sec", "`1 / cos(x)` of each element.", lambda x: 1 / lax.cos(x))
asin = unary("asin", "The inverse sine of each element.", lax.asin, on_host=np.arcsin)
acos = unary("acos", "The inverse cosine of each element.", lax.acos, on_host=np.arccos)
atan = unary("atan", "The inverse tangent of each element.", lax.atan, on_host=np.arctan)
tanh = unary(
    "tanh", "The hyperbolic tangent of each element.", lax.tanh, on_host=np.tanh, narrows=True
)
sigmoid = unary(
    "sigmoid",
    "`1 / (1 + exp(-x))` of each element.",
    lax.logistic,
    on_host=lambda x: 1 / (1 + np.exp(-x)),
    narrows=True,
)
floor = unary("floor", "Each element rounded down.", "floor", differentiable=())
ceil = unary("ceil", "Each element rounded up.", "ceil", differentiable=())
round = unary("round", "Each element rounded; halves go to the even.", "round", differentiable=())
logical_not = unary("logical_not", "The negation of each element.", "logical_not", dtype=boolean)
# SciPy loads `special`, which takes a while, when it is first used.
erf = unary(
    "erf",
    "Gauss's error function of each element.",
    lax.erf,
    on_host=lambda x: scipy.special.erf(x),
    narrows=True,
)


def _predicate(op: str, doc: str, function: str) -> UnaryOp:
    def dtype(x: Spec) -> Types:
        floating(x)
        return Types.boolean

    unary(op, doc, function, dtype=dtype)
    return unary_function(op, doc, Types.float32)


is_nan = _predicate("is_nan", "Which elements are NaN.", "isnan")
is_inf = _predicate("is_inf", "Which elements are infinite.", "isinf")
is_finite = _predicate("is_finite", "Which elements are neither NaN nor infinite.", "isfinite")
