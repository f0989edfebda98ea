"""Named arrays as the contents of an index and of one shard."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import as_dtype
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.tensorflow.bundle.encoding import checksum, varints
from tensorstream_jax._formats.tensorflow.bundle.index import table_bytes
from tensorstream_jax._formats.tensorflow.dtypes import DTYPE_NUMBERS
from tensorstream_jax._formats.tensorflow.schemas import new_message
from tensorstream_jax._ops.common.rules import encoded

VERSION = 1
HEADER_KEY = b""


def bundle_contents(values: Mapping[str, HostArray]) -> tuple[bytes, list[Any]]:
    """The index, and the shard in pieces, which share the arrays' memory."""
    header = new_message("BundleHeader", num_shards=1, version={"producer": VERSION})
    table, shard, offset = {HEADER_KEY: header.SerializeToString()}, [], 0
    for name, array in sorted(values.items()):
        try:
            key, (data, crc) = name.encode(), _stored(array)
        except UnicodeError as error:
            raise errors.ValueError(f"cannot save the variable {name!r}: {error}") from None
        table[key] = new_message(
            "BundleEntry",
            dtype=DTYPE_NUMBERS[as_dtype(array.dtype)],
            shape={"dim": [{"size": size} for size in array.shape]},
            offset=offset,
            size=len(data),
            crc32c=crc,
        ).SerializeToString()
        shard.append(data)
        offset += len(data)
    return table_bytes(table), shard


def _stored(array: HostArray) -> tuple[Any, int]:
    """The bytes and their checksum. Strings follow their lengths, which have one of their own."""
    if array.dtype != object:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return data, checksum([data])
    strings = list(map(encoded, array.flat))
    lengths = np.array(list(map(len, strings)), "<u4")
    rest = struct.pack("<I", checksum([lengths])) + b"".join(strings)
    return varints(*map(len, strings)) + rest, checksum([lengths, rest])
