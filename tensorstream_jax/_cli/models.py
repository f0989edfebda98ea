"""Reading and writing a model in the format that its path implies."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.folder import GRAPH_FILE, existing_checkpoint
from tensorstream_jax._formats.disk import reporting
from tensorstream_jax._formats.freezing.freezer import freeze
from tensorstream_jax._formats.graphdef import Pbtext, read_graph_def
from tensorstream_jax._formats.graphml import Graphml
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader
from tensorstream_jax._formats.yaml_graph.serializer import Yaml
from tensorstream_jax._graph.graph import Graph

_GRAPH_DEF = (".pbtxt", ".pbtext", ".pb", ".proto")
_WRITERS: dict[str, Callable[[Path, Graph], None]] = {
    **dict.fromkeys((".yaml", ".yml"), Yaml().serialize),
    **dict.fromkeys(_GRAPH_DEF, Pbtext().serialize),
    ".graphml": Graphml().serialize,
}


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
    if suffix in _GRAPH_DEF:
        return read_graph_def(path)
    return YamlLoader(Graph()).load_from_file(path)


def convert(source: Path, target: Path) -> None:
    write = _WRITERS.get(target.suffix.lower())
    if write is None:
        raise errors.ValueError(f"cannot write {target}: it must end in {', '.join(_WRITERS)}")
    graph_file, checkpoint = locate(source)
    write(target, read_graph(graph_file))
    if checkpoint is not None:
        warnings.warn(f"{target} has no values of variables; use freeze to keep them", stacklevel=1)


def freeze_to_file(
    folder: Path, output: Path, outputs: Sequence[str] | None, portable: bool
) -> None:
    write = _WRITERS.get(output.suffix.lower(), Yaml().serialize)
    write(output, freeze(folder, outputs, portable))
