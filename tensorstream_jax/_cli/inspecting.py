"""`tensorstream inspect`: a model as tables."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tensorstream_jax._cli.models import read_checkpoint, read_graph
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._formats.checkpoint.entries import Checkpoint, NotSaved
from tensorstream_jax._formats.checkpoint.matching import Matcher
from tensorstream_jax._formats.checkpoint.saved_graph import OutdatedGraph
from tensorstream_jax._formats.checkpoint.variables import matcher
from tensorstream_jax._formats.serving import serving_nodes
from tensorstream_jax._formats.yaml_graph.loader import GRAPH_FILE
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, Placeholder, final_nodes
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Variable, variables_of

# The gem and TensorFlow spell gradients out as ordinary nodes, and leave many of them unused.
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradient_wrt_|gradients(_\d+)?/)")


def describe(path: Path) -> str:
    checkpoint = read_checkpoint(path)
    if checkpoint is None:
        return "\n\n".join(_graph_tables(read_graph(path, None), None))
    return "\n\n".join([f"Checkpoint: {checkpoint.path}", *_folder_tables(path, checkpoint)])


def _folder_tables(path: Path, checkpoint: Checkpoint) -> list[str]:
    if checkpoint.path.with_name(GRAPH_FILE).exists():
        try:
            return _graph_tables(read_graph(path, checkpoint), checkpoint)
        except OutdatedGraph as error:
            warnings.warn(str(error), stacklevel=1)
    entries = {key: checkpoint.entry(key) for key in checkpoint.keys}
    rows = [(key, entry.dtype or "?", show(entry.shape)) for key, entry in entries.items()]
    return [_table("Variables", ("name", "dtype", "shape"), rows)]


def _graph_tables(graph: Graph, checkpoint: Checkpoint | None) -> list[str]:
    nodes = graph.nodes.values()
    placeholders = [_typed(node) for node in nodes if isinstance(node, Placeholder)]
    saved = None if checkpoint is None else matcher(graph, variables_of(graph), checkpoint)
    variables = [_variable(variable, saved) for variable in variables_of(graph).values()]
    outputs = [(*_typed(node), node.operation) for node in _outputs(graph)]
    counts = Counter(node.operation for node in nodes).most_common()
    return [
        _table("Placeholders", ("name", "dtype", "shape"), placeholders),
        _table("Variables", ("name", "dtype", "shape", "node"), variables),
        _table("Outputs", ("name", "dtype", "shape", "op"), outputs),
        _table("Ops", ("op", "count"), counts),
    ]


def _outputs(graph: Graph) -> list[Operation]:
    """Results that nothing uses, or that only training does."""
    shown = {node for node in graph.nodes.values() if not _GRADIENT_SCOPE.search(node.name)}
    serving = [node for node in serving_nodes(graph) if node in shown]
    ends = shown & {*final_nodes(graph.nodes.values()), *final_nodes(serving)}
    return [
        node for node in graph.nodes.values() if node in ends and node.inputs and not node.internal
    ]


def _typed(node: Operation) -> tuple[str, str, str]:
    if node.dtype is None:
        return node.name, "-", "-"
    return node.name, node.dtype, _shape(dims_of(node))


def _variable(variable: Variable, saved: Matcher | None) -> tuple[object, ...]:
    name, shape = variable.name, _shape(dims_of(variable))
    if saved is not None:
        try:
            shape = _shape(saved.entry(name).shape)
        except NotSaved:
            shape += " (not saved)"
    return name, variable.dtype, shape, variable.op.name


def _shape(dims: Dims) -> str:
    return "?" if dims is None else show(dims)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    if len(cells) == 1:
        return f"{title}: none"
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([f"{title}:", *lines])


def _printable(text: str) -> str:
    """A file's names must not break lines or steer the terminal."""
    return text if text.isprintable() else repr(text)
