"""The values of `const` nodes: nested lists, or in the oldest files packed bytes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._dtypes import Types
from tensorstream_jax._formats.yaml_reader import read_document
from tensorstream_jax._graph.dims import Dims, show
from tensorstream_jax._graph.literals import HostArray, to_array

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


def _unpacked(value: str | bytes, dtype: Types) -> HostArray:
    if dtype == Types.string:
        return _strings(read_document(value, "its :value"))
    content = value.encode() if isinstance(value, str) else value
    stored = np.dtype(np.float32 if dtype == Types.float16 else dtype.as_numpy_dtype)
    if len(content) % stored.itemsize:
        raise errors.ValueError(f"{len(content)} bytes are no whole number of {dtype} values")
    return to_array(np.frombuffer(content, stored.newbyteorder("<")), dtype)


def _strings(value: Any) -> HostArray:
    def text(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(text, item))
        if item is None or isinstance(item, dict):
            raise errors.ValueError(f"a string constant cannot hold {item}")
        if isinstance(item, bytes):
            return item
        return str(item).lower() if isinstance(item, bool) else str(item)

    return to_array(text(value), Types.string)


def _numbers(value: Any, dtype: Types) -> HostArray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise errors.ValueError("the rows of its :value differ in length") from None
    if array.dtype.kind in "US":  # As people type numbers, and Ruby does not read them: `1e-8`.
        try:
            array = array.astype(np.float64)
        except ValueError as error:
            raise errors.ValueError(f"its :value is not of type {dtype}: {error}") from None
    elif dtype == Types.uint64 and array.dtype.kind == "f":  # NumPy's type for [1, 2**63].
        to_array(array / 2, dtype)
        return np.array(value, np.uint64)
    elif dtype == Types.boolean and array.dtype == object:
        array = np.where(np.equal(array, np.array(None)), False, array)
    return to_array(array, dtype)
