"""Reading files with clear errors, and writing them whole or not at all."""

import glob
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from tensorstream_jax import errors

if sys.platform != "win32":
    import fcntl

PathLike: TypeAlias = str | os.PathLike[str]

_UNFINISHED = ".unfinished"
_STEM_LENGTH = 40  # How much of a file's name is in that of its draft.
_turns = threading.Lock()


def as_path(path: PathLike) -> Path:
    try:
        return Path(os.fsdecode(path))
    except TypeError:
        raise errors.TypeError(f"expected a path, not {path!r}") from None


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    """A block in which the system's errors become `cannot ACTION PATH: CAUSE`."""
    try:
        yield
    except errors.TensorStreamError:
        raise
    except OSError as error:
        raise errors.OSError(f"cannot {action} {path}: {error.strerror or error}") from None


def read_bytes(path: Path) -> bytes:
    with reporting("read", path):
        return path.read_bytes()


def write_files(files: Mapping[Path, Iterable[bytes]]) -> None:
    """Replace files, in order, once all their new contents are safely on the disk."""
    drafts: list[tuple[Path, Path]] = []
    try:
        for path, pieces in files.items():
            with reporting("write", path):
                if path.exists() and not path.is_file():  # A pipe or device must not be replaced.
                    with path.open("wb") as stream:
                        stream.writelines(pieces)
                    continue
                target = Path(os.path.realpath(path))
                stem = target.name[:_STEM_LENGTH]
                draft = target.with_name(f".{stem}.{secrets.token_hex(4)}{_UNFINISHED}")
                drafts.append((draft, target))
                with draft.open("xb") as stream:
                    stream.writelines(pieces)
                    stream.flush()
                    os.fsync(stream.fileno())
        for draft, target in drafts:
            with reporting("write", target):
                replace(draft, target)
    finally:
        for draft, _ in drafts:
            with suppress(OSError):
                draft.unlink()


def replace(draft: Path, target: Path) -> None:
    """Put a finished file in another's place, with that one's permissions."""
    with suppress(OSError):  # There may be no earlier file.
        shutil.copymode(target, draft)
    os.replace(draft, target)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Keep renames in order through a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """A block that waits for other threads and, on the systems that can lock a folder, processes.

    The system frees the lock of a process that dies, and it needs no file of its own.
    """
    with _turns, ExitStack() as stack:
        if sys.platform != "win32":
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A fork may share it.
        yield


def remove_unfinished(folder: Path, pattern: str) -> None:
    """Remove what a killed `write_files` left of the files whose names match."""
    for draft in folder.glob(f".{pattern}{_UNFINISHED}"):
        draft.unlink(missing_ok=True)


def names_from(start: str) -> str:
    """The pattern for `remove_unfinished` of the files whose names begin so."""
    return f"{glob.escape(start[:_STEM_LENGTH])}*"
