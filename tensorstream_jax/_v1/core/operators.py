"""Python's operators on tensors, with TensorFlow's dtypes and names."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.indexing import index
from tensorstream_jax._ops.math import binary, unary
from tensorstream_jax._ops.math.linalg import mat_mul
from tensorstream_jax._ops.math.masking import boolean_mask
from tensorstream_jax._v1.core.calls import alike, op


def true_divide(a: Any, b: Any) -> Tensor:
    """Integers are divided as floats that are wide enough for them."""
    a, b = alike(a, b)
    if (dtype := value_dtype(a)).is_integer:
        wide = Types.float64 if dtype.as_numpy_dtype.itemsize > 2 else Types.float32
        a, b = cast(a, wide), cast(b, wide)
    return apply("div", a, b)


def _methods(name: str, function: Callable[[Any, Any], Tensor]) -> tuple[Any, Any]:
    """An operator and its reflection."""
    named = op(name)(lambda a, b: function(*alike(a, b)))
    return (lambda self, other: named(self, other)), (lambda self, other: named(other, self))


def _item(tensor: Tensor, selection: Any) -> Tensor:
    is_mask = getattr(selection, "dtype", None) in (Types.boolean, bool)
    return boolean_mask(tensor, selection) if is_mask else index(tensor, selection)


class Operators(Tensor):
    """`==` is identity, so tensors work in lists and as keys."""

    __add__, __radd__ = _methods("add", binary.add)
    __sub__, __rsub__ = _methods("sub", binary.sub)
    __mul__, __rmul__ = _methods("mul", binary.mul)
    __truediv__, __rtruediv__ = _methods("truediv", true_divide)
    __floordiv__, __rfloordiv__ = _methods("floordiv", binary.floor_div)
    __mod__, __rmod__ = _methods("mod", binary.mod)
    __pow__, __rpow__ = _methods("pow", binary.pow)
    __matmul__, __rmatmul__ = _methods("matmul", mat_mul)
    __and__, __rand__ = _methods("and", binary.logical_and)
    __or__, __ror__ = _methods("or", binary.logical_or)
    __xor__, __rxor__ = _methods("xor", binary.not_equal)
    __lt__ = _methods("Less", binary.less)[0]
    __le__ = _methods("LessEqual", binary.less_equal)[0]
    __gt__ = _methods("Greater", binary.greater)[0]
    __ge__ = _methods("GreaterEqual", binary.greater_equal)[0]
    __neg__: Any = op("Neg")(unary.negate)
    __abs__: Any = op("Abs")(unary.abs)
    __invert__: Any = op("LogicalNot")(unary.logical_not)
    __getitem__: Any = op("strided_slice")(_item)
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__
