"""Which instructions work in bfloat16 under mixed precision.

Products do. Another op does only if its result comes from a product and goes to nothing but
products, which would round it anyway. So what a softmax, a sum, a write, a loop's state or a fetch
takes has been in float32 since the last product.
"""

from collections.abc import Sequence, Set

from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind


def find_narrowed(plan: Plan, rolls: Rolls) -> frozenset[int]:
    products = {i for i in _forward_pass(plan) if _is_product(plan[i])}
    narrowed = products | _only_for(plan, products, _made_from(plan, products))
    # A roll lowers its last pass for all, so that one may round only where all do.
    places = rolls.places
    unlike = {column[-1] for index, (_, column, _) in places.items() if index not in narrowed}
    return frozenset(i for i in narrowed if i not in places or places[i][1][-1] not in unlike)


def _forward_pass(plan: Plan) -> set[int]:
    """What is fetched or differentiated. An optimizer's arithmetic is neither, or comes after."""
    after = set(plan.of_kind(Kind.GRADIENT))
    found = {*plan.fetches, *after}
    loops = (plan[index].loop_layout() for index in plan.of_kind(Kind.LOOP))
    starts = {i: [*loop.initial, *loop.sequences] for loop in loops for i in loop.arguments}
    for index, instruction in enumerate(plan.instructions):
        if not after.isdisjoint(starts.get(index, instruction.inputs)):
            after.add(index)
    for index in reversed(range(len(plan.instructions))):
        if index in found and plan[index].op.kind is not Kind.STATEFUL:
            found.update(plan[index].inputs)
    return found - after


def _made_from(plan: Plan, products: Set[int]) -> set[int]:
    """What follows `products` by ops that can work in bfloat16."""
    reached = set(products)
    for index, instruction in enumerate(plan.instructions):
        if _can_narrow(instruction) and not reached.isdisjoint(instruction.inputs):
            reached.add(index)
    return reached - products


def _only_for(plan: Plan, products: Set[int], candidates: Set[int]) -> set[int]:
    """Those `candidates` that lead to `products`, and to nothing that needs all their digits."""
    found, rounded, exact = set[int](), set[int](), set(plan.fetches)
    for index in reversed(range(len(plan.instructions))):
        if index in candidates and index in rounded and index not in exact:
            found.add(index)
        if index in found or index in products:
            rounded.update(plan[index].inputs)
        else:
            exact.update(_digits_needed(plan[index]))
    return found


def _digits_needed(instruction: Instruction) -> Sequence[int]:
    """The inputs whose digits reach the result. None reach a shape, a comparison or a summary."""
    op, dtype = instruction.op, instruction.dtype
    if op.kind is Kind.GRADIENT:
        return instruction.gradient_parts()[0]
    only_looks = dtype is not None and not dtype.is_floating and not op.multiple
    return () if only_looks else instruction.inputs


def _is_product(instruction: Instruction) -> bool:
    # An `einsum` of one tensor only sums or arranges it.
    multiplies = instruction.op.is_product and len(instruction.inputs) > 1
    return multiplies and instruction.dtype == Types.float32


def _can_narrow(instruction: Instruction) -> bool:
    op = instruction.op
    hands_on = not op.multiple and (op.kind is Kind.BRANCH or (op.opaque and op.kind is Kind.PURE))
    return (op.narrows or hands_on) and instruction.dtype == Types.float32
