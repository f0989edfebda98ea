"""A session's position in its random streams and in `fit`'s data, which checkpoints carry."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from tensorstream_jax._formats.checkpoint.progress import Place, Progress, ShufflerState, shuffler
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._runtime.execution.run_cache import RunCache
from tensorstream_jax._runtime.session import Session, run_cache_of


@dataclass
class DataPosition:
    """What the calls of `fit` on one session and graph pass on to each other.

    Attributes:
        running: Tells the place of the `fit` that is under way.
        restored: A checkpoint's place, until the next `fit` takes it up.
    """

    shufflers: dict[str, ShufflerState] = field(default_factory=dict)
    running: Callable[[], Place] | None = None
    restored: Place | None = None

    def shuffle(self, seed: int | None, place: Place, rows: int) -> np.ndarray:
        """The order of the epoch that is open at `place`, or else the seed's next one."""
        if place.order is not None:
            return shuffler(place.order).permutation(rows)
        fresh = np.random.PCG64(seed and seed % 2**64)  # NumPy takes no negative seed.
        place.order = self.shufflers.get(str(seed)) or dict(fresh.state)
        random = shuffler(place.order)
        order = random.permutation(rows)
        self.shufflers[str(seed)] = dict(random.bit_generator.state)
        return order


# By the run cache, so that a new graph seed starts the shuffles afresh, like the random ops.
_POSITIONS: WeakKeyDictionary[RunCache, DataPosition] = WeakKeyDictionary()


def data_position(session: Session, graph: Graph) -> DataPosition:
    return _POSITIONS.setdefault(run_cache_of(session, graph), DataPosition())


def progress_of(session: Session, graph: Graph) -> Progress:
    position = data_position(session, graph)
    place = position.restored if position.running is None else position.running()
    runs = run_cache_of(session, graph).streams.runs()
    return Progress(runs, dict(position.shufflers), copy.deepcopy(place))


def resume(session: Session, graph: Graph, progress: Progress, *, rewind: bool) -> None:
    """Take up a checkpoint's progress. Unless it is to `rewind`, no sequence goes back."""
    run_cache_of(session, graph).streams.seek(progress.random_runs, rewind=rewind)
    position = data_position(session, graph)
    if rewind or not (position.shufflers or position.running):
        position.shufflers, position.restored = dict(progress.shufflers), progress.fit
