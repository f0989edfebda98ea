"""What the processes of a multi-host session must agree on. Each call is a collective."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import x64_restored


def from_each(array: HostArray) -> HostArray:
    """Every process's `array`, stacked in the order of the processes."""
    with x64_restored(), jax.enable_x64(True):
        return np.asarray(multihost_utils.process_allgather(array))


def from_first(array: Value) -> HostArray:
    """Process 0's `array`, bit for bit."""
    local = np.asarray(array)
    shared = multihost_utils.broadcast_one_to_all(local.reshape(-1).view(np.uint8))
    return np.asarray(shared, np.uint8).view(local.dtype).reshape(local.shape)


def replicated(array: Value, sharding: Any) -> Value:
    """An array on all devices, from a value that each process holds itself."""
    local = np.asarray(array)
    return jax.make_array_from_callback(local.shape, sharding, lambda _: local, local.dtype)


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
    if len(set(lengths)) == 1 and len(share) % jax.local_device_count() == 0:
        return jax.make_array_from_process_local_data(split, share)
    padding = [(0, max(lengths) - len(share)), *[(0, 0)] * (share.ndim - 1)]
    shares = from_each(np.pad(share, padding))
    return replicated(np.concatenate([rows[:n] for rows, n in zip(shares, lengths)]), whole)
