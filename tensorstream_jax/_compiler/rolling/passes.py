"""The values of all passes at once, without an op for each pass where that can be helped."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.walk.values import is_known, is_text
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Value


class Each(NamedTuple):
    """A value that differs from pass to pass. Its traced arrays have a leading axis for that."""

    stacked: Value


class Unfit(Exception):
    """The values show that the passes are not alike after all."""


def require_arrays(values: Value) -> None:
    if any(map(is_text, jax.tree.leaves(values))):
        raise Unfit


def together(pieces: Sequence[Value], count: int) -> Value:
    """One value for `count` passes. Each piece is one pass's value, or an `Each` of several."""
    require_arrays(pieces)
    if not all(isinstance(piece, Each | jax.Array | np.ndarray) for piece in pieces):
        raise Unfit
    rows = [piece.stacked if isinstance(piece, Each) else piece[None] for piece in pieces]
    if len({(row.shape[1:], row.dtype) for row in rows}) > 1:
        raise Unfit
    if not all(map(is_known, rows)):
        return Each(jnp.concatenate(rows))
    stacked = np.concatenate(rows)
    return pieces[0] if stacked.tobytes() == rows[0].tobytes() * count else Each(jnp.array(stacked))


def as_rows(source: jax.Array, picked: Sequence[HostArray]) -> Each | None:
    """What each pass picks of `source`, if those are neighbouring or evenly spaced slices.

    `picked` are the elements' positions in the flattened source.
    """
    if len({part.shape for part in picked}) > 1 or not picked[0].size:
        return None
    first, second = (np.unravel_index(part.flat[0], source.shape) for part in picked[:2])
    axes = np.flatnonzero(np.subtract(second, first))
    if len(axes) != 1:
        return None
    axis, count = int(axes[0]), len(picked)
    step = int(second[axis] - first[axis])
    start = int(first[axis]) + min(step, 0) * (count - 1)
    width = picked[0].size * source.shape[axis] // source.size
    before, after = source.shape[:axis], source.shape[axis + 1 :]
    if width * math.prod(before + after) != picked[0].size or width not in (1, abs(step)):
        return None
    stride = abs(step) // width
    stop = start + (count * width - 1) * stride + 1
    if start < 0 or stop > source.shape[axis]:
        return None

    def cut(whole: Value) -> Value:
        part = whole[(slice(None),) * axis + (slice(start, stop, stride),)]
        rows = part.reshape(*before, count, width, *after)
        rows = rows.transpose(axis, *range(axis), *range(axis + 1, rows.ndim))
        return rows.reshape(count, *picked[0].shape)[:: np.sign(step)]

    return Each(cut(source)) if all(map(np.array_equal, cut(positions(source)), picked)) else None


def positions(array: Value) -> HostArray:
    return np.arange(array.size, dtype=np.min_scalar_type(array.size)).reshape(array.shape)
