"""The text file `checkpoint`, which lists a folder's checkpoints and says which is the latest."""

import os
from collections.abc import Iterable
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.tensorflow.bundle.files import is_bundle
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message, to_text
from tensorstream_jax._formats.tensorflow.graphdef.schemas import protobuf
from tensorstream_jax._formats.tensorflow.schemas import Damaged, new_message

STATE_FILE = "checkpoint"


def read_state(folder: str, name: str | None = None) -> Message | None:
    """The state, whose paths lead from the working folder; `None` if there is no such file."""
    path, text_format = Path(folder, name or STATE_FILE), protobuf("text_format")
    if not os.path.isfile(path):
        return None
    try:
        text = disk.read_bytes(path).decode("utf-8-sig")
        state = text_format.Merge(text, new_message("CheckpointState"))
    except (text_format.ParseError, UnicodeError) as error:
        raise Damaged(f"{path} is damaged: {error}") from None
    if not state.model_checkpoint_path:
        raise errors.ValueError(f"{path} has no model_checkpoint_path")
    state.model_checkpoint_path = _found(folder, state.model_checkpoint_path)
    listed = state.all_model_checkpoint_paths
    listed[:] = [_found(folder, prefix) for prefix in listed]
    return state


def _found(folder: str, listed: str) -> str:
    """A folder that lists absolute paths may have been moved since, even from Windows."""
    prefix = os.path.join(folder, listed)
    beside = os.path.join(folder, listed.replace("\\", "/").rpartition("/")[2])
    return beside if not is_bundle(prefix) and is_bundle(beside) else prefix


def write_state(
    folder: str,
    name: str | None,
    prefixes: Iterable[str],
    *,
    relative: bool = False,
    times: Iterable[float] | None = None,
    last_preserved: float | None = None,
) -> None:
    """The last prefix is the latest. Absolute ones stay so, unless they are to be `relative`."""
    listed = [p if os.path.isabs(p) and not relative else _from(folder, p) for p in prefixes]
    state = new_message(
        "CheckpointState",
        model_checkpoint_path=listed[-1],
        all_model_checkpoint_paths=listed,
        all_model_checkpoint_timestamps=times,
        last_preserved_timestamp=last_preserved,
    )
    disk.write_files({Path(folder, name or STATE_FILE): [to_text(state).encode()]})


def _from(folder: str, prefix: str) -> str:
    """The stem is kept apart, since `relpath` would lose an empty one."""
    parent, stem = os.path.split(prefix)
    way = os.path.relpath(parent or os.curdir, folder or os.curdir)
    return stem if way == os.curdir and stem else os.path.join(way, stem)
