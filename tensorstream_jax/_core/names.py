"""Unique names, numbered as the gem numbers them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

# Lower numbers are found again by trying, so that short-lived variables leave nothing behind.
_WORTH_REMEMBERING = 8


def join(*parts: str | None) -> str:
    return "/".join(str(part) for part in parts if part)


class NameCounter:
    """Gives `name`, then `name_1`, `name_2`, in constant time however many there are."""

    def __init__(self) -> None:
        self._next: dict[str, int] = {}

    def unique(self, name: str, taken: Container[str], *, first: int = 1, suffix: str = "") -> str:
        """`first` is the lowest number to try; `suffix` follows the number."""
        candidate, number = name + suffix, self._next.get(name, first)
        while candidate in taken:
            candidate = f"{name}_{number}{suffix}"
            number += 1
            if number > _WORTH_REMEMBERING:
                self._next[name] = number
        return candidate


class FreeNames:
    """Hands out names that neither `taken` holds nor it has given before."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken, self._counter = set(taken), NameCounter()

    def new(self, name: str) -> str:
        self.taken.add(name := self._counter.unique(name, self.taken))
        return name


def abridged(names: Sequence[str], shown: int) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more
