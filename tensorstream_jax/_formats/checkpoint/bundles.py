"""TensorFlow's checkpoints as ours, and finding one of either kind."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, Entry
from tensorstream_jax._formats.checkpoint.folder import (
    current_checkpoint,
    current_file,
    why_no_checkpoint,
)
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._formats.tensorflow.bundle.files import as_prefix, is_bundle, why_no_prefix
from tensorstream_jax._formats.tensorflow.bundle.reader import Bundle
from tensorstream_jax._formats.tensorflow.bundle.state import read_state
from tensorstream_jax._formats.tensorflow.graphdef.values import as_text


class BundleCheckpoint(Checkpoint):
    """The files that TensorFlow, or `compat.v1`, wrote under a prefix."""

    def __init__(self, prefix: str) -> None:
        self.bundle = Bundle(prefix)
        super().__init__(Path(prefix), self.bundle.shapes)

    def _entry(self, key: str) -> Entry:
        return Entry(self.bundle.shapes[key], self.bundle.dtype(key))

    def _unpacked(self, key: str, entry: Entry, dtype: Types) -> HostArray:
        array = self.bundle.read(key)
        if dtype != Types.string:
            return array
        return np.array(list(map(as_text, array.flat)), object).reshape(array.shape)


def saver_file(path: str) -> Path | None:
    """Like `current_file`, where a `model.meta` may also be the graph of the prefix `model`."""
    with suppress(errors.ValueError):
        return current_file(path)
    return None


def any_checkpoint(path: PathLike) -> Checkpoint | None:
    """What a prefix or a file holds, or the latest checkpoint of a folder, if it has one."""
    given = as_prefix(path)
    state = None if saver_file(given) else read_state(given)
    prefix = given if state is None else state.model_checkpoint_path
    if cause := not is_bundle(prefix) and why_no_prefix(prefix):
        raise errors.ValueError(cause)
    is_prefix = state or (is_bundle(given) and not saver_file(given))
    return BundleCheckpoint(prefix) if is_prefix else current_checkpoint(path)


def required_checkpoint(path: PathLike) -> Checkpoint:
    """Like `any_checkpoint`, but there must be one."""
    if (found := any_checkpoint(path)) is None:
        raise errors.OSError(why_no_checkpoint(path))
    return found
