"""Reading the arrays of a checkpoint by name."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.tensorflow.bundle.encoding import Cursor, checksum, slice_key
from tensorstream_jax._formats.tensorflow.bundle.files import index_file, shard_file
from tensorstream_jax._formats.tensorflow.bundle.index import read_table
from tensorstream_jax._formats.tensorflow.bundle.writer import HEADER_KEY, VERSION
from tensorstream_jax._formats.tensorflow.dtypes import NUMBERED_DTYPES
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.schemas import Damaged, read_message

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Bundle:
    """The checkpoint under a prefix. Its index is read now, and each array when asked for.

    Attributes:
        shapes: Of all variables, by key. One that was saved in parts counts as a whole.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix, path = prefix, index_file(prefix)
        with _blaming(path):
            table = read_table(disk.read_bytes(path))
            header = read_message("BundleHeader", table.pop(HEADER_KEY, b""))
            self._entries = {key: read_message("BundleEntry", item) for key, item in table.items()}
        if header.is_big_endian or header.version.min_consumer > VERSION:
            cause = "from a big-endian machine" if header.is_big_endian else "of a later version"
            raise errors.NotImplementedError(f"{path} is {cause}, which is not supported")
        self._shards: int = header.num_shards
        self.shapes = {
            key.decode(errors="surrogateescape"): _shape(entry)
            for key, entry in self._entries.items()
            if not key.startswith(b"\x00")  # Those are parts.
        }

    def dtype(self, key: str) -> Types | None:
        """`None` for one that we lack, such as a complex one."""
        return NUMBERED_DTYPES.get(self._entries[_as_stored(key)].dtype)

    def read(self, key: str) -> HostArray:
        """A new array. Strings are bytes."""
        entry, dtype = self._entries[_as_stored(key)], self.dtype(key)
        if dtype is None:
            raise errors.NotImplementedError(f"its dtype, number {entry.dtype}, is not supported")
        return self._joined(key, entry, dtype) if entry.slices else self._array(entry, dtype)

    def object_keys(self) -> dict[str, str]:
        """In a checkpoint of TensorFlow 2's objects, each variable's key by its name."""
        if self.shapes.get(_OBJECT_GRAPH) != () or self.dtype(_OBJECT_GRAPH) != Types.string:
            return {}
        nodes = read_message("ObjectGraph", self.read(_OBJECT_GRAPH).item()).nodes
        return {item.full_name: item.checkpoint_key for node in nodes for item in node.attributes}

    def _joined(self, key: str, entry: Message, dtype: Types) -> HostArray:
        shape, parts = _shape(entry), []
        for piece in entry.slices:
            extents = [(e.start, e.length[0] if e.length else -1) for e in piece.extent]
            if part := self._entries.get(slice_key(_as_stored(key), extents)):
                place = tuple(slice(at, None if size < 0 else at + size) for at, size in extents)
                parts.append((place, self._array(part, dtype)))
        if sum(part.size for _, part in parts) < math.prod(shape):
            raise Damaged("some of its parts are missing")
        whole, is_filled = np.empty(shape, dtype.as_numpy_dtype), np.zeros(shape, bool)
        for place, part in parts:
            if len(place) == len(shape) and is_filled[place].shape == part.shape:
                whole[place], is_filled[place] = part, True
        if not is_filled.all():
            raise Damaged(f"its parts do not make up the shape {show(shape)}")
        return whole

    def _array(self, entry: Message, dtype: Types) -> HostArray:
        path, shape = shard_file(self._prefix, entry.shard_id, self._shards), _shape(entry)
        with _blaming(path), disk.reporting("read", path):
            if entry.offset + entry.size > path.stat().st_size:
                raise Damaged("it is cut short")
            data = np.fromfile(path, np.uint8, entry.size, offset=entry.offset)
            if dtype == Types.string:
                flat, summed = _strings(data.tobytes(), math.prod(shape))
            elif data.size == math.prod(shape) * dtype.as_numpy_dtype.itemsize:
                flat, summed = data.view(dtype.as_numpy_dtype), [data]
            else:
                raise Damaged(f"{data.size} bytes are not {dtype} of shape {show(shape)}")
            if checksum(summed) != entry.crc32c:
                raise Damaged("the data does not match the checksum in the index")
        return flat.reshape(shape)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise Damaged(f"{path} is damaged: {error}") from None


def _as_stored(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def _shape(entry: Message) -> tuple[int, ...]:
    return tuple(dim.size for dim in entry.shape.dim)


def _strings(data: bytes, count: int) -> tuple[HostArray, list[Any]]:
    """The strings, and what the checksum covers: their lengths at full width, then the rest."""
    cursor = Cursor(data)
    lengths = [cursor.varint() for _ in range(count)]
    rest = data[cursor.tell() :]
    cursor.take(4)  # The checksum of the lengths alone.
    strings = np.array(list(map(cursor.take, lengths)), object)
    return strings, [np.array(lengths, "<u4"), rest]
