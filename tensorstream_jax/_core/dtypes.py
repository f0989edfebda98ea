"""Element types, and how they combine."""

from enum import StrEnum
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors

DTypeLike: TypeAlias = str | np.dtype[Any] | type


class Types(StrEnum):
    """The element types. Each equals its name: `Types.float32 == "float32"`."""

    bfloat16 = "bfloat16"
    float16 = "float16"
    float32 = "float32"
    float64 = "float64"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"
    int64 = "int64"
    uint8 = "uint8"
    uint16 = "uint16"
    uint32 = "uint32"
    uint64 = "uint64"
    boolean = "boolean"
    string = "string"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def as_numpy_dtype(self) -> np.dtype[Any]:
        """The dtype of this type's NumPy arrays; `object` for strings."""
        return _TO_NUMPY[self]

    @property
    def is_floating(self) -> bool:
        """Whether this is a floating-point type."""
        return "float" in self

    @property
    def is_integer(self) -> bool:
        """Whether this is a signed or unsigned integer type."""
        return "int" in self


_NUMPY_SPELLING = {Types.bfloat16: jnp.bfloat16, Types.boolean: bool, Types.string: object}
_TO_NUMPY: dict[Types, np.dtype[Any]] = {
    dtype: np.dtype(_NUMPY_SPELLING.get(dtype, dtype.value)) for dtype in Types
}
_FROM_NUMPY = {numpy: dtype for dtype, numpy in _TO_NUMPY.items()}
_SPELLINGS: dict[object, Types] = {
    **{dtype: dtype for dtype in Types},
    **dict.fromkeys(["float", float], Types.float32),
    **dict.fromkeys(["int", int], Types.int32),
    **dict.fromkeys(["bool", bool], Types.boolean),
    "double": Types.float64,
}

HALF = frozenset({Types.float16, Types.bfloat16})
WIDE = frozenset({Types.float64, Types.int64, Types.uint64})


def as_dtype(dtype: DTypeLike) -> Types:
    """The type that a name, a NumPy dtype or a Python type stands for."""
    if isinstance(dtype, str | type) and dtype in _SPELLINGS:
        return _SPELLINGS[dtype]
    if isinstance(dtype, np.dtype | type):
        numpy = np.dtype(dtype)
        found = Types.string if numpy.kind in "UST" else _FROM_NUMPY.get(numpy.newbyteorder("="))
        if found is not None:
            return found
    if isinstance(dtype, int | float | list | tuple):
        raise errors.ValueError(
            f"unknown dtype {dtype!r}; if that is meant for another parameter, pass it by keyword"
        )
    raise errors.ValueError(f"unknown dtype {dtype!r}; the dtypes are {', '.join(Types)}")


def optional_dtype(dtype: DTypeLike | None) -> Types | None:
    return None if dtype is None else as_dtype(dtype)


def is_number(dtype: Types | None) -> bool:
    return dtype is not None and dtype not in (Types.boolean, Types.string)


def promote(a: Types, b: Types) -> Types:
    """The type in which two operands meet: float over integer, wide over narrow."""
    if a == b:
        return a
    if not (is_number(a) and is_number(b)):
        raise errors.ValueError(f"cannot combine {a} with {b}; cast one of them")
    if a.is_floating != b.is_floating:
        return a if a.is_floating else b
    if a.is_floating:
        return Types.float64 if Types.float64 in (a, b) else Types.float32
    promoted = as_dtype(np.promote_types(a.as_numpy_dtype, b.as_numpy_dtype))
    return promoted if promoted.is_integer else Types.int64
