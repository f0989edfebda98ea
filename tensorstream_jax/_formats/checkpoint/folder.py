"""A Saver folder: checkpoints by step, the graph, and `model.meta`, which says which is current."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.file import CheckpointFile, checkpoint_text
from tensorstream_jax._formats.checkpoint.progress import Progress
from tensorstream_jax._formats.checkpoint.saved_graph import GraphToSave, digest_of_file
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._formats.yaml_graph.loader import GRAPH_FILE, META_FILE
from tensorstream_jax._graph.slots import Slot

_STEP = re.compile(r"[\w.+-]*")
_NUMBERED = re.compile(r"model-(-?\d+)-\.ckpt")


def _file_name(step: object) -> str:
    return "model-.ckpt" if step is None else f"model-{step}-.ckpt"


def _find_checkpoint(path: PathLike) -> Path | None:
    """The current checkpoint of a folder, if it has one. A file stands for itself."""
    path = disk.as_path(path)
    meta = path / META_FILE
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


def _candidates(path: PathLike) -> Iterator[Path]:
    """The current checkpoint, again and again while saves replace it and delete the last."""
    last = None
    while (found := _find_checkpoint(path)) is not None:
        yield found  # Even the same one, once more: it may have been deleted and saved anew.
        if found == last:
            return
        last = found


def current_file(path: PathLike) -> Path | None:
    return next(filter(Path.is_file, _candidates(path)), None)


def current_checkpoint(path: PathLike) -> Checkpoint | None:
    """The current checkpoint of a folder, if it has one, or a checkpoint file."""
    failure = None
    for found in _candidates(path):
        try:
            return CheckpointFile(found)
        except errors.OSError as error:
            failure = error
    if failure is not None:
        raise failure
    return None


def existing_checkpoint(path: PathLike) -> Checkpoint:
    """Like `current_checkpoint`, but there must be one."""
    found = current_checkpoint(path)
    if found is None:
        raise errors.OSError(why_no_checkpoint(path))
    return found


def why_no_checkpoint(path: PathLike) -> str:
    folder = disk.as_path(path)
    if not folder.is_dir():
        return f"there is no checkpoint at {folder}: no such folder"
    stray = max(folder.glob("*.ckpt"), default=None)
    hint = f"; to restore a file such as {stray.name}, give its path" if stray else ""
    return f"there is no checkpoint in {folder}: it has no {META_FILE}{hint}"


def write_folder(
    folder: Path,
    step: int | None,
    values: Mapping[str, HostArray],
    slots: Mapping[str, Slot],
    progress: Progress | None,
    graph: GraphToSave,
    *,
    with_graph: bool,
    max_to_keep: int | None,
) -> None:
    """Add a checkpoint and make it the current one. Until that is done, the last one stands."""
    checkpoint, graph_file = folder / _file_name(step), folder / GRAPH_FILE
    with disk.reporting("save to", folder):
        folder.mkdir(parents=True, exist_ok=True)
    with disk.taking_turns(folder), disk.reporting("save to", folder):
        if not values and (current := current_checkpoint(folder)) and current.keys:
            raise errors.FailedPreconditionError(
                f"this Saver has no variables, and would replace {current.path}, which has"
            )
        disk.remove_unfinished(folder, "model[-.]*")
        digest = digest_of_file(graph_file)
        if with_graph:
            fits = graph.has_digest(digest)
        else:
            fits = digest is None or graph.computes_the_same_as(graph_file, digest)
        # Even a file that is about to be replaced is marked, since a kill may come between.
        text = checkpoint_text(values, slots, progress, outdated_graph=None if fits else digest)
        files: dict[Path, Iterable[bytes]] = {checkpoint: text}
        if with_graph and not fits:
            files[graph_file] = graph.pieces()
        files[folder / META_FILE] = [json.dumps({"gs": step}, separators=(",", ":")).encode()]
        disk.write_files(files)
        if max_to_keep:
            for old in _newest_first(folder, beside=checkpoint)[max_to_keep - 1 :]:
                disk.remove(old)


def _newest_first(folder: Path, beside: Path) -> list[Path]:
    # By age, since a run that starts again in the same folder counts its steps from 0.
    ages = {
        path: (path.stat().st_mtime_ns, int(match[1]))
        for path in folder.iterdir()
        if (match := _NUMBERED.fullmatch(path.name)) and path != beside
    }
    return sorted(ages, key=ages.__getitem__, reverse=True)
