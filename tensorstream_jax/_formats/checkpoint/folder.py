"""A Saver folder: checkpoints by step, the graph, and `model.meta`, which says which is current."""

import json
import re
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.file import checkpoint_text
from tensorstream_jax._formats.disk import PathLike

GRAPH_FILE = "model.yaml"

_META_FILE = "model.meta"
_STEP = re.compile(r"[\w.+-]*")
_NUMBERED = re.compile(r"model-(-?\d+)-\.ckpt")
_writing = threading.Lock()


def _file_name(step: object) -> str:
    return "model-.ckpt" if step is None else f"model-{step}-.ckpt"


def find_checkpoint(path: PathLike) -> Path | None:
    """The current checkpoint of a folder, if it has one. A file stands for itself."""
    path = disk.as_path(path)
    meta = path / _META_FILE
    with disk.reporting("read", path):
        if path.is_file():
            return path
        if not meta.exists():
            return None
    content = disk.read_bytes(meta)
    try:
        step = json.loads(content)["gs"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise errors.ValueError(f'{meta}: it is damaged; expected JSON like {{"gs":7}}') from None
    if not _STEP.fullmatch(str(step)):
        raise errors.ValueError(f"{meta}: {step!r} is not a step")
    return path / _file_name(step)


def existing_checkpoint(path: PathLike) -> Path:
    """Like `find_checkpoint`, but there must be one."""
    found = find_checkpoint(path)
    if found is None:
        raise errors.OSError(why_no_checkpoint(path))
    return found


def why_no_checkpoint(path: PathLike) -> str:
    folder = disk.as_path(path)
    if not folder.is_dir():
        return f"there is no checkpoint at {folder}: no such folder"
    stray = max(folder.glob("*.ckpt"), default=None)
    hint = f"; to restore a file such as {stray.name}, give its path" if stray else ""
    return f"there is no checkpoint in {folder}: it has no {_META_FILE}{hint}"


def write_folder(
    folder: Path,
    step: int | None,
    values: Mapping[str, HostArray],
    graph_text: bytes | None,
    max_to_keep: int | None,
) -> None:
    """Add a checkpoint and make it the current one. Until that is done, the last one stands."""
    checkpoint, graph_file = folder / _file_name(step), folder / GRAPH_FILE
    files: dict[Path, Iterable[bytes]] = {checkpoint: checkpoint_text(values)}
    with _writing, disk.reporting("save to", folder):
        folder.mkdir(parents=True, exist_ok=True)
        disk.remove_unfinished(folder, "model[-.]*")
        if graph_text and not (graph_file.exists() and graph_file.read_bytes() == graph_text):
            files[graph_file] = [graph_text]
        files[folder / _META_FILE] = [json.dumps({"gs": step}, separators=(",", ":")).encode()]
        disk.write_files(files)
        if max_to_keep:
            for old in _newest_first(folder, beside=checkpoint)[max_to_keep - 1 :]:
                old.unlink(missing_ok=True)


def _newest_first(folder: Path, beside: Path) -> list[Path]:
    # By age, since a run that starts again in the same folder counts its steps from 0.
    ages = {
        path: (path.stat().st_mtime_ns, int(match[1]))
        for path in folder.iterdir()
        if (match := _NUMBERED.fullmatch(path.name)) and path != beside
    }
    return sorted(ages, key=ages.__getitem__, reverse=True)
