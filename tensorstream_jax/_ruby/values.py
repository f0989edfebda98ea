"""Values to and from Ruby. What JSON lacks is an object whose one key tells its kind.

`lib/tensor_stream/bridge/values.rb` is the other half.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

import jax
import numpy as np

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import Placeholder
from tensorstream_jax._ruby import names
from tensorstream_jax._ruby.decimals import shortest

# By NumPy's kind: the directive of Ruby's `unpack`, and the dtype that it reads.
_PACKINGS = {"b": ("C", "u1"), "i": ("q<", "<i8"), "u": ("Q<", "<u8")}
_MOST_BALLAST = 2**27  # Bytes. Ruby collects its garbage before it has allocated as many.


class Symbol(str):
    """Text that Ruby gets as a symbol."""

    __slots__ = ()


class _Unusable:
    """In the place of a Ruby object that cannot cross, and that Python may well ignore."""

    def __init__(self, description: str) -> None:
        self._description = description

    def __repr__(self) -> str:
        return self._description


class Values:
    """Converts values, and keeps alive the objects for which Ruby has stand-ins."""

    def __init__(self, function: Callable[[int], Callable[..., Any]]) -> None:
        self._function = function
        self._objects: dict[int, Any] = {}
        self._stand_ins: dict[int, int] = {}

    def release(self, keys: Iterable[int]) -> None:
        for key in keys:
            self._stand_ins[key] -= 1
            if not self._stand_ins[key]:
                del self._stand_ins[key], self._objects[key]

    def read(self, item: Any, packed: bytes) -> Any:
        if type(item) is list:
            return [self.read(part, packed) for part in item]
        if type(item) is not dict:
            return item
        if "object" in item:
            return self._objects[item["object"]]
        ((kind, body),) = item.items()
        match kind:
            case "hash":
                return self.read_hash(body, packed)
            case "list":  # A list's dtype is decided where it is used, unlike an array's.
                return _unpacked(packed, *body).tolist()
            case "array":
                return _unpacked(packed, *body)
            case "constant":
                return names.CONSTANTS[body]
            case "function":
                return self._function(body)
            case "bytes":
                return packed[body[0] : body[0] + body[1]]
            case "slice":
                return slice(*self.read(body, packed))
            case "unusable":
                return _Unusable(body)
            case "integer":
                return int(body, 16)
        return float(body)

    def read_hash(self, pairs: Any, packed: bytes, is_feed: bool = False) -> dict[Any, Any]:
        """What is fed takes its placeholder's dtype, and so need not pass through a list."""
        found = {}
        for item, value in pairs:
            key = self.read(item, packed)
            is_placeholder = isinstance(key, Placeholder)
            if (is_placeholder or is_feed) and type(value) is dict and "list" in value:
                array = _unpacked(packed, *value["list"])
                is_float32 = is_placeholder and key.dtype is Types.float32
                found[key] = array.astype(np.float32) if is_float32 else array
            else:
                found[key] = self.read(value, packed)
        return found

    def write(self, value: Any, packed: bytearray) -> Any:
        """The JSON for `value`, whose arrays are appended to `packed`."""
        if value is None or type(value) is bool:
            return value
        if isinstance(value, int):
            return int(value) if value.bit_length() < 64 else {"integer": f"{value:x}"}
        if type(value) in (list, tuple, set, frozenset):
            return [self.write(item, packed) for item in value]
        if type(value) is np.float32:  # The usual result, a loss, by the shortest way.
            return self.write(float(str(value)), packed)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, np.ndarray | np.generic):
            return self._write_array(value, packed)
        if isinstance(value, Types | Symbol):
            return {"symbol": str(value)}
        if isinstance(value, str):
            return plain_text(value)
        if isinstance(value, bytes):
            packed += value
            return {"bytes": [len(packed) - len(value), len(value)]}
        if isinstance(value, Mapping):
            return {"hash": self.write(list(value.items()), packed)}
        if isinstance(value, os.PathLike):
            return self.write(os.fspath(value), packed)
        if isinstance(value, jax.Array):
            return self._write_array(to_host(value), packed)
        if isinstance(value, type | ModuleType) and value in names.PATHS:
            return {"constant": names.PATHS[value]}
        self._objects[id(value)] = value
        self._stand_ins[id(value)] = self._stand_ins.get(id(value), 0) + 1
        size = value.element_count if isinstance(value, TensorHandle) else 0
        return {"object": [id(value), names.class_path(value), min(size, _MOST_BALLAST)]}

    def _write_array(self, array: Any, packed: bytearray) -> Any:
        if array.dtype.kind in "OSUT":
            return self.write(array.tolist(), packed)
        if array.dtype.kind in _PACKINGS:
            directive, dtype = _PACKINGS[array.dtype.kind]
            flat = array
        else:
            directive, dtype, flat = "E", "<f8", shortest(array)
        if not array.ndim:
            return self.write(flat.item(), packed)
        start = len(packed)
        packed += flat.astype(dtype, copy=False).tobytes()
        return {"array": [start, array.shape, directive]}


def plain_text(text: str) -> str:
    """JSON has no lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def _unpacked(packed: bytes, start: int, shape: list[int], dtype: str, whole: bool) -> HostArray:
    array = np.ndarray(shape, dtype, packed, start)
    return array.astype(np.int64) if whole else array
