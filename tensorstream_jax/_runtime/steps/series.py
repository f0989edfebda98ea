"""The feeds that change from step to step, and the parts of them that go to the devices."""

import contextlib
import operator
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import RecentlyUsed, x64_restored
from tensorstream_jax._runtime.execution.bound_program import BoundProgram


class Series:
    """To ask for a part is to start its upload. The last two are kept: this one and the next.

    Attributes:
        arrays: Each with a leading step axis, by its position in the run's feed.
    """

    def __init__(self, bound: BoundProgram, arrays: Mapping[int, Value]) -> None:
        self._bound, self.arrays = bound, arrays
        self._parts: RecentlyUsed[Hashable, dict[int, Value]] = RecentlyUsed(2)

    def rows(self, step: int) -> dict[int, Value]:
        """The feeds of one step."""

        def row(position: int, array: Value) -> Value:
            if isinstance(array, np.ndarray):
                return self._bound.upload(position, array[step, ...])
            return take_rows(array, np.array(step))

        return self._part(step, row)

    @cached_property
    def blank_rows(self) -> dict[int, Value]:
        """For where only a row's shape matters. To slice a JAX array would cost a call."""

        def blank(array: Value) -> Value:
            return (
                array[0, ...] if array.dtype == object else np.zeros(array.shape[1:], array.dtype)
            )

        return {i: self._bound.upload(i, blank(array)) for i, array in self.arrays.items()}

    def send_rows_ahead(self, step: int) -> None:
        with contextlib.suppress(errors.TensorStreamError):  # It comes again in that step's turn.
            self.rows(step)

    def windows(self, step: int, length: int) -> dict[int, Value]:
        """Each array whole if it is on a device, else the `length` rows among which `step` is."""
        start = step - step % length

        def window(position: int, array: Value) -> Value:
            if isinstance(array, np.ndarray):
                array = _padded(array[start : start + length], length)
            placeholder = self._bound.feeds[position]
            assert placeholder is not None
            return self._bound.placement.upload(array, placeholder, step_axes=1)

        return self._part((start, length), window)

    def _part(self, key: Hashable, cut: Callable[[int, Value], Value]) -> dict[int, Value]:
        part = self._parts.get(key)
        if part is None:
            part = self._parts.put(key, {i: cut(i, array) for i, array in self.arrays.items()})
        return part


def take_rows(array: Value, indices: HostArray) -> Value:
    """`array[indices]`, cut where the array is, in a way that a transfer guard allows."""
    if isinstance(array, np.ndarray):
        return array[indices]
    where = array.sharding
    if isinstance(where, NamedSharding):
        where = NamedSharding(where.mesh, PartitionSpec())
    with x64_restored(), jax.enable_x64(True):
        return _take(array, jax.device_put(indices, where))


_take = jax.jit(operator.getitem)


def _padded(rows: Value, length: int) -> Value:
    window = np.zeros((length, *rows.shape[1:]), rows.dtype)
    window[: len(rows)] = rows
    return window
