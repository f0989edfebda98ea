"""The rewrite that keeps the gradient of an embedding table as a few rows."""

from collections.abc import Mapping, Sequence

import jax.numpy as jnp

from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import Rows

# Sorting the indices costs more than a pass over the table unless it is this much longer.
_TABLE_ROWS_PER_INDEX = 8


def row_lookups(
    walk: Walk, targets: Sequence[int], sources: Sequence[int], between: frozenset[int]
) -> dict[int, list[int]]:
    """For each source that reaches the targets only through row look-ups, those look-ups."""
    if walk.replay is not None or not walk.given.options.sparse_gradients:
        return {}
    plan = walk.plan
    users: dict[int, list[int]] = {
        source: []
        for source in sources
        if plan[source].op.kind is Kind.VARIABLE
        and source not in targets
        and jnp.issubdtype(walk.values[source].dtype, jnp.floating)
    }
    for index in sorted(between):
        for source in users.keys() & plan[index].inputs:
            users[source].append(index)

    def looks_up_rows(index: int) -> bool:
        instruction = plan[index]
        gathers = instruction.op.gathers_rows and instruction.op.gathers_rows(
            **dict(instruction.attrs)
        )
        # One inside a branch or loop has no value out here.
        return bool(gathers) and index in walk.values and instruction.inputs[1] in walk.values

    def pays(source: int) -> bool:
        count = sum(walk.values[plan[index].inputs[1]].size for index in users[source])
        rows = walk.values[source].shape[0]
        return isinstance(count, int) and 0 < count * _TABLE_ROWS_PER_INDEX <= rows

    return {
        source: lookups
        for source, lookups in users.items()
        if lookups and all(map(looks_up_rows, lookups)) and pays(source)
    }


def rows_gradient(
    walk: Walk, table: int, lookups: Sequence[int], grads: Mapping[int, Value]
) -> Rows:
    shape = walk.values[table].shape
    indices = [walk.values[walk.plan[index].inputs[1]].ravel() for index in lookups]
    values = [grads[index].reshape(ids.size, *shape[1:]) for index, ids in zip(lookups, indices)]
    return Rows(jnp.concatenate(indices, dtype=jnp.int32), jnp.concatenate(values), shape)
