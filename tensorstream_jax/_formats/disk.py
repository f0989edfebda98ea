"""Reading files with clear errors, and writing them whole or not at all."""

import glob
import os
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from tensorstream_jax import errors

if sys.platform != "win32":
    import fcntl

PathLike: TypeAlias = str | os.PathLike[str]

_UNFINISHED = ".unfinished"
_STEM_LENGTH = 40  # How much of a file's name is in that of its draft.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 5.0)  # Seconds, while a reader holds a file on Windows.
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
                    _sync(stream.fileno())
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
    _outwait_readers(lambda: os.replace(draft, target))
    _sync_folder(target.parent)


def remove(path: Path) -> None:
    """Delete a file, if it is there."""
    _outwait_readers(lambda: path.unlink(missing_ok=True))


def _outwait_readers(change: Callable[[], None]) -> None:
    """Windows neither replaces nor deletes a file that is open, be it in a virus scanner."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return change()
        time.sleep(pause)
    return change()


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # There, `fsync` leaves the data in the drive's cache.
        with suppress(OSError):  # Not every file system can do better.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    """Keep renames in order through a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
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
