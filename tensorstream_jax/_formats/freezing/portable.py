"""Making a frozen graph one that the gem runs, and runs rightly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import to_array
from tensorstream_jax._core.names import abridged
from tensorstream_jax._formats.freezing.gem_faults import WORKAROUNDS
from tensorstream_jax._formats.freezing.missing_ops import REWRITES
from tensorstream_jax._formats.yaml_graph.gem_ops import RUNS_IN_GEM
from tensorstream_jax._graph.copying import copy_graph
from tensorstream_jax._graph.graph import Graph, builder_of, default_builder, scopes_of
from tensorstream_jax._graph.nodes import Operation, ancestry
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._runtime.session import Session

_FOREIGN_DTYPES = (Types.int8, Types.bfloat16)
_DISSOLVED = ("case_n", "bundle", "recompute_grad")  # Each output is rewritten by itself.
_NODES_SHOWN = 3


class NotPortable(errors.NotImplementedError, errors.ValueError):
    """An op that the gem lacks is both unsupported and unfit for the file that was asked for."""


def make_portable(graph: Graph, names: Sequence[str]) -> Graph:
    """A graph in which the nodes of these names give the same values."""
    names = [name for name in names if graph.nodes[name].operation not in _DISSOLVED]
    while True:  # What one pass writes may need rewriting in its turn.
        rewriter = _Rewriter()
        graph = copy_graph(graph, [graph.nodes[name] for name in names], rewriter)
        if not rewriter.changed:
            break
    if rewriter.refusals:
        refusals = rewriter.refusals.items()
        listed = "; ".join(
            f"{what}, in {abridged(nodes, _NODES_SHOWN)}" for what, nodes in refusals
        )
        raise NotPortable(
            f"the gem cannot run {listed}. If you do not need those nodes, name the outputs"
        )
    return graph


class _Rewriter:
    """One pass. A rule gives a tensor, or `None` if all is well, or raises to say why not."""

    def __init__(self) -> None:
        self.changed = False
        self.refusals: dict[str, list[str]] = {}

    def __call__(self, node: Operation, inputs: Sequence[Operation]) -> Tensor | None:
        graph = Graph.get_default_graph()
        try:
            with scopes_of(graph).changed(name=f"{node.name}/portable", internal=True):
                result = _rewritten(node, inputs)
        except errors.TensorStreamError as error:
            result = _computed(node)
            if result is None:
                what = f"{node.operation} ({error})" if str(error) else node.operation
                self.refusals.setdefault(what, []).append(node.name)
        else:
            result = None if result is None else _under_name(result.op, node.name)
        self.changed |= result is not None
        return result


def _under_name(node: Operation, name: str) -> Tensor:
    """A twin of a node that a rule made, which the next pass drops; else an `identity`."""
    if node.inputs and node.name.startswith(f"{name}/portable/"):
        return builder_of(node.graph).add(node_def(node), name)
    return identity(node, name=name)


def _rewritten(node: Operation, inputs: Sequence[Operation]) -> Tensor | None:
    op = node.operation
    if node.dtype in _FOREIGN_DTYPES:
        raise NotPortable(f"it has no {node.dtype}")
    if op not in RUNS_IN_GEM and op not in REWRITES:
        raise NotPortable
    rule = REWRITES.get(op) or WORKAROUNDS.get(op)
    return None if rule is None else rule(*inputs, **node_def(node).attrs)


def _computed(node: Operation) -> Tensor | None:
    """A constant for a node that, now that the variables are fixed, always has one value."""
    if not node.is_const or spec_of(node).outputs or node.dtype in (None, *_FOREIGN_DTYPES):
        return None
    if any(item.control_inputs or node_def(item).op.has_effect for item in ancestry([node])):
        return None
    with Session() as session:
        value = to_array(np.asarray(session.run(node)), node.dtype)
    return default_builder().constant(value, node.name)
