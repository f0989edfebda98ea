"""The values of `const` nodes: nested lists, or in the oldest files packed bytes."""

from __future__ import annotations

import math
import reprlib
import warnings
from types import NoneType
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._formats.elements import converted, stored_dtype
from tensorstream_jax._formats.yaml.reader import read_document

MAX_ELEMENTS = 2**28


def constant_value(value: Any, dtype: Types, dims: Dims) -> HostArray:
    """The array that a node's `value`, `data_type` and `shape` stand for."""
    _require_small(dims)
    if value is None:
        if dtype != Types.boolean:
            raise errors.ValueError("the constant has no :value")
        value = False  # The gem takes false for nil, and leaves it out.
    if dims and isinstance(value, str | bytes):
        array = _unpacked(value, dtype)
    else:
        array = _strings(value) if dtype == Types.string else _numbers(value, dtype)
    _require_small(array.shape)
    if dims is None or None in dims or dims == array.shape:
        return array
    # A flat list may stand for any shape, and nested lists cannot show the sizes after a 0.
    if array.size != math.prod(size or 0 for size in dims) or (array.ndim > 1 and array.size):
        raise errors.ValueError(f"its :shape is {show(dims)}, but its data has {show(array.shape)}")
    return array.reshape([size or 0 for size in dims])


def is_too_large(dims: Dims) -> bool:
    """Whether a constant of that shape is more than a file may hold."""
    return math.prod(size or 1 for size in dims or ()) > MAX_ELEMENTS


def _require_small(dims: Dims) -> None:
    if is_too_large(dims):
        raise errors.ValueError(f"a constant may have at most {MAX_ELEMENTS:,} elements")


def _unpacked(value: str | bytes, dtype: Types) -> HostArray:
    if dtype == Types.string:
        return _strings(read_document(value, "its :value"))
    content = value.encode("latin-1") if isinstance(value, str) else value
    stored = stored_dtype(dtype)
    if len(content) % stored.itemsize:
        raise errors.ValueError(f"{len(content)} bytes are no whole number of {dtype} values")
    return _floats(np.frombuffer(content, stored), dtype)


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
    try:
        # This also takes numbers as people type them and Ruby does not read them: `1e-8`.
        numbers = items if dtype.is_integer and types == {int} else items.astype(np.float64)
        if dtype.is_floating:
            return _floats(numbers, dtype)
        if dtype.is_integer:
            return _integers(items, numbers, dtype)
        return to_array(numbers, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise errors.ValueError(f"its :value is not of type {dtype}: {error!s:.100}") from None


def _warn_of_loss(cause: object) -> None:
    # No error, since the gem's dtypes are only labels on Ruby's numbers, and its files must load.
    warnings.warn(f"a loaded constant changes: {cause}", stacklevel=1)


def _floats(numbers: HostArray, dtype: Types) -> HostArray:
    try:
        return converted(numbers, dtype)
    except errors.ValueError as error:
        _warn_of_loss(error)
        return to_array(numbers, dtype)


def _integers(items: HostArray, numbers: HostArray, dtype: Types) -> HostArray:
    """From the items themselves, since as floats they would lose digits."""
    if numbers is not items:
        if (fractions := numbers[np.abs(numbers) > np.abs(np.trunc(numbers))]).size:
            _warn_of_loss(f"{fractions[0]} is cut to a whole number, to fit in {dtype}")
        whole = [i if type(i) is int else int(n) for i, n in zip(items.flat, numbers.flat)]
        items = np.array(whole, object).reshape(items.shape)
    for extreme in (items.min(initial=0), items.max(initial=0)):
        to_array(extreme, dtype)
    return items.astype(dtype.as_numpy_dtype)
