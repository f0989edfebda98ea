"""Keeping the promised order of reads and effects around a `lax.switch`."""

from __future__ import annotations

from dataclasses import dataclass, field

from tensorstream_jax._compiler.walk.values import HostRequest, NeedsHost
from tensorstream_jax._core.registry import Value


@dataclass
class Order:
    """Watches the two liberties that a switch takes, and asks the host where they would show.

    Attributes:
        early: What was computed before a switch since the run needs it regardless, and
            what the walk has not yet come to. A write could overtake it.
        hidden: Reads and effects that a switch may have performed, each with what its variable
            then held. Performing them again could repeat an effect, or read another value.
        performed: The reads and effects of this walk.
        enforced: False where the host cannot be asked, as in a loop's body.
    """

    early: dict[int, HostRequest] = field(default_factory=dict)
    hidden: dict[int, tuple[HostRequest, Value]] = field(default_factory=dict)
    performed: list[int] = field(default_factory=list)
    enforced: bool = True

    def fork(self) -> Order:
        return Order(dict(self.early), dict(self.hidden), [], self.enforced)

    def note_read(self, index: int, stored: Value) -> None:
        if self.enforced and index in self.hidden and self.hidden[index][1] is not stored:
            raise NeedsHost(self.hidden[index][0])
        self.performed.append(index)

    def note_effect(self, index: int) -> None:
        if self.enforced and index in self.hidden:
            raise NeedsHost(self.hidden[index][0])
        if self.enforced and self.early:
            raise NeedsHost(next(iter(self.early.values())))
        self.performed.append(index)
