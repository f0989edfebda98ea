"""Carrying nodes over into another graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from tensorstream_jax import errors
from tensorstream_jax._graph.graph import UNCONTROLLED, Graph, GraphBuilder, builder_of
from tensorstream_jax._graph.nodes import NodeDef, Operation, ancestry, in_graph_order
from tensorstream_jax._graph.tensor import Tensor, node_def, redefine, spec_of

# From a node and the copies of its inputs to what takes its place, or else None.
Replacement = Callable[[Operation, Sequence[Operation]], Tensor | None]


def copy_nodes(
    roots: Iterable[Operation],
    builder: GraphBuilder,
    replacement: Replacement,
    stand_ins: Mapping[Operation, Operation],
    *,
    same_draws: bool,
) -> dict[Operation, Operation]:
    """Add what `roots` need beyond the `stand_ins`, under the open scopes. Returns the copies."""
    copies, scopes = dict(stand_ins), builder.scopes
    for node in in_graph_order(ancestry(roots, stand_ins)):
        old = node_def(node)
        controls = (copies[item] for item in old.controls)
        new = old._replace(
            builder=builder,
            inputs=tuple(copies[item] for item in old.inputs),
            controls=() if old.op.kind in UNCONTROLLED else (*scopes.controls, *controls),
            device=scopes.device if old.device == "default" else old.device,
            internal=old.internal or scopes.internal,
            random_position=old.random_position if same_draws else None,
        )
        with scopes.changed(controls=new.controls, device=new.device):
            replaced = replacement(node, new.inputs)
        copies[node] = (
            builder.add(_refined(new), node.name) if replaced is None else builder.own(replaced)
        )
    return copies


def _refined(node: NodeDef) -> NodeDef:
    """More may be known of the copied inputs. What the rules refuse fails only if it runs."""
    if node.inputs and bool(node.spec.outputs) == node.op.multiple:
        with suppress(errors.TensorStreamError):
            return node._replace(spec=node.op.infer(list(map(spec_of, node.inputs)), node.attrs))
    return node


def copy_graph(source: Graph, roots: Iterable[Operation], replacement: Replacement) -> Graph:
    """A new graph of what `roots` need. It is the default while `replacement` is called."""

    def in_its_place(node: Operation, inputs: Sequence[Operation]) -> Tensor | None:
        if (new := replacement(node, inputs)) is not None:
            old = node_def(node)
            redefine(new.op, node_def(new)._replace(internal=old.internal, source=old.source))
        return new

    with Graph().as_default() as graph:
        graph.random_seed = source.random_seed
        copies = copy_nodes(roots, builder_of(graph), in_its_place, {}, same_draws=True)
    for key, members in source.collections.items():
        kept = [copies[m] for m in members if isinstance(m, Operation) and m in copies]
        graph.collections[key] = kept
    return graph
