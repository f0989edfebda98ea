"""Functions that work element by element."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._ops.math import binary, unary
from tensorstream_jax._v1.core.calls import Function, alike, op
from tensorstream_jax._v1.core.operators import true_divide

__all__ = [
    "abs", "acos", "add", "add_n", "asin", "atan", "ceil", "cos", "div", "divide", "equal", "erf",
    "exp", "floor", "floor_div", "floordiv", "floormod", "greater", "greater_equal", "is_finite",
    "is_nan", "less", "less_equal", "log", "log1p", "logical_and", "logical_not", "logical_or",
    "maximum", "minimum", "mod", "multiply", "negative", "not_equal", "pow", "reciprocal", "round",
    "rsqrt", "sigmoid", "sign", "sin", "sqrt", "square", "squared_difference", "subtract", "tan",
    "tanh", "truediv",
]  # fmt: skip


def _of_one(default_name: str, function: Callable[[Any], Any]) -> Function:
    def public(x: Any, name: Any = None) -> Any:
        return function(x)

    public.__name__ = public.__qualname__ = function.__name__
    return op(default_name)(public)


def _of_two(default_name: str, function: Callable[[Any, Any], Any]) -> Function:
    def public(x: Any, y: Any, name: Any = None) -> Any:
        return function(*alike(x, y))

    public.__name__ = public.__qualname__ = function.__name__
    return op(default_name)(public)


abs = _of_one("Abs", unary.abs)
acos = _of_one("Acos", unary.acos)
asin = _of_one("Asin", unary.asin)
atan = _of_one("Atan", unary.atan)
ceil = _of_one("Ceil", unary.ceil)
cos = _of_one("Cos", unary.cos)
erf = _of_one("Erf", unary.erf)
exp = _of_one("Exp", unary.exp)
floor = _of_one("Floor", unary.floor)
is_finite = _of_one("IsFinite", unary.is_finite)
is_nan = _of_one("IsNan", unary.is_nan)
log = _of_one("Log", unary.log)
log1p = _of_one("Log1p", unary.log1p)
logical_not = _of_one("LogicalNot", unary.logical_not)
negative = _of_one("Neg", unary.negative)
reciprocal = _of_one("Reciprocal", unary.reciprocal)
round = _of_one("Round", unary.round)
rsqrt = _of_one("Rsqrt", unary.rsqrt)
sigmoid = _of_one("Sigmoid", unary.sigmoid)
sign = _of_one("Sign", unary.sign)
sin = _of_one("Sin", unary.sin)
sqrt = _of_one("Sqrt", unary.sqrt)
square = _of_one("Square", unary.square)
tan = _of_one("Tan", unary.tan)
tanh = _of_one("Tanh", unary.tanh)

add = _of_two("Add", binary.add)
div = _of_two("div", binary.div)
divide = truediv = _of_two("truediv", true_divide)
equal = _of_two("Equal", binary.equal)
floor_div = _of_two("FloorDiv", binary.floor_div)
floordiv = _of_two("floordiv", binary.floor_div)
floormod = mod = _of_two("FloorMod", binary.mod)
greater = _of_two("Greater", binary.greater)
greater_equal = _of_two("GreaterEqual", binary.greater_equal)
less = _of_two("Less", binary.less)
less_equal = _of_two("LessEqual", binary.less_equal)
logical_and = _of_two("LogicalAnd", binary.logical_and)
logical_or = _of_two("LogicalOr", binary.logical_or)
maximum = _of_two("Maximum", binary.maximum)
minimum = _of_two("Minimum", binary.minimum)
multiply = _of_two("Mul", binary.multiply)
not_equal = _of_two("NotEqual", binary.not_equal)
pow = _of_two("Pow", binary.pow)
squared_difference = _of_two("SquaredDifference", binary.squared_difference)
subtract = _of_two("Sub", binary.subtract)


@op("AddN")
def add_n(inputs: Any, name: Any = None) -> Any:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise errors.ValueError(f"add_n takes a list of at least one tensor, not {inputs!r}")
    return binary.add_n(alike(*inputs))
