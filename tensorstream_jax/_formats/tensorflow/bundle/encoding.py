"""The small encodings within a checkpoint: checksums, varints, Snappy, and the keys of slices."""

import functools
import io
from collections.abc import Iterable, Sequence
from typing import Any

from tensorstream_jax._core.support import import_extra
from tensorstream_jax._formats.tensorflow.schemas import Damaged

_MASK_DELTA = 0xA282EAD8
_ESCAPED = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}


def checksum(pieces: Iterable[Any]) -> int:
    """The CRC32C of some buffers, rotated and offset as it is stored."""
    library = import_extra("google_crc32c", package="google-crc32c", purpose="a checkpoint")
    crc: int = functools.reduce(library.extend, pieces, 0)
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) % 2**32


def varints(*numbers: int) -> bytes:
    encoded = bytearray()
    for number in numbers:
        while number > 0x7F:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


class Cursor(io.BytesIO):
    """Reads the parts of some bytes in turn. To run out of them is an error."""

    def take(self, size: int) -> bytes:
        if size > self.remaining:
            raise Damaged("it is cut short")
        return self.read(size)

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self.fixed(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise Damaged("a number in it has no end")

    @property
    def remaining(self) -> int:
        return len(self.getvalue()) - self.tell()


def uncompressed(snappy: bytes) -> bytes:
    """Only some early releases of TensorFlow compress, and only the index."""
    cursor, content = Cursor(snappy), bytearray()
    size = cursor.varint()
    while cursor.remaining:
        count, kind = divmod(cursor.fixed(1), 4)
        if kind == 0:
            content += cursor.take(1 + (count if count < 60 else cursor.fixed(count - 59)))
            continue
        if kind == 1:
            length, distance = 4 + count % 8, count // 8 * 256 + cursor.fixed(1)
        else:
            length, distance = 1 + count, cursor.fixed(2 if kind == 2 else 4)
        if not 0 < distance <= len(content):
            raise Damaged("a compressed block repeats what it does not have")
        start = len(content) - distance
        content += (content[start : start + length] * (1 + length // distance))[:length]
    if len(content) != size:
        raise Damaged("a compressed block has the wrong size")
    return bytes(content)


def slice_key(key: bytes, extents: Sequence[tuple[int, int]]) -> bytes:
    """The key of one part of a variable, from its start and length (-1: all) along each axis."""
    name = b"".join(_ESCAPED.get(byte, bytes([byte])) for byte in key)
    rank = bytes([1, len(extents)]) if extents else b"\x00"
    return b"".join([b"\x00", name, b"\x00\x01", rank, *(_ordered(n) for e in extents for n in e)])


def _ordered(number: int) -> bytes:
    """Big-endian, with the first bit flipped for each byte that it takes, so as to sort rightly."""
    size = 1 + max(number, ~number).bit_length() // 7
    return ((number % (1 << 8 * size)) ^ (((1 << size) - 1) << 7 * size)).to_bytes(size)
