"""Under which conditions each instruction is certain to be needed."""

from collections import Counter
from typing import TypeAlias

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._core.registry import Kind

# A branch or loop instruction, and which of its branches.
Guard: TypeAlias = tuple[int, int]
ALWAYS: Guard = (-1, 0)


def find_guards(plan: Plan) -> list[frozenset[Guard]]:
    """For each instruction, the guards such that a run that enters any of them needs it."""
    always = frozenset([ALWAYS])
    guards: list[frozenset[Guard]] = [frozenset()] * len(plan.instructions)
    for index in plan.fetches:
        guards[index] = always
    for index in reversed(range(len(plan.instructions))):
        instruction = plan[index]
        own = always if ALWAYS in guards[index] else _simplified(guards[index], plan, guards)
        guards[index] = own
        for needed in (*instruction.controls, *instruction.strict_inputs()):
            guards[needed] = guards[needed] | own if guards[needed] else own
        if instruction.op.kind is Kind.BRANCH:
            for branch, needed in enumerate(instruction.inputs[1:]):
                guards[needed] |= {(index, branch)}
        elif instruction.op.kind is Kind.LOOP:
            loop = instruction.loop_layout()
            for branch, roots in enumerate([loop.condition, [*loop.updated, *loop.stacked]]):
                for needed in roots:
                    guards[needed] |= {(index, branch)}
    return guards


def _simplified(
    own: frozenset[Guard], plan: Plan, guards: list[frozenset[Guard]]
) -> frozenset[Guard]:
    """What all branches of an instruction need is needed whenever that instruction is."""
    while True:
        covered = {
            index
            for index, count in Counter(index for index, _ in own).items()
            if index >= 0
            and plan[index].op.kind is Kind.BRANCH
            and count == len(plan[index].inputs) - 1
        }
        if not covered:
            return frozenset([ALWAYS]) if ALWAYS in own else own
        rest = frozenset(guard for guard in own if guard[0] not in covered)
        own = rest.union(*(guards[index] for index in covered))
