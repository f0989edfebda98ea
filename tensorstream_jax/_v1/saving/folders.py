"""Which checkpoints there are: the file `checkpoint`, and the files under a prefix."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.support import logger
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.bundles import saver_file
from tensorstream_jax._formats.tensorflow.bundle import files
from tensorstream_jax._formats.tensorflow.bundle.files import as_prefix, is_bundle
from tensorstream_jax._formats.tensorflow.bundle.state import read_state, write_state
from tensorstream_jax._formats.tensorflow.schemas import Damaged, new_message
from tensorstream_jax._v1.saving.failures import as_file_errors

__all__ = [
    "SaverDef", "checkpoint_exists", "get_checkpoint_mtimes", "get_checkpoint_state",
    "latest_checkpoint", "remove_checkpoint", "update_checkpoint_state",
]  # fmt: skip


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> Any:
    """Also of a folder that `tensorstream_jax.train.Saver` wrote."""
    folder = as_prefix(checkpoint_dir)
    try:
        state = read_state(folder, latest_filename)
        file = None if state or latest_filename or os.path.isfile(folder) else saver_file(folder)
    except (Damaged, errors.OSError) as error:
        logger.warning("The folder's checkpoints are ignored: %s", error)
        return None
    if file is None:
        return state
    paths = {"model_checkpoint_path": str(file), "all_model_checkpoint_paths": [str(file)]}
    return new_message("CheckpointState", **paths)


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    if (state := get_checkpoint_state(checkpoint_dir, latest_filename)) is None:
        return None
    prefix: str = state.model_checkpoint_path
    if checkpoint_exists(prefix):
        return prefix
    logger.warning("The latest checkpoint, %s, is missing.", prefix)
    return None


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    prefixes = list(map(as_prefix, all_model_checkpoint_paths or ()))
    if prefixes[-1:] != [latest := as_prefix(model_checkpoint_path)]:
        prefixes.append(latest)
    times = list(all_model_checkpoint_timestamps or ())
    if times and len(times) != len(prefixes):
        raise errors.ValueError(f"{len(times)} timestamps do not fit the checkpoints {prefixes}")
    with as_file_errors():
        folder, preserved = as_prefix(save_dir), last_preserved_timestamp
        write_state(folder, latest_filename, prefixes, times=times, last_preserved=preserved)


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    prefix = as_prefix(checkpoint_prefix)
    return is_bundle(prefix) or os.path.exists(prefix)


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[Any]) -> list[float]:
    present = filter(checkpoint_exists, map(as_prefix, checkpoint_prefixes))
    return [os.path.getmtime(files.index_file(p) if is_bundle(p) else p) for p in present]


def remove_checkpoint(
    checkpoint_prefix: Any, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    require_v2(checkpoint_format_version)
    prefix = as_prefix(checkpoint_prefix)
    with as_file_errors(), disk.reporting("remove", Path(prefix)):
        files.remove_bundle(prefix)
        disk.remove(Path(f"{prefix}.{meta_graph_suffix}"))


class SaverDef:
    """The numbers of the formats."""

    LEGACY, V1, V2 = range(3)


def require_v2(version: int) -> None:
    if version != SaverDef.V2:
        raise errors.NotImplementedError("the only supported format is tf.train.SaverDef.V2")
