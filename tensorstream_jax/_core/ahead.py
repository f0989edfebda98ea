"""Doing work before its turn, such as making the next batch while the devices are busy."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn, TypeVar

T = TypeVar("T")


class Ahead(Iterator[T]):
    """An iterator that can be told to get its next item early. An error still waits its turn."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = iter(items)
        self._ready: Callable[[], T] | None = None

    def get_ready(self) -> None:
        if self._ready is None:
            try:
                item = next(self._items)
                self._ready = lambda: item
            except StopIteration:  # It comes again. Kept, it would hold its callers' arrays.
                pass
            except Exception as error:
                self._ready = functools.partial(_raise, error)

    def __next__(self) -> T:
        ready, self._ready = self._ready, None
        return next(self._items) if ready is None else ready()


def _raise(error: Exception) -> NoReturn:
    raise error
