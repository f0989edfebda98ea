"""How files store numbers as bytes, and which changes of type would lose them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray

_PIECE = 1 << 18


def stored_dtype(dtype: Types) -> np.dtype[Any]:
    """How the elements of a type are stored."""
    narrow = dtype in (Types.float16, Types.bfloat16)
    return (Types.float32 if narrow else dtype).as_numpy_dtype.newbyteorder("<")


def stored_bytes(array: HostArray) -> Iterator[bytes]:
    """The elements as they are stored, in pieces."""
    flat, element = array.reshape(-1), stored_dtype(as_dtype(array.dtype))
    for start in range(0, flat.size, _PIECE):
        yield flat[start : start + _PIECE].astype(element, copy=False).tobytes()


def converted(array: HostArray, dtype: Types) -> HostArray:
    """Floats may be rounded, but none may become infinite, nor all of them zero."""
    with np.errstate(all="ignore"):
        result = array.astype(dtype.as_numpy_dtype, copy=False)
        if dtype.is_floating and result is not array:
            lost = np.isinf(result) & np.isfinite(array) if result.any() else array != 0
            if lost.any():
                before, after = array[lost][0], result[lost][0]
                raise errors.ValueError(f"{before!s} does not fit in {dtype}: it becomes {after}")
    return result
