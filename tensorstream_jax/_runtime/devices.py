"""Which devices there are, and where a session's arrays go."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax

from tensorstream_jax._compiler.options import Options
from tensorstream_jax._graph.registry import Value


class Device(NamedTuple):
    """A device that a session can use: its `name`, and its `type`, `"cpu"` or `"gpu"`."""

    name: str
    type: str


@dataclass(frozen=True)
class Placement:
    """The devices of a session, and how it compiles for them."""

    devices: tuple[Any, ...]
    precision: str

    @cached_property
    def options(self) -> Options:
        return Options(self.precision, tuned_for_cpu=self.devices[0].platform == "cpu")

    @cached_property
    def sharding(self) -> Any:
        return jax.sharding.SingleDeviceSharding(self.devices[0])

    def place(self, value: Value) -> Value:
        """`value` on this placement; the very same array if it is there already."""
        if isinstance(value, jax.Array) and value.committed and value.sharding == self.sharding:
            return value
        return jax.device_put(value, self.sharding)
