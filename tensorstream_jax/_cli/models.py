"""Reading and writing a model in the format that its path implies."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.folder import existing_checkpoint
from tensorstream_jax._formats.checkpoint.saved_graph import graph_beside
from tensorstream_jax._formats.disk import reporting
from tensorstream_jax._formats.freezing.freezer import Freezer
from tensorstream_jax._formats.graph_writing import GRAPH_DEF_SUFFIXES, WRITERS
from tensorstream_jax._formats.tensorflow.files import read_graph_def
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader
from tensorstream_jax._graph.graph import Graph


def read_checkpoint(path: Path) -> Checkpoint | None:
    """A model's checkpoint, if it is in a Saver folder."""
    with reporting("read", path):
        saved = path.is_dir() or path.suffix.lower() == ".ckpt"
    return existing_checkpoint(path) if saved else None


def read_graph(path: Path, checkpoint: Checkpoint | None) -> Graph:
    if checkpoint is not None:
        return graph_beside(checkpoint)
    suffix = path.suffix.lower()
    if suffix == ".graphml":
        raise errors.ValueError(f"cannot read {path}: GraphML can only be written")
    if suffix in GRAPH_DEF_SUFFIXES:
        return read_graph_def(path)
    return YamlLoader(Graph()).load_from_file(path)


def convert(source: Path, target: Path) -> None:
    write = WRITERS.get(target.suffix.lower())
    if write is None:
        raise errors.ValueError(f"cannot write {target}: it must end in {', '.join(WRITERS)}")
    checkpoint = read_checkpoint(source)
    write(target, read_graph(source, checkpoint))
    if checkpoint is not None:
        warnings.warn(f"{target} has no values of variables; use freeze to keep them", stacklevel=1)


def freeze_to_file(
    folder: Path,
    output: Path,
    outputs: Sequence[str] | None,
    portable: bool,
    seed: int | Literal["keep"] | None,
) -> None:
    Freezer().convert(None, folder, output, outputs=outputs, portable=portable, seed=seed)
