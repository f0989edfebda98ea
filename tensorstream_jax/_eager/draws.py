"""Random keys for eager ops, such that a seeded program draws what its graph's first run would."""

from __future__ import annotations

import itertools
import secrets

from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._runtime.execution.randomness import Stream, advance, next_keys

_OP_SEEDS = 4096


class Draws:
    """How far the random ops have come since the default graph was last seeded.

    Attributes:
        positions: Numbers the random ops, as a graph numbers its own.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.positions = graph, itertools.count()
        self._entropy = secrets.randbits(63)
        self._seeded: RecentlyUsed[int, Stream] = RecentlyUsed(_OP_SEEDS)

    @staticmethod
    def current() -> Draws:
        return Draws.of(Graph.get_default_graph())

    @staticmethod
    def of(graph: Graph) -> Draws:
        builder = builder_of(graph)
        draws: Draws = builder.draws or Draws(graph)
        builder.draws = draws
        return draws

    def next_key(self, seed: int | None) -> HostArray:
        """Calls with one op seed count as successive runs of one op."""
        stream = Stream(self.graph.random_seed, seed, next(self.positions), self._entropy)
        if seed is not None:
            stream = self._seeded.get(seed) or self._seeded.put(seed, stream)
        key: HostArray = next_keys([stream])[0]
        advance([stream])
        return key
