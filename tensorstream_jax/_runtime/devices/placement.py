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
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import untraced, x64_restored
from tensorstream_jax._graph.nodes import Operation, blame
from tensorstream_jax._graph.tensor import dims_of, node_def
from tensorstream_jax._runtime.devices import hosts, process
from tensorstream_jax._runtime.devices.lookup import JaxDevice, resolve, select
from tensorstream_jax._runtime.devices.sharding import (
    WHOLE,
    Axes,
    Rules,
    constant_spec,
    mesh_axes,
    sharding_rules,
    variable_spec,
    warn_of_unused,
)


@dataclass(frozen=True)
class Placement:
    """A run on one device, in parallel on a mesh of several, or spread over some by device strings.

    Attributes:
        devices: The default device, or those that share each batch.
        precision: That of the session.
        soft: Whether ops meant for an absent device use the default one.
        axes: How several devices form a mesh. Batches are split along the first.
        rules: Which variables are split over the mesh.
        spread: The device for each device string, if a run's nodes name more than one.
        splits: What the rules make of each of a run's variables.
    """

    devices: tuple[JaxDevice, ...]
    precision: str = "float32"
    soft: bool = False
    axes: Axes = ()
    rules: Rules = ()
    spread: tuple[tuple[str, JaxDevice], ...] = ()
    splits: tuple[PartitionSpec, ...] = ()

    @classmethod
    def of_session(
        cls, devices: Any, precision: str, soft: bool, mesh: Any, shard_variables: Any
    ) -> Placement:
        wants_several = mesh is not None or bool(shard_variables)
        chosen = select("all" if devices is None and wants_several else devices, soft=soft)
        axes = mesh_axes(mesh, len(chosen))
        return cls(chosen, precision, soft, axes, sharding_rules(shard_variables, axes))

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

    def for_variables(self, variables: Sequence[Operation]) -> Placement:
        if not (self.rules and self.is_parallel and variables):
            return self
        warn_of_unused(self.rules, variables[0].graph)
        splits = (variable_spec(variable, self.rules, self.axes) for variable in variables)
        return replace(self, splits=tuple(splits))

    def devices_of(self, node: Operation) -> tuple[JaxDevice, ...]:
        return (dict(self.spread)[node.device],) if self.spread else self.devices

    @cached_property
    def options(self) -> Options:
        platforms = {d.platform for d in [device for _, device in self.spread] or self.devices}
        tags = tuple(spelling for spelling, _ in self.spread)
        on_cpu = platforms == {"cpu"}
        each = {d.process_index: d for d in self.devices}.values() if self.spans_hosts else ()
        return Options(
            self.precision, on_cpu, rolls_loops=not tags, device_tags=tags, hosts=tuple(each)
        )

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
    def uploads(self) -> bool:
        """Whether a batch has to be moved. A single CPU reads NumPy's arrays in place."""
        return self.is_parallel or self.devices[0].platform != "cpu"

    @cached_property
    def sharding(self) -> Any:
        """A whole copy on each device, as of results."""
        if not self.is_parallel:
            return make_single_device_sharding(self.devices[0])
        names, sizes = zip(*self.axes)
        mesh = Mesh(np.reshape(self.devices, sizes), names, (AxisType.Auto,) * len(names))
        return NamedSharding(mesh, WHOLE)

    def variable_sharding(self, position: int) -> Any:
        return self._split(self.splits[position]) if self.splits else self.sharding

    def constant_sharding(self, constant: Operation) -> Any:
        if self.rules and self.is_parallel:
            return self._split(constant_spec(constant, self.axes))
        return self.sharding

    def _split(self, spec: PartitionSpec) -> Any:
        return NamedSharding(self.sharding.mesh, spec)

    def _batch_sharding(self, axis: int = 0) -> Any:
        return self._split(PartitionSpec(*[None] * axis, self.axes[0][0]))

    def place(self, value: Value, node: Operation | None = None, sharding: Any = None) -> Value:
        """`value` where `node` runs, by default whole; the very same array if it is there."""
        if process.is_forked:
            raise process.fork_error()
        sharding = sharding or self.sharding
        if self.spread and node is not None:
            sharding = make_single_device_sharding(*self.devices_of(node))
        if isinstance(value, jax.Array):
            if value.committed and value.sharding == sharding:
                return value
            if not value.is_fully_addressable:
                value = to_host(value)
        with x64_restored(), jax.enable_x64(True):
            if self.spans_hosts:
                return hosts.on_all(value, sharding)
            return untraced(jax.device_put(value, sharding))

    def place_agreed(self, value: Value, node: Operation, sharding: Any) -> Value:
        """Like `place`, but where several hosts bring a value, all take the first's."""
        arriving = not isinstance(untraced(value), jax.Array) or value.is_fully_addressable
        agreed = hosts.from_first(value) if self.spans_hosts and arriving else value
        return self.place(agreed, node, sharding)

    def shares_rows(self, dims: Dims) -> bool:
        """Whether the devices share the rows of a placeholder of this shape."""
        return self.is_parallel and (dims is None or dims[:1] == (None,))

    def place_feed(self, value: Value, placeholder: Operation) -> Value:
        """A fed array as a call takes it. One device takes NumPy's as they are."""
        stays = isinstance(value, np.ndarray) and not self.is_parallel
        return value if stays else self.upload(value, placeholder)

    def upload(self, value: Value, placeholder: Operation, step_axes: int = 0) -> Value:
        """Start a feed on its way to the devices. It must not be edited before it is there."""
        if isinstance(value, np.ndarray) and (not self.uploads or value.dtype == object):
            return value
        split = self.shares_rows(dims_of(placeholder)) and value.ndim > step_axes
        with x64_restored(), jax.enable_x64(True):
            if self.spans_hosts and getattr(value, "is_fully_addressable", True):
                if split:
                    return hosts.joined(to_host(value), self._batch_sharding(), self.sharding)
                return self.place(hosts.agreed(to_host(value)))
            if split and value.shape[step_axes] % self.axes[0][1] == 0:
                return jax.device_put(value, self._batch_sharding(step_axes))
        # JAX splits an uneven batch only inside a program: see `share_rows`.
        return self.place(value, placeholder)

    def past_guard(self, arguments: Sequence[Value]) -> list[Value]:
        """A call's arguments, with NumPy's uploaded in the way that a transfer guard allows."""
        # Left uncommitted, they suit the code that was compiled for NumPy's.
        where = self.sharding if self.is_parallel else None
        with x64_restored(), jax.enable_x64(True), jax.default_device(self.devices[0]):
            return [jax.device_put(x, where) if isinstance(x, np.ndarray) else x for x in arguments]

    def share_rows(self, value: Value) -> Value:
        """While tracing, have each device take its part of the leading axis."""
        if value is None or value.ndim == 0:
            return value
        return jax.lax.with_sharding_constraint(value, self._batch_sharding())


def _occupies_device(node: Operation) -> bool:
    """Constants and feeds go where they are needed, and derivatives where their ops ran."""
    op = node_def(node).op
    passive = op.kind in (Kind.CONSTANT, Kind.PLACEHOLDER, Kind.GRADIENT)
    return not (passive or (op.opaque and op.kind is Kind.PURE))
