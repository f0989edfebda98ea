"""The text of large values, a piece at a time and far faster than a YAML emitter gives it."""

import binascii
import re
from collections.abc import Iterable, Iterator

import numpy as np
import orjson

from tensorstream_jax._core.literals import HostArray

_CHUNK = 65_536  # How many numbers are text at a time.
_WITHOUT_DOT = re.compile(rb"e(?<=[\[,-][0-9]e)")
# The one float32 whose shortest digits round to its neighbour by way of a double.
_MISREAD, _READ_RIGHTLY = b"7.038531e-26", b"7.0385307e-26"


def listed_numbers(array: HostArray) -> Iterator[bytes]:
    """An array of rank 1 or more, not empty, as nested lists between brackets."""
    rows = _CHUNK // array[0].size
    for start in range(0, len(array), rows or 1):
        yield b",\n      " if start else b"["
        if rows:
            yield _lists(array[start : start + rows])[1:-1]
        else:
            yield from listed_numbers(array[start])
    yield b"]"


def _lists(array: HostArray) -> bytes:
    """JSON's lists are YAML's, but for the spelling of some floats."""
    if array.dtype.kind in "biu":
        return _json(array)
    array = array if array.dtype == np.float64 else array.astype(np.float32, copy=False)
    text, sizes = _json(array), np.abs(array)
    # Only the few numbers with exponents can need mending, so look at those before all the text.
    extremes = _json(array[(sizes < 1e-4) & (sizes > 0) | (sizes > 1e12)])
    if _WITHOUT_DOT.search(extremes):
        text = _WITHOUT_DOT.sub(b".0e", text)
    if array.dtype == np.float32 and _MISREAD in extremes:
        text = text.replace(_MISREAD, _READ_RIGHTLY)
    if (odd := array[~np.isfinite(array)]).size:
        words = np.select([odd > 0, odd < 0], [b".inf", b"-.inf"], b".nan")
        text = text.replace(b"null", b"%b") % tuple(words.tolist())
    return text


def _json(array: HostArray) -> bytes:
    return orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY)


def base64_of(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        data = memoryview(rest + piece)
        whole = len(data) - len(data) % 3
        yield binascii.b2a_base64(data[:whole], newline=False)
        rest = bytes(data[whole:])
    yield binascii.b2a_base64(rest, newline=False)
