"""`tensorstream inspect`: a model as tables."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tensorstream_jax._cli.models import locate, read_graph
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._formats.checkpoint.file import Checkpoint, NotSaved
from tensorstream_jax._formats.checkpoint.variables import match_keys
from tensorstream_jax._formats.freezing.freezer import serving_nodes
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, Placeholder, final_nodes
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import Variable, variables_of

# The gem and TensorFlow spell gradients out as ordinary nodes, and leave many of them unused.
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradient_wrt_|gradients(_\d+)?/)")


def describe(path: Path) -> str:
    graph_file, checkpoint_file = locate(path)
    if checkpoint_file is None:
        return "\n\n".join(_graph_tables(read_graph(graph_file), None))
    checkpoint = Checkpoint(checkpoint_file)
    if graph_file.exists():
        tables = _graph_tables(read_graph(graph_file), checkpoint)
    else:
        entries = {key: checkpoint.entry(key) for key in checkpoint.keys}
        rows = [(key, entry.dtype or "?", show(entry.shape)) for key, entry in entries.items()]
        tables = [_table("Variables", ("name", "dtype", "shape"), rows)]
    return "\n\n".join([f"Checkpoint: {checkpoint_file}", *tables])


def _graph_tables(graph: Graph, checkpoint: Checkpoint | None) -> list[str]:
    nodes = graph.nodes.values()
    placeholders = [_typed(node) for node in nodes if isinstance(node, Placeholder)]
    variables = [_variable(variable, checkpoint) for variable in variables_of(graph).values()]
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


def _variable(variable: Variable, checkpoint: Checkpoint | None) -> tuple[object, ...]:
    name, shape = variable.name, _shape(dims_of(variable))
    if checkpoint is not None:
        try:
            key = match_keys(variable.graph, {name: variable}, checkpoint)[name]
            shape = _shape(checkpoint.entry(key).shape)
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
