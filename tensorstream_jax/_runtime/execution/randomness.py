"""Each random op's sequence of keys within a session."""

import hashlib
from collections.abc import Sequence

import numpy as np

from tensorstream_jax._core.literals import HostArray


class Stream:
    """A 64-bit key that goes up by one with each run of its op.

    Threefry gives unrelated draws for neighbouring keys. As each op counts its own runs, its
    draws do not depend on what else is fetched or run.
    """

    __slots__ = ("key",)

    def __init__(
        self, graph_seed: int | None, op_seed: int | None, position: int | None, entropy: int
    ) -> None:
        if op_seed is not None:
            seeds = f"graph {graph_seed} op {op_seed}"
        elif graph_seed is not None:
            seeds = f"graph {graph_seed} position {position}"
        else:
            seeds = f"entropy {entropy} position {position}"
        # The spare top bit leaves room to count.
        self.key = int.from_bytes(hashlib.blake2b(seeds.encode(), digest_size=8).digest()) >> 1


def next_keys(streams: Sequence[Stream]) -> HostArray:
    """The keys for the next run, as two 32-bit words per stream."""
    return np.array([[stream.key] for stream in streams], np.uint64).view(np.uint32)


def keys_ahead(streams: Sequence[Stream], runs: int) -> HostArray:
    """`next_keys` for each of the next runs."""
    first = next_keys(streams).view(np.uint64)
    return (first + np.arange(runs, dtype=np.uint64)[:, None, None]).view(np.uint32)


def advance(streams: Sequence[Stream], runs: int = 1) -> None:
    for stream in streams:
        stream.key += runs
