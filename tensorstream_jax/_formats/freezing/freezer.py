"""Turning a trained model into one graph file, with constants for variables."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Literal

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.names import abridged
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._formats.checkpoint.entries import Checkpoint
from tensorstream_jax._formats.checkpoint.folder import existing_checkpoint
from tensorstream_jax._formats.checkpoint.saved_graph import graph_beside
from tensorstream_jax._formats.checkpoint.variables import restore, snapshot
from tensorstream_jax._formats.disk import PathLike, as_path
from tensorstream_jax._formats.freezing.portable import make_portable
from tensorstream_jax._formats.graph_writing import GRAPH_DEF_SUFFIXES, WRITERS
from tensorstream_jax._formats.serving import needs_variables, serving_nodes
from tensorstream_jax._formats.tensorflow.files import Pbtext
from tensorstream_jax._formats.yaml_graph.serializer import Yaml, require_loadable_size
from tensorstream_jax._formats.yaml_graph.unsaved import why_unsaved
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.copying import copy_graph
from tensorstream_jax._graph.graph import Graph, builder_of, default_builder
from tensorstream_jax._graph.nodes import Operation, ancestry, in_graph_order, warn
from tensorstream_jax._graph.tensor import Tensor, dims_of, node_def
from tensorstream_jax._graph.variable import variable_of, variables_of

_NODES_SHOWN = 3


class Freezer:
    """Makes a trained model into a single file that needs no checkpoint."""

    def convert(
        self,
        session: Any,
        checkpoint_folder: PathLike | None,
        output_file: PathLike,
        *,
        outputs: Iterable[str | Tensor] | str | Tensor | None = None,
        portable: bool = False,
        seed: int | Literal["keep"] | None = None,
    ) -> None:
        """Write a model's graph with each variable as a constant of the same node name.

        Args:
            session: Is not used, and may be `None`.
            checkpoint_folder: What `Saver.save` wrote. With `None`, the graph of `outputs`, or
                else the default graph, is frozen with the values that its variables have now.
            output_file: YAML, unless named `.pbtxt`, `.pb` or `.graphml`. It is replaced whole or
                not at all.
            outputs: Keep only what these nodes need. By default all is kept but assignments,
                gradients and summaries, and what depends on them.
            portable: Write only what the gem runs. Other ops are rewritten; if one cannot be,
                this raises and names it.
            seed: The frozen graph's seed, or `"keep"` for the model's. By default it has none,
                so that each session draws other numbers. The seeds of single ops always stay.
        """
        if not (isinstance(seed, Integral | None) or (isinstance(seed, str) and seed == "keep")):
            raise errors.ValueError(f"seed must be a whole number, 'keep' or None, not {seed!r}")
        suffix = as_path(output_file).suffix.lower()
        as_yaml = suffix not in (*GRAPH_DEF_SUFFIXES, ".graphml")
        frozen, names = _freeze(checkpoint_folder, _listed(outputs), as_yaml)
        if seed != "keep":
            frozen.random_seed = seed
        if seed is None:
            _warn_of_op_seeds(frozen)
        if portable:
            frozen = make_portable(frozen, names)
        if suffix in GRAPH_DEF_SUFFIXES and outputs is not None:
            # Asked for by name, a node that TensorFlow lacks is an error instead of being left out.
            Pbtext().serialize(output_file, frozen, graph_keys=names)
        else:
            WRITERS.get(suffix, Yaml().serialize)(output_file, frozen)


def _listed(outputs: Any) -> list[str | Tensor] | None:
    if outputs is None:
        return None
    return [outputs] if isinstance(outputs, str | Tensor) else list(outputs)


def _freeze(
    folder: PathLike | None, outputs: list[str | Tensor] | None, as_yaml: bool
) -> tuple[Graph, list[str]]:
    """The frozen form of a model, as a new graph, and the names of the nodes to serve."""
    names = [item.op.name if isinstance(item, Tensor) else item for item in outputs or ()]
    graph, checkpoint = (_live(outputs or []), None) if folder is None else _saved(folder, names)
    roots = serving_nodes(graph) if outputs is None else _requested_nodes(graph, names)
    needed = ancestry(roots)
    _require_saved(needed, are_named=outputs is not None)
    variables = {name: v for name, v in variables_of(graph).items() if v.op in needed}
    for name, variable in variables.items() if as_yaml else ():
        require_loadable_size(name, dims_of(variable))
    if checkpoint is not None:
        restore(graph, variables, checkpoint)
    frozen = copy_graph(graph, roots, partial(_as_constant, snapshot(graph, variables)))
    return frozen, [node.name for node in roots]


def _live(outputs: Sequence[str | Tensor]) -> Graph:
    tensors = [item for item in outputs if isinstance(item, Tensor)]
    graph = graph_of(*tensors)
    for tensor in tensors:  # They are looked up by name, which another node may have here.
        if builder_of(graph).is_stale(builder_of(graph).own(tensor)):
            raise errors.ValueError(f"{tensor.name!r} is from before the graph was reset")
    if not graph.nodes:
        raise errors.ValueError("the default graph is empty; give a Saver folder, or the outputs")
    return graph


def _saved(folder: PathLike, outputs: Sequence[str]) -> tuple[Graph, Checkpoint]:
    if (path := as_path(folder)).suffix.lower() in WRITERS and os.path.isfile(path):
        raise errors.ValueError(f"{path} is a graph file; freezing takes a Saver folder")
    checkpoint = existing_checkpoint(folder)
    return graph_beside(checkpoint, {str(name).removesuffix(":0") for name in outputs}), checkpoint


def _as_constant(
    values: Mapping[str, HostArray], node: Operation, _: Sequence[Operation]
) -> Tensor | None:
    variable = variable_of(node)
    if variable is None:
        return None
    return default_builder().constant(values[variable.name], node.name)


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


def _require_saved(needed: set[Operation], *, are_named: bool) -> None:
    for node in in_graph_order(needed):
        if cause := why_unsaved(node):
            advice = "The outputs need it" if are_named else "To leave it out, name the outputs"
            raise errors.ValueError(f"cannot freeze {node.name!r}: {cause}. {advice}")


def _warn_of_op_seeds(frozen: Graph) -> None:
    """They are not dropped, since ops that share one draw alike, on which a model may rely."""
    seeded = [
        name
        for name, node in frozen.nodes.items()
        if node_def(node).op.kind is Kind.RANDOM and node_def(node).attrs.get("seed") is not None
    ]
    if seeded:
        warn(
            f"each new session repeats the draws of {abridged(seeded, _NODES_SHOWN)}, "
            "since an op keeps its own seed; if that is meant, freeze with the seed 'keep'"
        )
