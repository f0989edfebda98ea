"""What a run computes that fetches nothing but the op of `add_check_numerics_ops`."""

from collections.abc import Callable, Sequence

from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.nodes import Operation, dependencies, final_nodes, post_order
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._graph.variable import initializers_of


def harmless_results(
    check: Operation,
    needs: Callable[[Operation], Sequence[Operation]],
    is_unfed: Callable[[Operation], bool],
) -> tuple[Operation, ...]:
    """Nodes that cover all that the feeds allow, short of writes, effects and initial values."""
    graph, barred = check.graph, {check}
    in_loops: set[Operation] = set()
    nodes = list(graph.nodes.values())
    for node in post_order(nodes, needs):
        op = node_def(node).op
        acts = op.kind is Kind.STATEFUL or op.has_effect or node_def(node).breakpoint
        if acts or is_unfed(node) or not barred.isdisjoint(needs(node)):
            barred.add(node)
        is_inner = op.kind is not Kind.LOOP and not in_loops.isdisjoint(needs(node))
        if is_inner or op.kind is Kind.LOOP_ARGUMENT:
            in_loops.add(node)
    barred |= in_loops
    setup = set(initializers_of(graph))

    def parts(node: Operation) -> Sequence[Operation]:
        kind = node_def(node).op.kind
        if node not in barred or node in setup or node in in_loops or kind is Kind.LOOP:
            return ()
        return node.inputs[:1] if kind is Kind.BRANCH else dependencies(node)

    return tuple(node for node in post_order(final_nodes(nodes), parts) if node not in barred)
