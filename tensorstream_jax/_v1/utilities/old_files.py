"""`tf.gfile`: the older names of `tf.io.gfile`, and of its parameters."""

from typing import Any

from tensorstream_jax._v1.utilities import files
from tensorstream_jax._v1.utilities.files import GFile

__all__ = [
    "Copy", "DeleteRecursively", "Exists", "FastGFile", "GFile", "Glob", "IsDirectory",
    "ListDirectory", "MakeDirs", "MkDir", "Open", "Remove", "Rename", "Stat", "Walk",
]  # fmt: skip

Open = FastGFile = GFile


def Exists(filename: Any) -> bool:
    return files.exists(filename)


def IsDirectory(dirname: Any) -> bool:
    return files.isdir(dirname)


def Stat(filename: Any) -> files.FileStatistics:
    return files.stat(filename)


def Glob(filename: Any) -> list[str]:
    return files.glob(filename)


def ListDirectory(dirname: Any) -> list[str]:
    return files.listdir(dirname)


def Walk(top: Any, in_order: bool = True) -> Any:
    return files.walk(top, in_order)


def MkDir(dirname: Any) -> None:
    files.mkdir(dirname)


def MakeDirs(dirname: Any) -> None:
    files.makedirs(dirname)


def Remove(filename: Any) -> None:
    files.remove(filename)


def DeleteRecursively(dirname: Any) -> None:
    files.rmtree(dirname)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    files.copy(oldpath, newpath, overwrite)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    files.rename(oldname, newname, overwrite)
