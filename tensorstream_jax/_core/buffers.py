"""The array behind a `TensorArray`: one row for each element, and maybe more as room to grow."""

from collections.abc import Sequence
from typing import Any

from tensorstream_jax._core.registry import Value

# The shape of the rows until the first write. No real element has it, and it takes no memory.
BLANK = (0, 0, 0, 0, 0)


def is_blank(shape: Sequence[Any]) -> bool:
    return tuple(shape[1:]) == BLANK


def enlarged(xp: Any, rows: Value, shape: Sequence[int]) -> Value:
    """`rows` with zeros after them along each axis, up to `shape`. Blank ones take any shape."""
    if rows.shape == tuple(shape):
        return rows
    zero = "" if rows.dtype == object else 0
    if is_blank(rows.shape):
        return xp.full(shape, zero, rows.dtype)
    return xp.pad(
        rows, [(0, new - old) for old, new in zip(rows.shape, shape)], constant_values=zero
    )
