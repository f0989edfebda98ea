"""How a walk comes by the value of an instruction in a roll, or of a join of such."""

import itertools
from collections.abc import Generator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.analysis.alignment import (
    Column,
    Roll,
    inputs_of,
    is_observable,
    picks_fixed_parts,
    selects_from_one,
)
from tensorstream_jax._compiler.control.regions import pending
from tensorstream_jax._compiler.lowering import result_dims
from tensorstream_jax._compiler.rolling.passes import Each, Unfit, as_rows, positions, together
from tensorstream_jax._compiler.rolling.scanning import RolledLoop
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import is_known
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense
from tensorstream_jax._core.support import REFUSALS, logger

Steps = Generator[int, None, Any]


def visit(walk: Walk, index: int) -> Generator[int, None, bool]:
    """Give the instruction its value by way of a roll, or say that the plain walk must."""
    rolls = walk.given.rolls
    if index in rolls.joins:
        return (yield from _join(walk, index))
    if index not in rolls.places or not (yield from _reach(walk, index)):
        return False
    _, column, _ = rolls.places[index]
    value = walk.stacks[column]
    wanted = [at for at, item in enumerate(column) if item in rolls.wanted]
    for at, row in zip(wanted, _rows(value, wanted)):
        walk.values.setdefault(column[at], row)
    return True


def _rows(value: Value, passes: Sequence[int]) -> list[Value]:
    if not isinstance(value, Each):
        return [value] * len(passes)
    leaves, structure = jax.tree.flatten(value.stacked)
    # The derivative of each single slice is as large as the whole.
    parts = [
        jnp.unstack(leaf) if isinstance(leaf, jax.Array) and len(passes) > 2 else leaf
        for leaf in leaves
    ]
    return [
        jax.tree.unflatten(structure, [part if is_known(part) else part[at] for part in parts])
        for at in passes
    ]


def _reach(walk: Walk, index: int) -> Generator[int, None, bool]:
    """Lower the roll that an instruction is in, unless that has been tried. Was it a success?"""
    places = walk.given.rolls.places
    roll, column, _ = places[index]
    # JAX drops the ops' own rules from a `scan` that it differentiates a second time.
    nested = walk.replay is not None and walk.replay.depth > 1
    if roll in walk.plain or nested or any(_is_tapped(walk, own) for own in roll.body):
        walk.plain |= {roll}
        return False
    if column in walk.stacks:
        return True
    walk.plain |= {roll}  # Also while its inputs are computed, which another roll may entangle.
    if walk.in_region:
        return False
    if roll.barrier >= 0:  # Up to there, things happen in the plain walk's order.
        needed = pending(walk, [index], stop=lambda item: item <= roll.barrier)
        for item in [item for item in needed if item <= roll.barrier]:
            if item not in places or places[item][1] not in walk.stacks:
                yield item
    if walk.plan.of_kind(Kind.BRANCH) and _could_overtake(walk, roll, index):
        return False
    try:
        yield from _lower(walk, roll)
    except Unfit:
        logger.debug("A loop of %d passes stays unrolled.", roll.passes)
        return False
    walk.plain -= {roll}
    return True


def _is_tapped(walk: Walk, indices: Sequence[int]) -> bool:
    """Whether a derivative needs one of these as a value of its own."""
    replay = walk.replay
    return replay is not None and not (replay.zeros.keys() | replay.stops).isdisjoint(indices)


def _could_overtake(walk: Walk, roll: Roll, index: int) -> bool:
    """Past a branch that is not taken, the walk's order is no longer that of the plan."""
    early = set(pending(walk, list(roll.outside()))).difference(pending(walk, [index]))
    instructions = (walk.plan[item] for item in early)
    return any(item.op.kind is Kind.VARIABLE or is_observable(item) for item in instructions)


