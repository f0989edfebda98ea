"""Reading a file within a run."""

from typing import Any

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import apply, convert_to_tensor
from tensorstream_jax._ops.control.calling import py_func
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.utilities.files import GFile

__all__ = ["read_file"]


@op("ReadFile")
def read_file(filename: Any, name: Any = None) -> Any:
    path = apply("ensure_shape", convert_to_tensor(filename, Types.string), shape=())
    return apply("ensure_shape", py_func(_contents, [path], Types.string), shape=())


def _contents(path: str | bytes) -> Any:
    with GFile(path, "rb") as file:
        return file.read()
