"""Each random op's sequence of keys within a session."""

import hashlib
from collections.abc import Callable, Sequence
from itertools import zip_longest
from operator import add

import jax.numpy as jnp
import numpy as np

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Value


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


def advance(streams: Sequence[Stream], runs: int = 1) -> None:
    for stream in streams:
        stream.key += runs


def moved_on(keys: Value, low: Value, high: Value = 0) -> Value:
    """Traced keys plus a count, given as two words too, since 64-bit mode may be off."""
    first = keys[:, 0] + low
    return jnp.stack([first, keys[:, 1] + high + (first < low)], 1)


class ResidentKeys:
    """The keys of a repeated run, which stay on its device: each call computes the next one's.

    It moves each stream on as far as last time, for other runs may draw from it in between, as
    those of a GAN do. Only after a wrong guess are keys uploaded.
    """

    def __init__(self, streams: Sequence[Stream], place: Callable[[HostArray], Value]) -> None:
        self._streams, self._place = streams, place
        self._last = [stream.key - 1 for stream in streams]
        self._strides: list[int] = []
        self._held: tuple[list[int], Value] = [], None

    @staticmethod
    def around(step: Callable[..., Sequence[Value]]) -> Callable[..., Sequence[Value]]:
        """`step`, whose last argument now comes from `take`, and whose last output is to `keep`."""

        def run(*arguments: Value) -> Sequence[Value]:
            keys, strides = arguments[-1]
            following = jnp.stack([moved_on(keys, strides[:, 0], strides[:, 1]), strides])
            return *step(*arguments[:-1], keys), following

        return run

    def take(self) -> Value:
        keys = [stream.key for stream in self._streams]
        if keys != self._held[0]:
            self._strides = [max(key - last, 1) for key, last in zip(keys, self._last)]
            words = np.array([keys, self._strides], np.uint64)[..., None].view(np.uint32)
            self._held = keys, self._place(words)
        self._last = keys
        return self._held[1]

    def keep(self, following: Value) -> None:
        self._held = list(map(add, self._last, self._strides)), following
