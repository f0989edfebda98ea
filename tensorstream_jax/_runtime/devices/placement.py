"""Where a run's arrays live and its ops execute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec, make_single_device_sharding

from tensorstream_jax import errors
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import untraced, x64_restored
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import dims_of, node_def
from tensorstream_jax._runtime.devices import hosts, process
from tensorstream_jax._runtime.devices.lookup import JaxDevice, resolve


@dataclass(frozen=True)
class Placement:
    """A run on one device, data-parallel on several, or spread over some by device strings.

    Attributes:
        devices: The default device, or those that share each batch.
        precision: That of the session.
        soft: Whether ops meant for an absent device use the default one.
        spread: The device for each device string, if a run's nodes name more than one.
    """

    devices: tuple[JaxDevice, ...]
    precision: str = "float32"
    soft: bool = False
    spread: tuple[tuple[str, JaxDevice], ...] = ()

    def for_nodes(self, nodes: Sequence[Operation]) -> Placement:
        """This placement, adapted to the device strings of a run's nodes."""
        named: dict[str, JaxDevice] = {}
        for node in nodes:
            if node.device not in named:
                try:
                    named[node.device] = resolve(node.device, soft=self.soft) or self.devices[0]
                except errors.TensorStreamError as error:
                    raise blame(node, error) from None
        if self.is_parallel or set(named.values()) == set(self.devices):
            return self
        busy = {named[node.device] for node in nodes if _occupies_device(node)}
        if len(busy) > 1:
            return replace(self, spread=tuple(named.items()))
        return replace(self, devices=tuple(busy) or self.devices)

    def devices_of(self, node: Operation) -> tuple[JaxDevice, ...]:
        return (dict(self.spread)[node.device],) if self.spread else self.devices

    @cached_property
    def options(self) -> Options:
        platforms = {d.platform for d in [device for _, device in self.spread] or self.devices}
        tags = tuple(spelling for spelling, _ in self.spread)
        on_cpu = platforms == {"cpu"}
        return Options(self.precision, on_cpu, rolls_loops=not tags, device_tags=tags)

    @cached_property
    def varies_effort(self) -> bool:
        """Whether there are cheaper ways than a full compilation. They are known for the CPU."""
        return self.options.tuned_for_cpu and not self.spread

    @cached_property
    def is_parallel(self) -> bool:
        return len(self.devices) > 1

    @cached_property
    def spans_hosts(self) -> bool:
        return len({device.process_index for device in self.devices}) > 1

    @cached_property
    def sharding(self) -> Any:
        """That of variables and results: a whole copy on each device."""
        if not self.is_parallel:
            return make_single_device_sharding(self.devices[0])
        mesh = Mesh(np.array(self.devices), ("batch",), axis_types=(AxisType.Auto,))
        return NamedSharding(mesh, PartitionSpec())

    @cached_property
    def batch_sharding(self) -> Any:
        return NamedSharding(self.sharding.mesh, PartitionSpec("batch"))

    def place(self, value: Value, node: Operation | None = None) -> Value:
        """`value` where `node` runs; the very same array if it is there already."""
        if process.is_forked:
            raise process.fork_error()
        sharding = self.sharding
        if self.spread and node is not None:
            sharding = make_single_device_sharding(*self.devices_of(node))
        if isinstance(value, jax.Array):
            if value.committed and value.sharding == sharding:
                return value
            if not value.is_fully_addressable:
                value = np.asarray(value)
        with x64_restored(), jax.enable_x64(True):
            if self.spans_hosts:
                return hosts.replicated(value, sharding)
            return untraced(jax.device_put(value, sharding))

    def place_variable(self, value: Value, node: Operation) -> Value:
        """Like `place`, but where several hosts bring a value, all take the first's."""
        arriving = not isinstance(untraced(value), jax.Array) or value.is_fully_addressable
        return self.place(hosts.from_first(value) if self.spans_hosts and arriving else value, node)

    def splits(self, dims: Dims) -> bool:
        """Whether the devices share the rows of a placeholder of this shape."""
        return self.is_parallel and (dims is None or dims[:1] == (None,))

    def place_feed(self, value: Value, placeholder: Operation) -> Value:
        """A fed array as a call takes it. One device takes NumPy's as they are."""
        if isinstance(value, np.ndarray) and (not self.is_parallel or value.dtype == object):
            return value
        split = self.splits(dims_of(placeholder)) and value.ndim > 0
        with x64_restored(), jax.enable_x64(True):
            if self.spans_hosts and getattr(value, "is_fully_addressable", True):
                if split:
                    return hosts.joined(np.asarray(value), self.batch_sharding, self.sharding)
                return self.place(hosts.agreed(np.asarray(value)))
            if split and len(value) % len(self.devices) == 0:
                return jax.device_put(value, self.batch_sharding)
        # JAX splits an uneven batch only inside a program: see `share_rows`.
        return self.place(value, placeholder)

    def share_rows(self, value: Value) -> Value:
        """While tracing, have each device take its part of the leading axis."""
        if value is None or value.ndim == 0:
            return value
        return jax.lax.with_sharding_constraint(value, self.batch_sharding)


def _occupies_device(node: Operation) -> bool:
    """Constants and feeds go where they are needed, and derivatives where their ops ran."""
    op = node_def(node).op
    passive = op.kind in (Kind.CONSTANT, Kind.PLACEHOLDER, Kind.GRADIENT)
    return not (passive or (op.opaque and op.kind is Kind.PURE))
