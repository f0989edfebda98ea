"""What the processes of a multi-host session must agree on. Each call is a collective."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.shards import broadcast
from tensorstream_jax._core.support import x64_restored


def from_each(array: HostArray) -> HostArray:
    """Every process's `array`, stacked in the order of the processes."""
    with x64_restored(), jax.enable_x64(True):
        return np.asarray(multihost_utils.process_allgather(array))


def from_first(array: Value) -> HostArray:
    """Process 0's `array`, bit for bit."""
    return broadcast(to_host(array), 0)


def wait_for_all() -> None:
    from_each(np.zeros((), np.uint8))


def on_all(array: Value, sharding: Any) -> Value:
    """An array on the devices of all processes, from a value that each holds whole."""
    local = to_host(array)
    return jax.make_array_from_callback(local.shape, sharding, lambda at: local[at], local.dtype)


def agreed(array: HostArray) -> HostArray:
    """`array`, which must be the same in every process."""
    copies = from_each(array)
    if any(copy.tobytes() != copies[0].tobytes() for copy in copies):
        raise errors.ValueError(
            "the processes feed different values, but only a placeholder that leaves its leading "
            "size open takes a share from each"
        )
    return array


def joined(share: HostArray, split: Any, whole: Any) -> Value:
    """The batch that is made of every process's `share`, with sharding `split` if it divides."""
    lengths: Sequence[int] = from_each(np.array(len(share))).tolist()
    if len(set(lengths)) == 1 and _stays_at_home(len(share), split):
        return jax.make_array_from_process_local_data(split, share)
    padding = [(0, max(lengths) - len(share)), *[(0, 0)] * (share.ndim - 1)]
    shares = from_each(np.pad(share, padding))
    return on_all(np.concatenate([rows[:n] for rows, n in zip(shares, lengths)]), whole)


def _stays_at_home(rows: int, split: Any) -> bool:
    """Whether equal shares of so many rows are wanted by their own process's devices alone."""
    parts = len(split.mesh.devices) // jax.process_count()
    owners = [{device.process_index for device in np.ravel(part)} for part in split.mesh.devices]
    in_order = [{process} for process in range(jax.process_count()) for _ in range(parts)]
    return owners == in_order and rows % parts == 0
