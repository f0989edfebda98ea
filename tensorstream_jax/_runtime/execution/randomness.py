"""Each random op's sequence of keys within a session."""

import hashlib
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from tensorstream_jax._core.literals import HostArray


class Stream:
    """A 64-bit key that goes up by one with each run of its op.

    Threefry gives unrelated draws for neighbouring keys. As each op counts its own runs, its
    draws do not depend on what else is fetched or run.
    """

    __slots__ = ("first_key", "is_seeded", "key")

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
        self.first_key, self.is_seeded = self.key, (graph_seed, op_seed) != (None, None)


class Streams:
    """Those of one session's runs of one graph, by their ops' positions.

    Only seeded ones are told to checkpoints: the others are meant never to repeat.
    """

    def __init__(self, entropy: int) -> None:
        self._entropy = entropy
        self._streams: dict[tuple[int, int | None], Stream] = {}
        self._sought: dict[int, int] = {}  # The runs that streams yet to be made will start at.

    def of(self, graph_seed: int | None, op_seed: int | None, position: int) -> Stream:
        if (position, op_seed) not in self._streams:
            stream = Stream(graph_seed, op_seed, position, self._entropy)
            stream.key += self._sought.get(position, 0) * stream.is_seeded
            self._streams[position, op_seed] = stream
        return self._streams[position, op_seed]

    def runs(self) -> list[int]:
        runs = self._sought | {at: s.key - s.first_key for at, s in self._seeded().items()}
        return [runs.get(position, 0) for position in range(max(runs, default=-1) + 1)]

    def seek(self, runs: Sequence[int], *, rewind: bool) -> None:
        least = [] if rewind else self.runs()
        self._sought = dict(enumerate(map(max, zip_longest(runs, least, fillvalue=0))))
        for position, stream in self._seeded().items():
            stream.key = stream.first_key + self._sought.get(position, 0)

    def _seeded(self) -> dict[int, Stream]:
        return {at: stream for (at, _), stream in self._streams.items() if stream.is_seeded}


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
