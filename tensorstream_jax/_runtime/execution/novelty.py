"""What is new about a run that had to be compiled, in the user's terms."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._runtime.compilation.log import Cause
from tensorstream_jax._runtime.compilation.programs import Program


@dataclass
class RunFacts:
    """What decides a run's code.

    Attributes:
        shapes: Those of its placeholders and variables, by instruction.
        answers: What the host has told the stages, by the instruction that asked.
        sizes: Those of the answers that are not choices.
        has_settled: Whether its shapes have only now come often enough to be compiled properly.
    """

    program: Program
    nodes: Sequence[Operation]
    shapes: Mapping[int, Dims]
    answers: list[tuple[int, Hashable]] = field(default_factory=list)
    sizes: list[Hashable] = field(default_factory=list)
    has_settled: bool = False

    def all_shapes(self) -> Hashable:
        """What `Churn` tells runs apart by, as far as this one has come."""
        return *self.shapes.values(), *self.sizes


def cause_of(now: RunFacts, before: RunFacts | None, has_new_ops: bool) -> Cause:
    """`before` is the last run of the same computation that did not take a fast path."""
    plan, nodes = now.program.spec.plan, now.nodes
    fetches = tuple(_name(nodes[index]) for index in plan.fetches)
    if before is None or before.program is not now.program:
        line = nodes[max(plan.fetches)].source
        advice = f"{line} keeps making new ops; make them once, and feed what changes"
        news = "first run of these fetches" if before is None else "constants changed in fetches"
        return Cause(fetches, f"{news}, made at {line}", advice if has_new_ops else None)
    if now.has_settled:
        return Cause(fetches, "these shapes came back often enough to be compiled fully")
    for index, shape in now.shapes.items():
        if shape != before.shapes[index]:
            kind = "variable" if plan[index].op.kind is Kind.VARIABLE else "placeholder"
            what = f"{kind} {_name(nodes[index])!r}"
            change = f"{what} went from shape {show(before.shapes[index])} to {show(shape)}"
            advice = f"{what}, made at {nodes[index].source}, keeps changing shape; pad it to a few"
            return Cause(fetches, change, advice)
    for index, answer in now.answers:
        if (index, answer) not in before.answers:
            what = f"{nodes[index].operation} {nodes[index].name!r}, made at {nodes[index].source},"
            advice = f"{what} takes sizes or choices from values that keep changing"
            return Cause(fetches, f"{what} took another size or choice from its values", advice)
    return Cause(fetches, "the same fetches and shapes, run in another way")


def _name(node: Operation) -> str:
    variable = variable_of(node)
    return node.name if variable is None else variable.name
