"""Turning a Saver folder into one graph file, with constants for variables."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._formats.checkpoint.folder import existing_checkpoint
from tensorstream_jax._formats.checkpoint.saved_graph import graph_beside
from tensorstream_jax._formats.checkpoint.variables import restore
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._formats.freezing.portable import make_portable
from tensorstream_jax._formats.graph_writing import GRAPH_DEF_SUFFIXES, WRITERS
from tensorstream_jax._formats.serving import needs_variables, serving_nodes
from tensorstream_jax._formats.tensorflow.files import Pbtext
from tensorstream_jax._formats.yaml_graph.serializer import Yaml, require_loadable_size
from tensorstream_jax._graph.copying import copy_graph
from tensorstream_jax._graph.graph import Graph, default_builder
from tensorstream_jax._graph.nodes import Operation, ancestry
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import cell_of, variable_of, variables_of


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
        suffix = as_path(output_file).suffix.lower()
        as_yaml = suffix not in (*GRAPH_DEF_SUFFIXES, ".graphml")
        frozen, names = _freeze(checkpoint_folder, _names(outputs), as_yaml)
        if portable:
            frozen = make_portable(frozen, names)
        if suffix in GRAPH_DEF_SUFFIXES and outputs is not None:
            # Asked for by name, a node that TensorFlow lacks is an error instead of being left out.
            Pbtext().serialize(output_file, frozen, graph_keys=names)
        else:
            WRITERS.get(suffix, Yaml().serialize)(output_file, frozen)


def _names(outputs: Any) -> list[str] | None:
    if outputs is None:
        return None
    items = [outputs] if isinstance(outputs, str | Tensor) else outputs
    return [item.op.name if isinstance(item, Tensor) else item for item in items]


def _freeze(folder: PathLike, outputs: list[str] | None, as_yaml: bool) -> tuple[Graph, list[str]]:
    """The frozen form of a Saver folder, as a new graph, and the names of the nodes to serve."""
    if (path := as_path(folder)).suffix.lower() in WRITERS and os.path.isfile(path):
        raise errors.ValueError(f"{path} is a graph file; freezing takes a Saver folder")
    checkpoint = existing_checkpoint(folder)
    graph = graph_beside(checkpoint, {str(name).removesuffix(":0") for name in outputs or ()})
    roots = serving_nodes(graph) if outputs is None else _requested_nodes(graph, outputs)
    needed = ancestry(roots)
    variables = {name: v for name, v in variables_of(graph).items() if v.op in needed}
    for name, variable in variables.items() if as_yaml else ():
        require_loadable_size(name, dims_of(variable))
    restore(graph, variables, checkpoint)
    return copy_graph(graph, roots, _as_constant), [node.name for node in roots]


def _as_constant(node: Operation, _: Sequence[Operation]) -> Tensor | None:
    if variable_of(node) is None:
        return None
    value = np.asarray(cell_of(node).value)
    return default_builder().constant(value, node.name)


def _requested_nodes(graph: Graph, outputs: list[str]) -> list[Operation]:
    roots = [graph.get_tensor_by_name(name).op for name in outputs]
    if not roots:
        raise errors.ValueError("outputs is empty; name the nodes to keep, or leave it out")
    if stateful := sorted(node.name for node in ancestry(roots) if needs_variables(node)):
        raise errors.ValueError(
            f"the outputs depend on {', '.join(map(repr, stateful))}, "
            "but in a frozen graph there are no variables to update or save"
        )
    return roots
