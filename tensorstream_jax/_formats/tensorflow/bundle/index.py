"""The `.index` file: a sorted table of keys and values, in LevelDB's format."""

import struct
from collections.abc import Iterable, Iterator, Mapping

from tensorstream_jax._formats.tensorflow.bundle.encoding import (
    Cursor,
    checksum,
    uncompressed,
    varints,
)
from tensorstream_jax._formats.tensorflow.schemas import Damaged

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)

_FOOTER_SIZE = 48
_PLAIN, _SNAPPY = b"\x00", b"\x01"


def read_table(content: bytes) -> dict[bytes, bytes]:
    if not content.endswith(MAGIC):
        raise Damaged("it is cut short, or is not an index")
    footer = Cursor(content[-_FOOTER_SIZE:])
    _block(content, footer)  # Of filters, which TensorFlow does not use.
    places = (Cursor(place) for _, place in _pairs(_block(content, footer)))
    return dict(pair for place in places for pair in _pairs(_block(content, place)))


def _block(content: bytes, place: Cursor) -> bytes:
    start, size = place.varint(), place.varint()
    cursor = Cursor(content[start : start + size + 5])
    block, compression = cursor.take(size), cursor.take(1)
    if cursor.fixed(4) != checksum([block, compression]):
        raise Damaged("a block does not match its checksum")
    if compression not in (_PLAIN, _SNAPPY):
        raise Damaged("a block is compressed in an unknown way")
    return uncompressed(block) if compression == _SNAPPY else block


def _pairs(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key may begin with a part of the last. The block ends with those that do not."""
    restarts = int.from_bytes(block[-4:], "little")
    cursor, key = Cursor(block[: -4 * (restarts + 1)]), b""
    while cursor.remaining:
        shared, own, size = cursor.varint(), cursor.varint(), cursor.varint()
        key = key[:shared] + cursor.take(own)
        yield key, cursor.take(size)


def table_bytes(table: Mapping[bytes, bytes]) -> bytes:
    """A table that is not empty, as one block."""
    content = bytearray()

    def add(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
        block = _block_of(pairs)
        place = varints(len(content), len(block))
        content.extend(block + _PLAIN + struct.pack("<I", checksum([block, _PLAIN])))
        return place

    entries = add(sorted(table.items()))
    footer = add([]) + add([(max(table), entries)])
    return bytes(content) + footer.ljust(_FOOTER_SIZE - len(MAGIC), b"\x00") + MAGIC


def _block_of(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
    block, starts = bytearray(), []
    for key, value in pairs:
        starts.append(len(block))
        block += varints(0, len(key), len(value)) + key + value
    starts = starts or [0]
    return bytes(block) + struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
