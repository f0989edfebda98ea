"""Turning a Saver folder into one graph file, with constants for variables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.registry import OPS, Kind
from tensorstream_jax._formats.checkpoint.folder import GRAPH_FILE, existing_checkpoint
from tensorstream_jax._formats.checkpoint.variables import restore
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._formats.freezing.portable import make_portable
from tensorstream_jax._formats.graph_writing import GRAPH_DEF_SUFFIXES, WRITERS
from tensorstream_jax._formats.tensorflow.files import Pbtext
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader
from tensorstream_jax._formats.yaml_graph.serializer import Yaml
from tensorstream_jax._graph.copying import copy_graph
from tensorstream_jax._graph.graph import Graph, default_builder
from tensorstream_jax._graph.nodes import Operation, ancestry, dependencies
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import cell_of, initializers_of, variable_of, variables_of

_SAVER_OPS = ("save_ts", "restore_ts")
_TRAINING_OPS = ("gradients", "summary", "conv2d_backprop_input", "conv2d_backprop_filter")


class Freezer:
    """Makes a trained model into a single file that needs no checkpoint."""

    def convert(
        self,
        session: Any,
        checkpoint_folder: PathLike,
        output_file: PathLike,
        *,
        outputs: Iterable[str | Tensor] | str | Tensor | None = None,
        portable: bool = False,
    ) -> None:
        """Write a folder's graph with each variable as a constant of the same node name.

        Args:
            session: Is not used, and may be `None`.
            checkpoint_folder: What `Saver.save` wrote.
            output_file: YAML, unless named `.pbtxt`, `.pb` or `.graphml`. It is replaced whole or
                not at all.
            outputs: Keep only what these nodes need. By default all is kept but assignments,
                gradients and summaries, and what depends on them.
            portable: Write only what the gem runs. Other ops are rewritten; if one cannot be,
                this raises and names it.
        """
        frozen, names = _freeze(checkpoint_folder, outputs)
        if portable:
            frozen = make_portable(frozen, names)
        suffix = as_path(output_file).suffix.lower()
        if suffix in GRAPH_DEF_SUFFIXES and outputs is not None:
            # Asked for by name, a node that TensorFlow lacks is an error instead of being left out.
            Pbtext().serialize(output_file, frozen, graph_keys=names)
        else:
            WRITERS.get(suffix, Yaml().serialize)(output_file, frozen)


def _freeze(folder: PathLike, outputs: Any) -> tuple[Graph, list[str]]:
    """The frozen form of a Saver folder, as a new graph, and the names of the nodes to serve."""
    checkpoint = existing_checkpoint(folder)
    if checkpoint.suffix.lower() in WRITERS:
        raise errors.ValueError(f"{checkpoint} is a graph file; freezing takes a Saver folder")
    graph = YamlLoader(Graph()).load_from_file(checkpoint.with_name(GRAPH_FILE))
    roots = serving_nodes(graph) if outputs is None else _requested_nodes(graph, outputs)
    needed = ancestry(roots)
    restore(
        graph, {name: v for name, v in variables_of(graph).items() if v.op in needed}, checkpoint
    )
    return copy_graph(graph, roots, _as_constant), [node.name for node in roots]


def _as_constant(node: Operation, _: Sequence[Operation]) -> Tensor | None:
    if variable_of(node) is None:
        return None
    value = np.array(cell_of(node).value)
    return default_builder().constant(value, node.name)


def _needs_variables(node: Operation) -> bool:
    return OPS[node.operation].kind is Kind.STATEFUL or node.operation in _SAVER_OPS


def _requested_nodes(graph: Graph, outputs: Any) -> list[Operation]:
    items = [outputs] if isinstance(outputs, str | Tensor) else outputs
    roots = [graph.get_tensor_by_name(i.op.name if isinstance(i, Tensor) else i).op for i in items]
    if not roots:
        raise errors.ValueError("outputs is empty; name the nodes to keep, or leave it out")
    if stateful := sorted(node.name for node in ancestry(roots) if _needs_variables(node)):
        raise errors.ValueError(
            f"the outputs depend on {', '.join(map(repr, stateful))}, "
            "but in a frozen graph there are no variables to update or save"
        )
    return roots


def serving_nodes(graph: Graph) -> list[Operation]:
    dropped: set[Operation] = set()
    for node in graph.nodes.values():
        trains = node.operation in _TRAINING_OPS or node.operation.endswith("_grad")
        tainted = not dropped.isdisjoint(dependencies(node))
        if trains or tainted or _needs_variables(node):
            dropped.add(node)
    # Initial values, which may be as large as the trained ones, stay only if something needs them.
    setup = initializers_of(graph)
    setup += [node for node in dropped if node.operation in _SAVER_OPS]
    dropped |= {node for node in ancestry(setup) if variable_of(node) is None}
    return [node for node in graph.nodes.values() if node not in dropped]
