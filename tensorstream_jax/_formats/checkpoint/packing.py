"""One variable's elements as base64 of a zlib stream, a piece at a time to spare memory."""

import binascii
import math
import zlib
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.elements import converted, stored_bytes, stored_dtype
from tensorstream_jax._formats.yaml.bulk import base64_of
from tensorstream_jax._formats.yaml.reader import read_document
from tensorstream_jax._formats.yaml.writer import Document

Bytes: TypeAlias = bytes | bytearray | memoryview

_PIECE = 1 << 18  # A multiple of 4, so that base64 can be cut there.
_SAMPLE = 1 << 13
# A shape does not bound the length of strings. They may take this, or as much as their file.
_TEXT_BYTES = 64 << 20


def pack(array: HostArray) -> Iterator[bytes]:
    """The base64 text of an array, in pieces."""
    if as_dtype(array.dtype) == Types.string:
        text = b"".join(Document(array.reshape(-1)))
        return base64_of([zlib.compress(text, zlib.Z_NO_COMPRESSION)])
    return base64_of(_deflated(array.reshape(-1)))


def _deflated(flat: HostArray) -> Iterator[bytes]:
    # Trained weights shrink by a few percent, for most of the time of a save. Try a sample first.
    sample = b"".join(stored_bytes(flat[:: max(1, flat.size // _SAMPLE)]))
    worthwhile = len(zlib.compress(sample, zlib.Z_BEST_SPEED)) < len(sample) // 2
    stream = zlib.compressobj(zlib.Z_BEST_SPEED if worthwhile else zlib.Z_NO_COMPRESSION)
    yield from map(stream.compress, stored_bytes(flat))
    yield stream.flush()


def is_deflated(text: Bytes) -> bool:
    """Whether base64 text starts like a zlib stream."""
    return bytes(text[:2]) in (b"eA", b"eF", b"eJ", b"eN")


def unpack(text: Bytes, shape: tuple[int, ...], dtype: Types, *, deflated: bool) -> HostArray:
    """The array that base64 text holds. It is never inflated beyond what `shape` can take."""
    count = math.prod(shape)
    is_text = dtype == Types.string
    limit = max(_TEXT_BYTES, len(text)) if is_text else count * stored_dtype(dtype).itemsize
    data = _decoded(text, limit, deflated)
    if is_text:
        if len(data) > limit:
            raise errors.ValueError(f"its strings inflate to more than {limit} bytes")
        return _strings(data, shape)
    element = stored_dtype(dtype)
    if dtype == Types.float64 and len(data) == 4 * count:
        element = stored_dtype(Types.float32)  # The gem packs every slot so.
    elif len(data) != limit:
        held = "more" if len(data) > limit else len(data)
        raise errors.ValueError(
            f"{dtype} of shape {show(shape)} takes {limit} bytes, but its data holds {held}"
        )
    if dtype == Types.boolean and np.frombuffer(data, np.uint8).max(initial=0) > 1:
        raise errors.ValueError("its data is not boolean")
    return converted(np.frombuffer(data, element).reshape(shape), dtype)


def _decoded(text: Bytes, limit: int, deflated: bool) -> bytearray:
    """The bytes, or the first of them if there are more than `limit`."""
    data, stream = bytearray(), zlib.decompressobj()
    try:
        for start in range(0, len(text), _PIECE):
            piece = binascii.a2b_base64(text[start : start + _PIECE], strict_mode=True)
            data += stream.decompress(piece, limit + 1 - len(data)) if deflated else piece
            if len(data) > limit:
                return data
    except (binascii.Error, zlib.error) as error:
        raise errors.ValueError(f"its data is damaged or cut short ({error})") from None
    if deflated and not stream.eof:
        raise errors.ValueError("its data is cut short")
    return data


def _strings(data: bytearray, shape: tuple[int, ...]) -> HostArray:
    items = read_document(bytes(data), "its data")
    if not (isinstance(items, list) and all(isinstance(item, str | bytes) for item in items)):
        raise errors.ValueError("its data is not a list of strings")
    if len(items) != math.prod(shape):
        raise errors.ValueError(f"{len(items)} strings do not fit shape {show(shape)}")
    return np.array(items, object).reshape(shape)
