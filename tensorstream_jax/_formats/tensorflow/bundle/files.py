"""The files that share a prefix, and how a checkpoint takes the place of an earlier one.

No two files can be replaced at once. So both are first written under pending names, the index
last. From then on they are the checkpoint, wherever a kill stops their renaming.
"""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.tensorflow.bundle.index import MAGIC

_PENDING = ".pending"
_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")


def as_prefix(path: Any) -> str:
    """As text, since a `Path` would drop the final `/` of a prefix whose files have no stem."""
    try:
        return os.fsdecode(path)
    except TypeError:
        raise errors.TypeError(f"expected a path, not {path!r}") from None


def _index(prefix: str, ending: str = "") -> Path:
    return Path(f"{prefix}.index{ending}")


def _shard(prefix: str, ending: str = "", number: int = 0, count: int = 1) -> Path:
    return Path(f"{prefix}.data-{number:05}-of-{count:05}{ending}")


def index_file(prefix: str) -> Path:
    pending = _index(prefix, _PENDING)
    return pending if os.path.isfile(pending) else _index(prefix)


def shard_file(prefix: str, number: int, count: int) -> Path:
    pending = _shard(prefix, _PENDING, number, count)
    is_current = os.path.isfile(pending) and index_file(prefix) != _index(prefix)
    return pending if is_current else _shard(prefix, "", number, count)


def is_bundle(prefix: str) -> bool:
    return os.path.isfile(index_file(prefix))


def why_no_prefix(path: str) -> str | None:
    """What to do about a file of TensorFlow's that was given in place of a prefix."""
    if is_bundle(prefix := _SUFFIX.sub("", path)):
        return f"{path} is only one file of a checkpoint; give the prefix, {prefix}"
    with suppress(OSError), open(path, "rb") as stream:
        stream.seek(-len(MAGIC), os.SEEK_END)
        if stream.read() == MAGIC:
            return (
                f"{path} is in TensorFlow's old V1 format, which is not supported; restore it "
                "with TensorFlow and save it again, which writes V2"
            )
    return None


def replace_bundle(
    prefix: str, index: bytes, data: Iterable[Any], beside: Mapping[Path, Iterable[bytes]]
) -> None:
    """Write a checkpoint of one shard, with other files. The caller holds the folder's turn."""
    _finish(prefix)
    ending = _PENDING if is_bundle(prefix) else ""
    disk.write_files({_shard(prefix, ending): data, **beside, _index(prefix, ending): [index]})
    _finish(prefix)


def _finish(prefix: str) -> None:
    if _index(prefix, _PENDING).exists():
        with suppress(FileNotFoundError):
            disk.replace(_shard(prefix, _PENDING), _shard(prefix))
        disk.replace(_index(prefix, _PENDING), _index(prefix))


def remove_bundle(prefix: str) -> None:
    """The index goes first, so that what is left never passes for a checkpoint."""
    shards = f"{glob.escape(prefix)}.data-?????-of-?????"
    data = map(Path, [*glob.glob(shards), *glob.glob(shards + _PENDING)])
    for path in (_index(prefix), _index(prefix, _PENDING), *data):
        disk.remove(path)
