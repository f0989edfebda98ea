"""TensorFlow's dtype objects."""

from __future__ import annotations

import builtins
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dtypes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._v1.core.conversion import unwrap

__all__ = [
    "DType", "as_dtype", "bfloat16", "bool", "double", "float16", "float32", "float64", "half",
    "int8", "int16", "int32", "int64", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip


class DType(str):
    """An element type. As a string it is the engine's name, so both namespaces take it."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return "bool" if self is bool else unwrap(self).value

    @property
    def base_dtype(self) -> DType:
        return self

    real_dtype = base_dtype

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self is string else unwrap(self).as_numpy_dtype.type

    @property
    def size(self) -> int:
        return int(np.dtype(self.as_numpy_dtype).itemsize)

    is_floating = property(lambda self: unwrap(self).is_floating)
    is_integer = property(lambda self: unwrap(self).is_integer)
    is_unsigned = property(lambda self: self.startswith("uint"))
    is_bool = property(lambda self: self is bool)
    is_complex = is_quantized = False
    min = property(lambda self: self._limits().min)
    max = property(lambda self: self._limits().max)

    def _limits(self) -> Any:
        if not (self.is_floating or self.is_integer):
            raise errors.TypeError(f"{self!r} has no least or greatest value")
        return (jnp.finfo if self.is_floating else np.iinfo)(self.as_numpy_dtype)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self.__eq__(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except errors.TypeError:
            return False

    def __ne__(self, other: object) -> builtins.bool:
        return not self == other

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"


_VIEWS = {dtype: DType(dtype.value) for dtype in Types}


@unwrap.register
def _(dtype: DType) -> Types:
    return Types[str.__str__(dtype)]


def as_dtype(type_value: Any) -> DType:
    if isinstance(type_value, DType):
        return type_value
    try:
        return _VIEWS[dtypes.as_dtype(type_value)]
    except errors.ValueError:
        raise errors.TypeError(f"{type_value!r} is not a dtype") from None


bfloat16 = _VIEWS[Types.bfloat16]
float16 = half = _VIEWS[Types.float16]
float32 = _VIEWS[Types.float32]
float64 = double = _VIEWS[Types.float64]
int8 = _VIEWS[Types.int8]
int16 = _VIEWS[Types.int16]
int32 = _VIEWS[Types.int32]
int64 = _VIEWS[Types.int64]
uint8 = _VIEWS[Types.uint8]
uint16 = _VIEWS[Types.uint16]
uint32 = _VIEWS[Types.uint32]
uint64 = _VIEWS[Types.uint64]
bool = _VIEWS[Types.boolean]
string = _VIEWS[Types.string]