def _lower(walk: Walk, roll: Roll) -> Steps:
    taken = {source for column in roll.body for source in inputs_of(walk.plan, column)}
    yield from (column[0] for column in roll.carried)
    given = {}
    for column in roll.given:
        if column in taken:
            given[column] = yield from _all_passes(walk, column)
        else:
            yield from column
            given[column] = None  # Only waited for.
    initial = {column: dense(walk.values[column[0]]) for column in roll.carried}
    inputs = jax.tree.leaves([*given.values(), *initial.values()])
    folds = all(walk.plan[column[-1]].op.folds for column in roll.body)
    if folds and all(map(is_known, inputs)):
        raise Unfit  # The values stay known, and so can decide shapes.
    wanted = walk.given.rolls.wanted
    loop = RolledLoop(walk, roll, given, initial, wanted)
    walk.events += loop.events
    walk.seen.update(loop.variables_seen())
    computed = loop.values.keys() & roll.body
    walk.stacks.update((own, loop.values[own]) for own in computed if not wanted.isdisjoint(own))


def _all_passes(walk: Walk, column: Column) -> Steps:
    """The values of any instructions, as one."""
    if len(set(column)) == 1:
        yield column[0]
        return dense(walk.values[column[0]])
    if selects_from_one(walk.plan, column) and (value := (yield from _selected(walk, column))):
        return value[0]
    places, pieces = walk.given.rolls.places, []
    owners = itertools.groupby(
        column, lambda index: places[index][1][-1] if index in places else -1
    )
    for owner, group in owners:
        members, whole = list(group), None
        if owner >= 0 and (yield from _reach(walk, members[0])):
            whole = walk.stacks[places[owner][1]]
        if isinstance(whole, Each) and isinstance(whole.stacked, jax.Array):
            pieces.append(Each(_taken(whole.stacked, [places[index][2] for index in members])))
        else:
            yield from members
            pieces += [dense(walk.values[index]) for index in members]
    return together(pieces, len(column))


def _taken(stacked: jax.Array, passes: list[int]) -> jax.Array:
    for order in (1, -1):
        if passes[::order] == list(range(min(passes), max(passes) + 1)):
            return stacked[min(passes) : max(passes) + 1][::order]
    return stacked[jnp.array(passes)]


def _selected(walk: Walk, column: Column) -> Generator[int, None, list[Value]]:
    """The value of `selects_from_one` as one slice; an empty list if it is none.

    Running the ops on the host, on the positions of the elements, shows what they pick.
    """
    plan, steps = walk.plan, []
    source = plan[column[0]].inputs[0]
    if plan[source].op.multiple:
        if not picks_fixed_parts(plan, (source,)):
            return []
        steps, source = [source], plan[source].inputs[0]
    settings = [item for index in (*steps, *column) for item in plan[index].inputs[1:]]
    yield from (source, *settings)
    whole = dense(walk.values[source])
    fixed = all(is_known(walk.values[item]) for item in settings)
    if not (fixed and isinstance(whole, jax.Array)) or _is_tapped(walk, (*steps, *column)):
        return []

    def pick(index: int, of: Value) -> Value:
        inputs = [of, *(walk.values[item] for item in plan[index].inputs[1:])]
        result_dims(plan, index, inputs)  # Raises what the plain walk would.
        return plan[index].op.lower_on_host(None, inputs, dict(plan[index].attrs))

    try:
        probe = pick(steps[0], positions(whole)) if steps else positions(whole)
        picked = [pick(index, probe) for index in column]
    except REFUSALS:
        return []
    if all(part.shape == picked[0].shape and (part == picked[0]).all() for part in picked):
        yield column[0]
        return [walk.values[column[0]]]
    rows = as_rows(whole, picked)
    return [] if rows is None else [rows]


def _join(walk: Walk, index: int) -> Generator[int, None, bool]:
    instruction = walk.plan[index]
    op, inputs, dtype = instruction.op, instruction.inputs, instruction.dtype
    settings = [item for position, item in enumerate(inputs) if position in op.static]
    parts = inputs[len(settings) :]
    # In a derivative, floats may stand in for integers.
    plain = walk.replay is not None and not (dtype and dtype.is_floating)
    if plain or instruction.breakpoint or op.joins is None or _is_tapped(walk, [index]):
        return False
    yield from (*instruction.controls, *settings)
    values = [walk.values[item] for item in settings]
    if not all(map(is_known, values)):
        return False
    try:
        joined = yield from _all_passes(walk, parts)
        if not isinstance(joined, Each):
            return False
        walk.values[index] = op.joins(joined.stacked, *values, **dict(instruction.attrs))
    except (Unfit, *REFUSALS):
        return False
    return True
