"""The rewrite that passes an optimizer's small slots to XLA as one array.

A call costs a microsecond or two for each array that it updates, which is most of a small model's
step. Only the training step uses the slots, so they stay packed between its runs. Whatever else
reads or writes one of their cells unpacks them, without having to know.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain, repeat

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._runtime.compilation.programs import CompiledStage
from tensorstream_jax._runtime.storage.donation import DonatingFunction

# Copying a larger slot into the pack would take longer than passing it.
LARGEST_SLOT = 2048
_FEWEST_SLOTS, _MOST_SLOTS = 3, 64  # The limit keeps compilation short.

Shape = tuple[int, ...]


def updater(
    compiled: CompiledStage,
    in_place: Callable[..., Sequence[Value]],
    variables: Mapping[Operation, Cell],
    arguments: Sequence[Value],
    pack: bool,
) -> tuple[DonatingFunction, list[Cell]]:
    """The function that runs `in_place`, a stage's, and the cells of its first arguments."""
    stage, cells = compiled.stage, list(variables.values())
    packed = _choose(list(variables), arguments, stage.written) if pack else ()

    def make() -> DonatingFunction:
        step, written = in_place, stage.written
        if packed:
            step, written = _on_pack(step, written, packed, [arguments[i].shape for i in packed])
        return DonatingFunction(step, written, compiled.placement.sharding, compiled.options)

    if packed:
        # The first slot's place is the pack's, and the others' stay empty.
        stand_ins = [Pack.of([cells[i] for i in packed]).whole]
        stand_ins += [Cell(cells[0].store) for _ in packed[1:]]
        for position, cell in zip(packed, stand_ins):
            cells[position] = cell
    return compiled.form(packed, make), cells


def _choose(
    variables: Sequence[Operation], values: Sequence[Value], written: Sequence[int]
) -> tuple[int, ...]:
    chosen = [
        position
        for position in written
        if variables[position].internal
        and values[position].dtype == np.float32
        and values[position].size <= LARGEST_SLOT
    ]
    return tuple(chosen[:_MOST_SLOTS]) if len(chosen) >= _FEWEST_SLOTS else ()


def _on_pack(
    step: Callable[..., Sequence[Value]],
    written: Sequence[int],
    packed: Sequence[int],
    shapes: Sequence[Shape],
) -> tuple[Callable[..., tuple[Value, ...]], tuple[int, ...]]:
    """`step` for arguments as `updater` arranges them, and the positions that it writes."""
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
        self._cells = list(cells)
        self._shapes: list[Shape] = []
        self.whole = Cell(cells[0].store)
        self.whole.supplier = self
        del self.whole.value

    @staticmethod
    def of(cells: Sequence[Cell]) -> Pack:
        """The pack of these cells. Runs that train the same variables share it."""
        pack = cells[0].supplier
        return pack if isinstance(pack, Pack) and pack._cells == cells else Pack(cells)

    def supply(self, cell: Cell) -> None:
        if cell is self.whole:
            self.gather()
        else:
            self._dissolve()

    def gather(self) -> None:
        values = [cell.value for cell in self._cells]
        self._shapes = [value.shape for value in values]
        flat = np.concatenate([to_host(value).ravel() for value in values])
        for cell in self._cells:
            cell.supplier = self
        _move(self._cells, [self.whole], [_beside(values[0], flat)])

    def _dissolve(self) -> None:
        whole = self.whole.value
        try:
            values = [_beside(whole, part) for part in _split(to_host(whole), self._shapes)]
        except errors.TensorStreamError:  # It was lost to a device's error, and each slot with it.
            values = [whole] * len(self._cells)
        _move([self.whole], self._cells, values)


def _move(emptied: Sequence[Cell], filled: Sequence[Cell], values: Sequence[Value]) -> None:
    """One loop in C, so that Ctrl-C cannot leave a value in both places."""
    name = repeat("value")
    any(chain(map(setattr, filled, name, values), map(delattr, emptied, name)))


def _split(flat: Value, shapes: Sequence[Shape]) -> list[Value]:
    ends = accumulate(map(math.prod, shapes))
    return [flat[end - math.prod(shape) : end].reshape(shape) for end, shape in zip(ends, shapes)]


def _beside(array: Value, value: Value) -> Value:
    # A user's `jax.jit` would trace `device_put`, and a Ctrl-C could leave
    # `ensure_compile_time_eval` switched on.
    return jax.make_array_from_callback(value.shape, array.sharding, lambda _: np.array(value))
