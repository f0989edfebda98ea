"""Cutting a data set into batches, on the device where it fits there."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Value
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._runtime.devices.lookup import memory_of
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.steps.fusion import WINDOW_BYTES
from tensorstream_jax._runtime.steps.series import take_rows
from tensorstream_jax._runtime.steps.step_feeds import as_rows

_SHARE_OF_FREE_MEMORY = 0.4  # The rest is for the model's own work.


class Window(NamedTuple):
    """Consecutive batches of one size, as `step_feeds`."""

    steps: int
    batch_size: int
    feeds: dict[Operation, Value]


def cuts_on_device(placement: Placement) -> bool:
    """The CPU reads NumPy's arrays in place, and hosts join their shares step by step."""
    return placement.devices[0].platform != "cpu" and not placement.spans_hosts


def room_for_data(placement: Placement) -> float:
    """How many bytes of data to keep on the device."""
    if not cuts_on_device(placement):
        return 0
    memory = memory_of(placement.devices[0])
    return float(
        _SHARE_OF_FREE_MEMORY * (memory.get("bytes_limit", 0) - memory.get("bytes_in_use", 0))
    )


class Batches:
    """A data set. Arrays that stay on the host, such as memory maps, are read a window at a time.

    Attributes:
        rows: How many rows each array has.
        per_epoch: How many batches they make.
    """

    def __init__(
        self, data: Mapping[Operation, Any], batch_size: int, placement: Placement
    ) -> None:
        self._placement = placement
        self._arrays = {
            p: value if isinstance(value, np.ndarray) and value.ndim else as_rows(p, value)
            for p, value in data.items()
        }
        lengths = {len(array) for array in self._arrays.values()}
        if len(lengths) != 1 or 0 in lengths:
            listed = ", ".join(f"{p.name!r} has {len(array)}" for p, array in self._arrays.items())
            raise errors.ValueError(
                f"data needs arrays with the same, positive number of rows: {listed}"
            )
        self.rows, self._batch_size = lengths.pop(), batch_size
        self.per_epoch = math.ceil(self.rows / batch_size)
        row_bytes = 0
        for placeholder, array in self._arrays.items():
            self._check_shapes(placeholder, array.shape[1:])
            row_bytes += (
                math.prod(array.shape[1:]) * value_dtype(placeholder).as_numpy_dtype.itemsize
            )
        self._per_window = max(WINDOW_BYTES // max(row_bytes * batch_size, 1), 1)
        if self.rows * row_bytes < room_for_data(placement):
            for placeholder, array in self._arrays.items():
                rows = as_rows(placeholder, array)
                self._arrays[placeholder] = rows if rows.dtype == object else placement.place(rows)

    def _check_shapes(self, placeholder: Operation, row: tuple[int, ...]) -> None:
        feeding.check_shape(placeholder, (min(self._batch_size, self.rows), *row))
        rest = self.rows % self._batch_size
        if rest and not placeholder.shape.compatible_with((rest, *row)):
            raise errors.ValueError(
                f"the last batch has {rest} rows, which {placeholder!r} cannot take; "
                "leave its leading size open"
            )

    def first(self) -> dict[Operation, Value]:
        return self._take(np.arange(min(self._batch_size, self.rows)))

    def windows(self, order: HostArray) -> Iterator[Window]:
        """Every row once, in `order`; a short last batch is a window of its own."""
        full, rest = divmod(self.rows, self._batch_size)
        batches = order[: self.rows - rest].reshape(full, self._batch_size)
        length = min(self._per_window, full)
        for start in range(0, full, length or 1):
            part = batches[start : start + length]
            # Padding the last window to the same length saves a compilation.
            padded = np.pad(part, [(0, length - len(part)), (0, 0)])
            yield Window(len(part), self._batch_size, self._sent(padded))
        if rest:
            yield Window(1, rest, self._sent(order[None, -rest:]))

    def _sent(self, indices: HostArray) -> dict[Operation, Value]:
        feeds, placement = self._take(indices), self._placement
        if not cuts_on_device(placement):
            return feeds
        return {p: placement.upload(as_rows(p, rows), p, step_axes=1) for p, rows in feeds.items()}

    def _take(self, indices: HostArray) -> dict[Operation, Value]:
        return {p: take_rows(array, indices) for p, array in self._arrays.items()}
