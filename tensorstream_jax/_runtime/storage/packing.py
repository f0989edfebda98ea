"""The rewrite that passes an optimizer's small slots to XLA as one array.

A call costs a microsecond or two for each array that it updates, which is most of a small model's
step. Only the training step uses the slots, so they stay packed between its runs. Whatever else
reads or writes one of their cells unpacks them, without having to know.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, repeat
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._graph.nodes import Operation

# Copying a larger slot into the pack would take longer than passing it.
LARGEST_SLOT = 2048
_FEWEST_SLOTS, _MOST_SLOTS = 3, 64  # The limit keeps compilation short.

Shape = tuple[int, ...]


def choose(
    variables: Sequence[Operation], values: Sequence[Value], written: Sequence[int]
) -> tuple[int, ...]:
    """The positions of the written variables to pack."""
    chosen = [
        position
        for position in written
        if variables[position]._internal
        and values[position].dtype == np.float32
        and values[position].size <= LARGEST_SLOT
    ]
    return tuple(chosen[:_MOST_SLOTS]) if len(chosen) >= _FEWEST_SLOTS else ()


def on_pack(
    step: Callable[..., Sequence[Value]],
    written: Sequence[int],
    packed: Sequence[int],
    shapes: Sequence[Shape],
) -> tuple[Callable[..., tuple[Value, ...]], tuple[int, ...]]:
    """`step` for arguments as `Pack.substitute` arranges them, and the positions that it writes."""
    kept = tuple(position for position in written if position not in packed[1:])

    def run(*given: Value) -> tuple[Value, ...]:
        arguments = list(given)
        for position, value in zip(packed, _split(given[packed[0]], shapes)):
            arguments[position] = value
        outputs = step(*arguments)
        stored = dict(zip(written, outputs))
        stored[packed[0]] = jnp.concatenate([stored[position].ravel() for position in packed])
        return (*(stored[position] for position in kept), *outputs[len(written) :])

    return run, kept


class Pack:
    """Cells whose values are either their own or, while they have none, all in `whole`."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells, self._store = list(cells), cells[0].store
        self._shapes: list[Shape] = []
        self.whole = Cell(self._store)

    @staticmethod
    def of(cells: Sequence[Cell]) -> Pack:
        """The pack of these cells. Runs that train the same variables share it."""
        pack: Pack | None = cells[0].pack
        return pack if pack is not None and pack._cells == cells else Pack(cells)

    def substitute(self, cells: Sequence[Cell], packed: Sequence[int]) -> list[Cell]:
        """`cells` with `whole` for the first packed one, and an empty cell for the others."""
        stand_ins = dict(zip(packed, [self.whole, *(Cell(self._store) for _ in packed[1:])]))
        return [stand_ins.get(position, cell) for position, cell in enumerate(cells)]

    def gather(self) -> None:
        """Move the values into `whole`. The caller holds the store's lock."""
        values = [cell.value for cell in self._cells]
        self._shapes = [value.shape for value in values]
        flat = np.concatenate([np.asarray(value).ravel() for value in values])
        whole = _beside(values[0], flat)
        for cell in self._cells:
            cell.pack = self
        # One loop in C, so that Ctrl-C cannot leave a value in both places.
        filling = map(setattr, [self.whole], repeat("value"), [whole])
        any(chain(filling, map(delattr, self._cells, repeat("value"))))

    def dissolve(self) -> None:
        """Give each cell its value back."""
        with self._store.lock:
            whole = self.whole.value
            if whole is None:
                return
            try:
                values = _beside(whole, _split(np.array(whole), self._shapes))
            except RuntimeError:  # It went down with a device's error.
                values, self._store.layout = [None] * len(self._cells), object()
            any(map(setattr, [*self._cells, self.whole], repeat("value"), [*values, None]))


def _split(flat: Value, shapes: Sequence[Shape]) -> list[Value]:
    ends = accumulate(map(math.prod, shapes))
    return [flat[end - math.prod(shape) : end].reshape(shape) for end, shape in zip(ends, shapes)]


def _beside(array: Value, values: Any) -> Any:
    with jax.ensure_compile_time_eval():  # A user's `jax.jit` must not get a hold on them.
        return jax.device_put(jax.tree.map(np.array, values), array.sharding)
