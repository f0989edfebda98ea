"""The effects of a compiled loop, of which there is no knowing how many there will be."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.experimental import io_callback

from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Value


def with_host_values(action: Callable[..., object], values: Sequence[Value]) -> Callable[..., None]:
    """`action(*values)` as a function of the traced ones among them, which a callback supplies."""
    untraced = [None if isinstance(value, jax.Array) else value for value in values]
    traced = [isinstance(value, jax.Array) for value in values]

    def act(*arrays: Value) -> None:
        supplied = (to_result(np.asarray(array)) for array in arrays)
        action(*(next(supplied) if is_traced else v for is_traced, v in zip(traced, untraced)))

    return act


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
        entries, act = self.entries, with_host_values(action, values)

        def keep(muted: Value, *arrays: Value) -> None:
            if not muted:
                entries.append(functools.partial(act, *map(np.array, arrays)))

        traced = [value for value in values if isinstance(value, jax.Array)]
        io_callback(keep, None, self.muted | failed, *traced, ordered=True)

    def play(self, _: Value) -> None:
        jax.effects_barrier()
        for entry in self.entries:
            entry()
        self.entries.clear()
