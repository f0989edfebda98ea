"""Elements of a dataset by reference, so that only a batch copies their data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax._core.dims import show
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._v1.core.errors import InvalidArgumentError

Element = Sequence[HostArray]  # One array for each component.


class _Table:
    """An array that compares by identity."""

    __slots__ = ("array",)

    def __init__(self, array: HostArray) -> None:
        self.array = array


class Elements:
    """Component `j` of element `i` is row `rows[i, j]` of `tables[i, j]`."""

    __slots__ = ("_rows", "_tables")

    def __init__(self, tables: HostArray, rows: HostArray) -> None:
        self._tables, self._rows = tables, rows

    @staticmethod
    def rows_of(arrays: Sequence[HostArray]) -> Elements:
        """The slices along the first axis, which take no memory of their own."""
        lengths = {array.shape[:1] for array in arrays}
        if len(lengths) > 1 or () in lengths:
            listed = " and ".join(show(array.shape) for array in arrays)
            raise InvalidArgumentError(f"cannot slice components of shapes {listed} in step")
        shape = len(arrays[0]), len(arrays)
        tables = np.broadcast_to(np.array(list(map(_Table, arrays))), shape)
        return Elements(tables, np.broadcast_to(np.arange(shape[0])[:, None], shape))

    @staticmethod
    def of(elements: Sequence[Element]) -> Elements:
        """Elements that may differ in shape."""
        if not elements:
            return NONE
        tables = np.array([[_Table(array[None]) for array in element] for element in elements])
        return Elements(tables, np.zeros(tables.shape, np.intp))

    @staticmethod
    def joined(parts: Sequence[Elements], axis: int = 0) -> Elements:
        """One after the other or, along axis 1, side by side."""
        parts = list(filter(len, parts))
        if len(parts) < 2:
            return parts[0] if parts else NONE
        tables = np.concatenate([part._tables for part in parts], axis)
        return Elements(tables, np.concatenate([part._rows for part in parts], axis))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, selection: Any) -> Elements:
        """A slice shares memory with these, and an array of indices or booleans does not."""
        return Elements(self._tables[selection], self._rows[selection])

    def __setitem__(self, selection: Any, other: Elements) -> None:
        self._tables[selection], self._rows[selection] = other._tables, other._rows

    def element(self, index: int) -> Element:
        places = zip(self._tables[index].tolist(), self._rows[index].tolist())
        return [table.array[row, ...] for table, row in places]

    def components(self) -> list[Sequence[HostArray]]:
        """For each component, its arrays."""
        return list(map(_listed, self._tables.T, self._rows.T))

    def stacked(self) -> Element:
        return list(map(_stacked, self._tables.T, self._rows.T))


NONE = Elements(np.empty((0, 0), object), np.empty((0, 0), np.intp))


def _listed(tables: HostArray, rows: HostArray) -> Sequence[HostArray]:
    return [table.array[row, ...] for table, row in zip(tables.tolist(), rows.tolist())]


def _stacked(tables: HostArray, rows: HostArray) -> HostArray:
    if tables.tolist().count(tables[0]) == len(tables):
        gathered: HostArray = tables[0].array.take(rows, 0)
        return gathered
    parts = [table.array[row : row + 1] for table, row in zip(tables.tolist(), rows.tolist())]
    try:
        return np.concatenate(parts)
    except ValueError:
        first, second, *_ = dict.fromkeys(show(part.shape[1:]) for part in parts)
        raise InvalidArgumentError(
            f"cannot batch elements of shapes {first} and {second}; use padded_batch"
        ) from None
