"""The `model.yaml` beside a checkpoint: whether it is that checkpoint's graph, and what it says."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from tensorstream_jax import errors
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.serving import serving_nodes
from tensorstream_jax._formats.yaml.writer import Document
from tensorstream_jax._formats.yaml_graph.gem_variables import link_variables
from tensorstream_jax._formats.yaml_graph.loader import GRAPH_FILE, load
from tensorstream_jax._formats.yaml_graph.outline import read_outline
from tensorstream_jax._formats.yaml_graph.records import GraphFile, read_whole
from tensorstream_jax._formats.yaml_graph.serializer import (
    UnwritableNode,
    graph_text,
    text_beside_checkpoint,
)
from tensorstream_jax._formats.yaml_graph.truncation import warn_of_a_cut
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import ancestry
from tensorstream_jax._graph.variable import variable_of, variables_of

_PIECE = 1 << 20


class OutdatedGraph(errors.ValueError):
    """A folder's graph file is that of an earlier model than its checkpoint."""


class GraphToSave:
    """A graph as saves see it. Answers are worked out once, so this must not outlast a change."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._digest: str | None = None
        self._verdicts: dict[str, bool] = {}

    @cached_property
    def text(self) -> Document | UnwritableNode:
        try:
            return text_beside_checkpoint(self._graph)
        except UnwritableNode as error:
            return error

    def pieces(self) -> Iterator[bytes]:
        """The text, which is summed up on the way."""
        assert isinstance(self.text, Document)
        summed = hashlib.sha256()
        for piece in self.text:
            summed.update(piece)
            yield piece
        self._digest = summed.hexdigest()

    def has_digest(self, digest: str | None) -> bool:
        if digest is None or isinstance(self.text, UnwritableNode):
            return False
        self._digest = self._digest or _digest(self.text)
        return digest == self._digest

    def computes_the_same_as(self, path: Path, digest: str) -> bool:
        """Whether a graph file differs at most in how it initialises and trains."""
        if digest not in self._verdicts:
            try:
                self._verdicts[digest] = self.has_digest(digest) or (
                    _served(self._graph)
                    == _served(load(read_outline(disk.read_bytes(path), str(path)), Graph()))
                )
            except errors.TensorStreamError:
                self._verdicts[digest] = False
        return self._verdicts[digest]


def state_of(graph: Graph) -> object:
    """What differs whenever a graph's file would. Nodes are only ever added, or all reset."""
    collections = {key: list(map(id, members)) for key, members in graph.collections.items()}
    trainable = [variable.trainable for variable in variables_of(graph).values()]
    return builder_of(graph).node_names, len(graph.nodes), graph.random_seed, collections, trainable


def _served(graph: Graph) -> str:
    results = [
        node for node in serving_nodes(graph) if node.inputs or variable_of(node) is not None
    ]
    return _digest(graph_text(graph, [node.name for node in ancestry(results)], stand_ins=True))


def _digest(pieces: Iterable[bytes]) -> str:
    summed = hashlib.sha256()
    for piece in pieces:
        summed.update(piece.replace(b"\r", b""))  # A copy of a folder may have other line ends.
    return summed.hexdigest()


def digest_of_file(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return _digest(iter(partial(stream.read, _PIECE), b""))


def graph_beside(checkpoint: Checkpoint, outputs: Container[str] | None = None) -> Graph:
    """A checkpoint's graph. Given `outputs`, it lacks large initial values other than those."""
    path, content = _content_beside(checkpoint)
    if outputs is None:
        file = read_whole(content, str(path))
    else:
        file = read_outline(content, str(path), outputs)
    warn_of_a_cut(file, from_saver=True)
    return load(file, Graph())


def records_beside(checkpoint: Checkpoint) -> GraphFile | None:
    """What there is to learn from a checkpoint's graph file. A restore does not depend on it."""
    try:
        path, content = _content_beside(checkpoint)
        file = read_outline(content, str(path))
        link_variables(file, Graph())
    except errors.TensorStreamError:
        return None
    return file


def _content_beside(checkpoint: Checkpoint) -> tuple[Path, bytes]:
    path = checkpoint.path.with_name(GRAPH_FILE)
    content = disk.read_bytes(path)
    if checkpoint.outdated_graph and checkpoint.outdated_graph == _digest([content]):
        raise OutdatedGraph(
            f"{path} is older than {checkpoint.path.name}, which was saved without its graph "
            "after the model had changed; save again with the graph"
        )
    return path, content
