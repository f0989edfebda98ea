"""Where variables keep their values."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

from tensorstream_jax._core.literals import to_host, to_result
from tensorstream_jax._core.support import untraced


class Cell:
    """One variable's value: a JAX array, a NumPy array not yet placed on a device, or None.

    Attributes:
        supplier: Whatever has taken `value` away. Its `supply(cell)` puts that back on demand.
    """

    __slots__ = ("__weakref__", "store", "supplier", "value")

    def __init__(self, store: Store) -> None:
        self.store = store
        self.value: Any = None
        self.supplier: Any = None

    def __getattr__(self, name: str) -> Any:
        if name != "value":
            raise AttributeError(name)
        self.supplier.supply(self)
        return self.value

    def __getstate__(self) -> tuple[Store, Any]:
        with self.store.lock:
            return self.store, None if self.value is None else to_host(self.value).copy()

    def __setstate__(self, state: tuple[Store, Any]) -> None:
        (self.store, self.value), self.supplier = state, None

    def read(self) -> Any:
        """A NumPy copy of the value, or None before initialisation."""
        with self.store.lock:  # A run in another thread may donate the array.
            return None if self.value is None else to_result(self.value)


class Store:
    """What the cells of one graph share.

    Attributes:
        lock: Held while cells are read or replaced.
        layout: A token that is replaced whenever a cell may have changed shape, device or
            readiness. While it stands, a repeated run need not look at its variables again.
        open_check: Reads the check of a run that is under way, before another changes its inputs.
    """

    __slots__ = ("layout", "lock", "open_check")

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.layout = object()
        self.open_check: Callable[[], None] | None = None

    def close_check(self) -> None:
        """Under the lock."""
        read, self.open_check = self.open_check, None
        if read is not None:
            read()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, ()

    def write(self, cells: Iterable[Cell], values: Iterable[Any]) -> None:
        """Replace all the values or, if interrupted, none. The arrays are not copied."""
        cells, values = list(cells), list(map(untraced, values))
        with self.lock:
            all(hasattr(cell, "value") for cell in cells)  # No supplier may keep an old value.
            self.layout = object()
            # A loop that runs in C: Python delivers Ctrl-C only between bytecodes.
            any(map(setattr, cells, repeat("value"), values))
