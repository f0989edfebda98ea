"""The values of `const` nodes: nested lists, or in the oldest files packed bytes."""

from __future__ import annotations

import math
import reprlib
from types import NoneType
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._formats.checkpoint.packing import stored_dtype
from tensorstream_jax._formats.yaml.reader import read_document

MAX_ELEMENTS = 2**28


def constant_value(value: Any, dtype: Types, dims: Dims) -> HostArray:
    """The array that a node's `value`, `data_type` and `shape` stand for."""
    if dims is not None:
        _require_small(math.prod(size or 1 for size in dims))
    if value is None:
        if dtype != Types.boolean:
            raise errors.ValueError("the constant has no :value")
        value = False  # The gem takes false for nil, and leaves it out.
    if dims and isinstance(value, str | bytes):
        array = _unpacked(value, dtype)
    else:
        array = _strings(value) if dtype == Types.string else _numbers(value, dtype)
    _require_small(array.size)
    if dims is None or None in dims or dims == array.shape:
        return array
    # A flat list may stand for any shape, and nested lists cannot show the sizes after a 0.
    if array.size != math.prod(size or 0 for size in dims) or (array.ndim > 1 and array.size):
        raise errors.ValueError(f"its :shape is {show(dims)}, but its data has {show(array.shape)}")
    return array.reshape([size or 0 for size in dims])


def _require_small(count: int) -> None:
    if count > MAX_ELEMENTS:
        raise errors.ValueError(f"a constant may have at most {MAX_ELEMENTS:,} elements")


def packed(array: HostArray) -> bytes:
    """The `value` of a constant of numbers in the oldest form, which is by far the fastest."""
    return array.astype(stored_dtype(as_dtype(array.dtype)), copy=False).tobytes()


def _unpacked(value: str | bytes, dtype: Types) -> HostArray:
    if dtype == Types.string:
        return _strings(read_document(value, "its :value"))
    content = value.encode("latin-1") if isinstance(value, str) else value
    stored = stored_dtype(dtype)
    if len(content) % stored.itemsize:
        raise errors.ValueError(f"{len(content)} bytes are no whole number of {dtype} values")
    return to_array(np.frombuffer(content, stored), dtype)


def _elements(value: Any) -> tuple[HostArray, set[type]]:
    """The items of nested lists as they are, and their types."""
    # As objects, since NumPy would pad every item to the length of the longest string.
    items = np.array(value, object)
    types = set(map(type, items.ravel()))
    if list in types:
        raise errors.ValueError("the rows of its :value differ in length")
    return items, types


def _strings(value: Any) -> HostArray:
    def text(item: Any) -> str | bytes:
        if item is None or isinstance(item, dict):
            raise errors.ValueError(f"a string constant cannot hold {reprlib.repr(item)}")
        if isinstance(item, bytes):
            return item
        return str(item).lower() if isinstance(item, bool) else str(item)

    items, _ = _elements(value)
    return np.array(list(map(text, items.ravel())), object).reshape(items.shape)


def _numbers(value: Any, dtype: Types) -> HostArray:
    items, types = _elements(value)
    if dtype == Types.boolean and types <= {bool, NoneType}:
        return items.astype(bool)
    if NoneType in types:
        raise errors.ValueError("its :value lacks an element; is the file truncated?")
    if dtype.is_integer and types == {int}:  # Not by way of floats, which would lose digits.
        for extreme in (items.min(), items.max()):
            to_array(extreme, dtype)
        return items.astype(dtype.as_numpy_dtype)
    try:
        # This also takes numbers as people type them and Ruby does not read them: `1e-8`.
        return to_array(items.astype(np.float64), dtype)
    except (TypeError, ValueError) as error:
        raise errors.ValueError(f"its :value is not of type {dtype}: {error!s:.100}") from None
