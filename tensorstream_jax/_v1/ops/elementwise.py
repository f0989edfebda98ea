"""Functions that work element by element."""

import functools
from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.math import binary, special, unary
from tensorstream_jax._ops.nn.activations import softplus
from tensorstream_jax._v1.core.calls import Function, alike, as_type_error, op
from tensorstream_jax._v1.core.operators import true_divide
from tensorstream_jax._v1.ops.op_types import like_op_type

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "ceil",
    "cos", "cosh", "digamma", "divide", "equal", "erf", "erfc", "exp", "expm1", "floor", "floordiv",
    "floormod", "greater", "greater_equal", "is_finite", "is_inf", "is_nan", "less", "less_equal",
    "lgamma", "log", "log1p", "log_sigmoid", "logical_and", "logical_not", "logical_or",
    "logical_xor", "maximum", "minimum", "mod", "multiply", "negative", "not_equal", "pow",
    "reciprocal", "rint", "round", "rsqrt", "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sqrt",
    "square", "squared_difference", "subtract", "tan", "tanh", "truediv",
]  # fmt: skip


def of_one(default_name: str, function: Callable[[Any], Any]) -> Function:
    def public(x: Any, name: Any = None) -> Any:
        with as_type_error():
            return function(x)

    public.__name__ = public.__qualname__ = function.__name__.lstrip("_")
    return op(default_name)(public)


def of_two(default_name: str, function: Callable[..., Any]) -> Function:
    def public(x: Any, y: Any, name: Any = None) -> Any:
        return function(*alike(x, y))

    public.__name__ = public.__qualname__ = function.__name__.lstrip("_")
    return op(default_name)(public)


def _log_sigmoid(x: Any) -> Any:
    return -softplus(unary.negative(x))


abs = of_one("Abs", unary.abs)
acos = of_one("Acos", unary.acos)
acosh = of_one("Acosh", special.acosh)
asin = of_one("Asin", unary.asin)
asinh = of_one("Asinh", special.asinh)
atan = of_one("Atan", unary.atan)
atanh = of_one("Atanh", special.atanh)
ceil = of_one("Ceil", unary.ceil)
cos = of_one("Cos", unary.cos)
cosh = of_one("Cosh", special.cosh)
digamma = of_one("Digamma", special.digamma)
erf = of_one("Erf", unary.erf)
erfc = of_one("Erfc", special.erfc)
exp = of_one("Exp", unary.exp)
expm1 = of_one("Expm1", special.expm1)
floor = of_one("Floor", unary.floor)
is_finite = of_one("IsFinite", unary.is_finite)
is_inf = of_one("IsInf", unary.is_inf)
is_nan = of_one("IsNan", unary.is_nan)
lgamma = of_one("Lgamma", special.lgamma)
log = of_one("Log", unary.log)
log1p = of_one("Log1p", unary.log1p)
log_sigmoid = of_one("LogSigmoid", _log_sigmoid)
logical_not = of_one("LogicalNot", unary.logical_not)
negative = of_one("Neg", unary.negative)
reciprocal = of_one("Reciprocal", unary.reciprocal)
rint = of_one("Rint", unary.round)
round = of_one("Round", like_op_type("Round"))
rsqrt = of_one("Rsqrt", unary.rsqrt)
sigmoid = of_one("Sigmoid", unary.sigmoid)
sign = of_one("Sign", unary.sign)
sin = of_one("Sin", unary.sin)
sinh = of_one("Sinh", special.sinh)
sqrt = of_one("Sqrt", unary.sqrt)
square = of_one("Square", unary.square)
tan = of_one("Tan", unary.tan)
tanh = of_one("Tanh", unary.tanh)

add = of_two("Add", binary.add)
divide = truediv = of_two("truediv", true_divide)
equal = of_two("Equal", binary.equal)
floordiv = of_two("floordiv", binary.floor_div)
floormod = mod = of_two("FloorMod", binary.mod)
greater = of_two("Greater", binary.greater)
greater_equal = of_two("GreaterEqual", binary.greater_equal)
less = of_two("Less", binary.less)
less_equal = of_two("LessEqual", binary.less_equal)
logical_and = of_two("LogicalAnd", binary.logical_and)
logical_or = of_two("LogicalOr", binary.logical_or)
maximum = of_two("Maximum", binary.maximum)
minimum = of_two("Minimum", binary.minimum)
multiply = of_two("Mul", binary.multiply)
not_equal = of_two("NotEqual", binary.not_equal)
pow = of_two("Pow", binary.pow)
squared_difference = of_two("SquaredDifference", binary.squared_difference)
subtract = of_two("Sub", binary.subtract)

# Only `tf.math` has these spellings.
divide_no_nan = of_two("div_no_nan", like_op_type("DivNoNan"))
multiply_no_nan = of_two("multiply_no_nan", like_op_type("MulNoNan"))


@op("AddN")
def add_n(inputs: Any, name: Any = None) -> Any:
    if isinstance(inputs, Tensor) or not (given := listed(inputs, "inputs")):
        raise errors.ValueError(f"add_n takes a list of at least one tensor, not {inputs!r}")
    terms = alike(*given)
    functools.reduce(shapes.merge, map(dims_of, terms))  # The engine's would broadcast.
    return binary.add_n(terms)


@op("Atan2")
def atan2(y: Any, x: Any, name: Any = None) -> Any:
    y, x = alike(y, x)
    return special.atan2(y, x)


@op("LogicalXor")
def logical_xor(x: Any, y: Any, name: Any = "LogicalXor") -> Any:
    return binary.logical_and(binary.logical_or(x, y), binary.not_equal(x, y))


@op("Mul")
def scalar_mul(scalar: Any, x: Any, name: Any = None) -> Any:
    x, factor = alike(x, scalar)
    shapes.require_rank(dims_of(factor), 0, "the scalar")
    return binary.mul(factor, x)
