"""Looking into a checkpoint, and starting from its weights."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.checkpoint.bundles import BundleCheckpoint, any_checkpoint
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.folder import why_no_checkpoint
from tensorstream_jax._formats.tensorflow.bundle.files import as_prefix, is_bundle
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._ops.common.rules import all_encoded, encoded
from tensorstream_jax._train import transfer
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.dtypes import DType, as_dtype
from tensorstream_jax._v1.core.errors import DataLossError, NotFoundError
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.saving.failures import as_file_errors
from tensorstream_jax._v1.saving.folders import latest_checkpoint

__all__ = [
    "NewCheckpointReader", "init_from_checkpoint", "list_variables", "load_checkpoint",
    "load_variable",
]  # fmt: skip

_NAMES = {as_dtype("float16"): "HALF", as_dtype("float32"): "FLOAT", as_dtype("float64"): "DOUBLE"}


def checkpoint_at(prefix: str) -> Checkpoint:
    """What is under a prefix, or in a file or folder of `tensorstream_jax.train.Saver`."""
    with as_file_errors(NotFoundError if prefix.endswith(".index") else DataLossError):
        if is_bundle(prefix):
            return BundleCheckpoint(prefix)
        found = any_checkpoint(prefix)
    if isinstance(found, BundleCheckpoint):
        raise DataLossError(
            f"{prefix} is a folder; give the prefix, {found.path}, "
            "which tf.train.latest_checkpoint finds"
        )
    if found is None:
        raise (DataLossError if os.path.isdir(prefix) else NotFoundError)(why_missing(prefix))
    return found


def why_missing(prefix: str) -> str:
    if os.path.isdir(prefix):
        return why_no_checkpoint(prefix)
    latest = latest_checkpoint(os.path.dirname(prefix))
    hint = f"; the latest in that folder is {latest}" if latest else ""
    return f"there is no checkpoint at {prefix}: {prefix}.index is missing{hint}"


class CheckpointReader:
    """A checkpoint's tensors, by name."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        with as_file_errors(DataLossError):
            self._entries = {key: checkpoint.entry(key) for key in checkpoint.keys}

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {key: list(entry.shape) for key, entry in self._entries.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {key: as_dtype(entry.dtype) for key, entry in self._entries.items() if entry.dtype}

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return encoded(tensor_str).decode() in self._checkpoint

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        key = encoded(tensor_str).decode()
        with as_file_errors(DataLossError):
            if isinstance(self._checkpoint, BundleCheckpoint):
                dtype = self._checkpoint.entry(key).dtype or Types.float32
                value = self._checkpoint.value(key, dtype, None, None)
            else:
                value = np.asarray(transfer.load_variable(self._checkpoint.path, key))
        return all_encoded(value) if value.dtype.kind in "OSU" else value[()]

    def debug_string(self) -> bytes:
        lines = (
            f"{key} (DT_{_NAMES.get(dtype, dtype.name.upper())}) "
            f"[{','.join(map(str, self._entries[key].shape))}]\n"
            for key, dtype in self.get_variable_to_dtype_map().items()
        )
        return "".join(lines).encode()


def NewCheckpointReader(filepattern: Any) -> CheckpointReader:
    return CheckpointReader(checkpoint_at(as_prefix(filepattern)))


def _prefix_of(ckpt_dir_or_file: Any) -> str:
    path = as_prefix(ckpt_dir_or_file)
    if (prefix := latest_checkpoint(path) if os.path.isdir(path) else path) is None:
        raise errors.ValueError(f"there is no checkpoint in the folder {path}")
    return prefix


def load_checkpoint(ckpt_dir_or_file: Any) -> CheckpointReader:
    return NewCheckpointReader(_prefix_of(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    reader = load_checkpoint(ckpt_dir_or_file)
    return reader.get_tensor(name if reader.has_tensor(name) else name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def init_from_checkpoint(
    ckpt_dir_or_file: Any, assignment_map: Mapping[str, Any] | Iterable[tuple[str, Any]]
) -> None:
    """The checkpoint is read now, not when the initializers run."""
    checkpoint = checkpoint_at(prefix := _prefix_of(ckpt_dir_or_file))
    pairs = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    keys = {}
    for source, target in sorted(pairs, key=lambda pair: pair[0]):  # An inner scope overrides.
        keys.update(_covered(source, target))
    if missing := [key for key in keys.values() if key not in checkpoint]:
        raise errors.ValueError(checkpoint.why_missing(missing))
    if keys:
        with as_file_errors(errors.ValueError):
            transfer.init_from_checkpoint(prefix, [(key, v) for v, key in keys.items()])


def _covered(source: str, target: Any) -> dict[Any, str]:
    """Variables with their keys. Names and scopes reach only those of `get_variable`."""
    if not isinstance(target, str):
        return {unwrap(target): source}
    shared = unwrap(ledger_of(Graph.get_default_graph()).shared)
    if target in shared:
        return {shared[target]: source}
    if not source.endswith("/"):
        raise errors.ValueError(
            f"cannot map {source!r} to {target!r}: tf.get_variable has made no such variable, "
            "and a scope in the checkpoint ends in '/'"
        )
    old, new = source.removeprefix("/"), target[: target.rfind("/") + 1].removeprefix("/")
    return {v: old + name.removeprefix(new) for name, v in shared.items() if name.startswith(new)}
