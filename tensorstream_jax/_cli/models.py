"""Reading and writing a model in the format that its path implies."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.folder import GRAPH_FILE, existing_checkpoint
from tensorstream_jax._formats.disk import reporting
from tensorstream_jax._formats.freezing.freezer import Freezer
from tensorstream_jax._formats.graph_writing import GRAPH_DEF_SUFFIXES, WRITERS
from tensorstream_jax._formats.tensorflow.files import read_graph_def
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader
from tensorstream_jax._graph.graph import Graph


def locate(path: Path) -> tuple[Path, Path | None]:
    """A model's graph file and, if it is in a Saver folder, its checkpoint."""
    with reporting("read", path):
        if not (path.is_dir() or path.suffix.lower() == ".ckpt"):
            return path, None
    checkpoint = existing_checkpoint(path)
    return checkpoint.with_name(GRAPH_FILE), checkpoint


def read_graph(path: Path) -> Graph:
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
    graph_file, checkpoint = locate(source)
    write(target, read_graph(graph_file))
    if checkpoint is not None:
        warnings.warn(f"{target} has no values of variables; use freeze to keep them", stacklevel=1)


def freeze_to_file(
    folder: Path, output: Path, outputs: Sequence[str] | None, portable: bool
) -> None:
    Freezer().convert(None, folder, output, outputs=outputs, portable=portable)
