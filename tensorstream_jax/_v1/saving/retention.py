"""Which of a Saver's checkpoints stay."""

import os
import time

_HOUR = 3600


class Retention:
    """The latest few, and one from each period.

    Attributes:
        recent: The prefixes with the times of their saving, oldest first.
    """

    def __init__(self, count: int, hours: float) -> None:
        self.count, self.hours = count, hours
        self.recent: list[tuple[str, float]] = []
        self._period_ends = time.time() + hours * _HOUR

    def listed_with(self, prefix: str) -> list[str]:
        """What the file `checkpoint` is to list once `prefix` is saved."""
        return [name for name, _ in self._with(prefix)[1]] or [prefix]

    def add(self, prefix: str) -> list[str]:
        """Note a save. Returns the prefixes to delete."""
        dropped, self.recent = self._with(prefix)
        if any(saved > self._period_ends for _, saved in dropped):
            self._period_ends += self.hours * _HOUR
            return []
        return [name for name, _ in dropped]

    def _with(self, prefix: str) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
        """What drops out, which is at most one for each save, and what stays."""
        if not self.count:
            return [], self.recent
        # Or another spelling of the same path would have the new files deleted.
        others = [item for item in self.recent if _place(item[0]) != _place(prefix)]
        drops = len(others) >= self.count
        return others[:drops], [*others[drops:], (prefix, time.time())]


def _place(prefix: str) -> str:
    return os.path.realpath(f"{prefix}.index")
