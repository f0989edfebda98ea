"""Pruning a graph to what some fetches need."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.registry import OPS, SOURCE_KINDS, Kind
from tensorstream_jax._graph.nodes import (
    NUMERIC_CHECKS,
    NodeDef,
    Operation,
    Placeholder,
    blame,
    dependencies,
    gradient_paths,
    post_order,
)
from tensorstream_jax._graph.tensor import dependants, node_def
from tensorstream_jax._ops.state.sources import FED_IN_PLACE
from tensorstream_jax._runtime.planning.checking import harmless_results


def make_plan(
    fetches: Sequence[Operation],
    fed_tensors: Mapping[Operation, Operation],
    fed: Collection[Operation] = (),
) -> tuple[Plan, list[Operation]]:
    """The plan for `fetches`, and the node behind each instruction.

    Each of the `fed` becomes a placeholder, unless `fed_tensors` maps it to a node that stands in
    for it. So does a placeholder's default, if it is not fed.
    """
    fed, crossed = {*fed, *fed_tensors}, set[Operation]()

    def stand_in(node: Operation) -> Operation | None:
        has_default = isinstance(node, Placeholder) and node.inputs and node not in fed
        return node.inputs[0] if has_default else fed_tensors.get(node)

    def needs(node: Operation) -> Sequence[Operation]:
        if node not in fed and not isinstance(node, Placeholder):
            return awaited.get(node) or dependencies(node)
        own = dependencies(node) if node in crossed else ()
        return own if (other := stand_in(node)) is None else (other, *own)

    def is_unfed(node: Operation) -> bool:
        return isinstance(node, Placeholder) and node not in fed and stand_in(node) is None

    checks = fetches[0].graph.collections.get(NUMERIC_CHECKS, ()) if fetches else ()
    awaited: dict[Operation, tuple[Operation, ...]] = {}
    if checks and set(checks).issuperset(fetches):  # It would otherwise check nothing.
        awaited[fetches[0]] = harmless_results(fetches[0], needs, is_unfed)
    if computed := {node for node in fed if node_def(node).op.kind not in SOURCE_KINDS}:
        crossed = computed & _differentiated(post_order(fetches, needs))
    indices: dict[Operation, int] = {}
    steps: list[tuple[Instruction, Operation]] = []

    def add(node: Operation, instruction: Instruction) -> int:
        steps.append((instruction, node))
        return len(steps) - 1

    for node in post_order(fetches, needs):
        if unmet := [needed for needed in needs(node) if needed not in indices]:
            raise errors.ValueError(f"{unmet[0].name!r} depends on itself through a fed tensor")
        definition = node_def(node)
        if node in awaited:
            definition = definition._replace(controls=awaited[node])
        if not fed.isdisjoint(definition.inputs[: definition.op.written(len(definition.inputs))]):
            raise blame(node, errors.ValueError("a run cannot write a variable that it is fed"))
        other = stand_in(node)
        given = _as_fed(definition, other) if node in fed or other is not None else definition
        index = add(node, _instruction(given, indices, bool(checks)))
        if node in crossed:
            own = add(node, _instruction(definition, indices, False))
            index = add(node, Instruction(FED_IN_PLACE, (), (index, own), (), node.dtype, None))
        indices[node] = index
    plan = Plan([instruction for instruction, _ in steps], [indices[node] for node in fetches])
    return plan, [node for _, node in steps]


def _differentiated(nodes: Iterable[Operation]) -> set[Operation]:
    """The nodes through which the derivatives among `nodes` pass on their way to a source."""
    wanted: defaultdict[Operation, list[int]] = defaultdict(list)
    for node in nodes:
        if node.operation == "output" and node_def(node.inputs[0]).op.kind is Kind.GRADIENT:
            wanted[node.inputs[0]].append(node.options["index"])
    found: set[Operation] = set()
    for derivative, indices in wanted.items():
        inputs, count = derivative.inputs, derivative.options["targets"]
        sources = [inputs[count + index] for index in indices]
        found.update(dependants(sources, gradient_paths(inputs[:count])))
    return {node for node in found if node.dtype is not None and node.dtype.is_floating}


def _as_fed(node: NodeDef, stand_in: Operation | None) -> NodeDef:
    if stand_in is None:
        return node._replace(op=OPS["placeholder"])
    attrs = {"shape": node.spec.dims}
    return node._replace(op=OPS["ensure_shape"], inputs=(stand_in,), attrs=attrs, controls=())


def _instruction(node: NodeDef, indices: Mapping[Operation, int], checked: bool) -> Instruction:
    op, spec, extras = node.op, node.spec, (node.device, node.breakpoint, checked)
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
