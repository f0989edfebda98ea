"""`tf.io.gfile`: local files, with the errors of `tf.errors`."""

import io
import os
import re
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from glob import iglob
from stat import S_ISDIR
from typing import Any, NamedTuple, Self

from tensorstream_jax._v1.core import errors
from tensorstream_jax._v1.core.calls import either
from tensorstream_jax._v1.utilities.text import as_bytes

__all__ = [
    "GFile", "copy", "exists", "glob", "isdir", "join", "listdir", "makedirs", "mkdir", "remove",
    "rename", "rmtree", "stat", "walk",
]  # fmt: skip


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except io.UnsupportedOperation as error:
        raise errors.PermissionDeniedError(f"the file's mode does not allow it: {error}") from None
    except OSError as error:
        raise errors.file_error(error.errno, str(error)) from error


def _local(path: Any) -> str:
    name = os.fsdecode(path).removeprefix("file://")
    if re.match(r"[a-zA-Z][\w+.-]+://", name):
        raise errors.UnimplementedError(f"only local files are supported, not {name!r}")
    return name


class GFile:
    """Text is UTF-8, but sizes and positions count bytes. Lines come without carriage returns."""

    @_translated()
    def __init__(self, name: Any, mode: str = "r") -> None:
        self.name, self.mode = name, mode
        if not re.fullmatch(r"[rwa]\+?", plain := mode.replace("b", "")):
            raise errors.InvalidArgumentError(f"a mode is r, w or a, with + or b; not {mode!r}")
        self._file: Any = open(_local(name), f"{plain}b")  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # Programs leave these open, unwarned.

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    @_translated()
    def read(self, n: int = -1) -> Any:
        return self._decoded(self._file.read(n))

    @_translated()
    def readline(self) -> Any:
        return self._decoded(self._file.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    @_translated()
    def write(self, file_content: Any) -> None:
        self._file.write(as_bytes(file_content))

    @_translated()
    def seek(self, offset: Any = None, whence: int = 0, position: Any = None) -> Any:
        return self._file.seek(either("offset", offset, "position", position), whence)

    def tell(self) -> Any:
        return self._file.tell()

    def seekable(self) -> bool:
        return True

    def size(self) -> int:
        if not self._file.closed:
            self.flush()
        return stat(self.name).length

    @_translated()
    def flush(self) -> None:
        self._file.flush()

    @_translated()
    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not (line := self.readline()):
            raise StopIteration
        return line


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@_translated()
def stat(path: Any) -> FileStatistics:
    found = os.stat(_local(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, S_ISDIR(found.st_mode))


def exists(path: Any) -> bool:
    return os.path.exists(_local(path))


def isdir(path: Any) -> bool:
    return os.path.isdir(_local(path))


def join(path: Any, *paths: Any) -> str:
    return os.path.join(*map(os.fsdecode, (path, *paths)))


def glob(pattern: Any) -> list[str]:
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [name for item in patterns for name in sorted(iglob(_local(item), include_hidden=True))]


@_translated()
def listdir(path: Any) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(f"there is no folder {path!r}")
    return os.listdir(_local(path))


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[Exception], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    def report(error: OSError) -> None:
        if onerror is not None:
            onerror(errors.NotFoundError(str(error)))

    return os.walk(_local(top), topdown, report, followlinks=True)


@_translated()
def mkdir(path: Any) -> None:
    if not isdir(path):
        os.mkdir(_local(path))


@_translated()
def makedirs(path: Any) -> None:
    os.makedirs(_local(path) or os.curdir, exist_ok=True)


@_translated()
def remove(path: Any) -> None:
    os.remove(_local(path))


@_translated()
def rmtree(path: Any) -> None:
    """A link is removed, and not what it points to."""
    is_tree = isdir(path) and not os.path.islink(_local(path))
    (shutil.rmtree if is_tree else os.remove)(_local(path))


def _target(path: Any, overwrite: bool) -> str:
    if exists(path) and not overwrite:
        raise errors.AlreadyExistsError(f"{path!r} exists; to replace it, pass overwrite=True")
    return _local(path)


@_translated()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    shutil.copyfile(_local(src), _target(dst, overwrite))


@_translated()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    os.replace(_local(src), _target(dst, overwrite))
