"""Pruning a graph to what some fetches need."""

from collections.abc import Container, Mapping, Sequence

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.registry import OPS, SOURCE_KINDS, Kind
from tensorstream_jax._graph.nodes import (
    NUMERIC_CHECKS,
    NodeDef,
    Operation,
    Placeholder,
    dependencies,
    post_order,
)
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._runtime.planning.checking import harmless_results


def make_plan(
    fetches: Sequence[Operation],
    fed_tensors: Mapping[Operation, Operation],
    fed: Container[Operation] = (),
) -> tuple[Plan, list[Operation]]:
    """The plan for `fetches`, and the node behind each instruction.

    `fed_tensors` maps placeholders to the nodes that stand in for them. A placeholder's
    default stands in for it unless it is among the `fed`.
    """

    def stand_in(node: Operation) -> Operation | None:
        if not isinstance(node, Placeholder):
            return None
        return fed_tensors.get(node, node.inputs[0] if node.inputs and node not in fed else None)

    def needs(node: Operation) -> Sequence[Operation]:
        if not isinstance(node, Placeholder):
            return awaited.get(node) or dependencies(node)
        other = stand_in(node)
        return () if other is None else (other,)

    def is_unfed(node: Operation) -> bool:
        return isinstance(node, Placeholder) and node not in fed and stand_in(node) is None

    checks = fetches[0].graph.collections.get(NUMERIC_CHECKS, ()) if fetches else ()
    awaited: dict[Operation, tuple[Operation, ...]] = {}
    if checks and set(checks).issuperset(fetches):  # It would otherwise check nothing.
        awaited[fetches[0]] = harmless_results(fetches[0], needs, is_unfed)
    indices: dict[Operation, int] = {}
    instructions: list[Instruction] = []
    for node in post_order(fetches, needs):
        if unmet := [needed for needed in needs(node) if needed not in indices]:
            raise errors.ValueError(f"{unmet[0].name!r} depends on itself through a fed tensor")
        indices[node] = len(instructions)
        definition = node_def(node)
        if node in awaited:
            definition = definition._replace(controls=awaited[node])
        instructions.append(_instruction(definition, indices, stand_in(node), bool(checks)))
    return Plan(instructions, [indices[node] for node in fetches]), list(indices)


def _instruction(
    node: NodeDef, indices: Mapping[Operation, int], fed: Operation | None, checked: bool
) -> Instruction:
    op, spec, extras = node.op, node.spec, (node.device, node.breakpoint, checked)
    if fed is not None:
        op, attrs = OPS["ensure_shape"], (("shape", spec.dims),)
        return Instruction(op, attrs, (indices[fed],), (), spec.dtype, None, *extras)
    if op.kind in SOURCE_KINDS:
        return Instruction(op, (), (), (), spec.dtype, spec.dims, *extras)
    # A random op's seed reaches the program through its key.
    ignored = "seed" if op.kind is Kind.RANDOM else None
    return Instruction(
        op,
        tuple([item for item in node.attrs.items() if item[0] != ignored]),
        tuple([indices[item] for item in node.inputs]),
        tuple([indices[item] for item in node.controls]),
        spec.dtype,
        None,
        *extras,
    )
