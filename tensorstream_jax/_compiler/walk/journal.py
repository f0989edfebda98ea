"""The effects of a compiled loop, of which there is no knowing how many there will be."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import io_callback

from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Value


def for_callback(
    action: Callable[..., object], values: Sequence[Value]
) -> tuple[Callable[..., None], list[Value]]:
    """`action(*values)` as a callback, and the traced arrays to give it.

    A callback's thread is outside `enable_x64`, so 64-bit elements travel as pairs of words.
    """
    dtypes = [value.dtype if isinstance(value, jax.Array) else None for value in values]
    untraced = [value if dtype is None else None for value, dtype in zip(values, dtypes)]

    def packed(value: Value) -> Value:
        wide = value.dtype.itemsize == 8
        return jax.lax.bitcast_convert_type(value, np.uint32) if wide else value

    def unpacked(array: Value, dtype: Any) -> Value:
        array = np.array(array, order="C")
        return to_result(array.view(dtype)[..., 0] if dtype.itemsize == 8 else array)

    def act(*arrays: Value) -> None:
        supply = iter(arrays)
        action(*(v if d is None else unpacked(next(supply), d) for v, d in zip(untraced, dtypes)))

    return act, [packed(value) for value in values if isinstance(value, jax.Array)]


def call_back(action: Callable[..., object], values: Sequence[Value]) -> None:
    """Have a user's JAX program act at once, as no runtime of ours will do so after it."""
    act, traced = for_callback(action, values)
    jax.debug.callback(act, *traced, ordered=True)


class Journal(NamedTuple):
    """Collects effects while the program runs, to be played in turn with those outside the loop.

    Acting at once would repeat them in every stage, since each starts from the top.

    Attributes:
        recorders: The instructions that were traced to record here.
        muted: Whether a check has failed, after which nothing more may happen.
    """

    entries: list[Callable[[], None]]
    recorders: list[int]
    muted: Value = np.False_

    def open(self) -> None:
        io_callback(self.entries.clear, None, ordered=True)

    def record(
        self,
        instruction: int,
        action: Callable[..., object],
        values: Sequence[Value],
        failed: Value,
    ) -> None:
        self.recorders.append(instruction)
        entries, (act, traced) = self.entries, for_callback(action, values)

        def keep(muted: Value, *arrays: Value) -> None:
            if not muted:
                entries.append(functools.partial(act, *map(np.array, arrays)))

        io_callback(keep, None, self.muted | failed, *traced, ordered=True)

    def play(self, _: Value) -> None:
        jax.effects_barrier()
        for entry in self.entries:
            entry()
        self.entries.clear()
