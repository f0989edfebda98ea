"""Bringing arrays to the host, also those that lie in pieces on several hosts."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

# Hosts talk through their devices, which must not have to hold a whole variable.
BYTES_PER_MESSAGE = 1 << 22


def download(array: jax.Array) -> NDArray[Any]:
    """A finished array's elements. If hosts hold parts of it, all of them must ask."""
    if not (array.is_fully_replicated or array.is_fully_addressable):  # The first is the faster.
        return _gathered(array)
    # `device_get` is slower, but tells a transfer guard that the read is meant.
    return np.asarray(jax.device_get(array) if jax.transfer_guard_device_to_host.value else array)


def broadcast(array: NDArray[Any], process: int) -> NDArray[Any]:
    """That process's `array`, bit for bit. The others bring any of the same shape and dtype."""
    received = np.array(array, order="C")
    data, is_source = received.reshape(-1).view(np.uint8), jax.process_index() == process
    for start in range(0, data.size, BYTES_PER_MESSAGE):
        message = data[start : start + BYTES_PER_MESSAGE]
        message[:] = multihost_utils.broadcast_one_to_all(message, is_source)
    return received


def _gathered(array: jax.Array) -> NDArray[Any]:
    whole = np.empty(array.shape, array.dtype)
    for shard in array.addressable_shards:
        whole[shard.index] = jax.device_get(shard.data)
    for shard in sorted(array.global_shards, key=lambda shard: shard.device.id):
        if shard.replica_id == 0:
            whole[shard.index] = broadcast(whole[shard.index], shard.device.process_index)
    return whole
