"""Which shapes are worth a proper compilation, when new ones keep coming."""

from collections.abc import Hashable

import jax

from tensorstream_jax._core.support import RecentlyUsed

# A training batch, the last one of an epoch, and a test set are no churn.
STEADY_SHAPES = 3
MOST_MAKESHIFT_RUNS = 64
# Compiling one op properly takes about as long as a makeshift loses on so many elements.
_ELEMENTS_PER_COMPILED_OP = 300_000
_SETTLED, _WATCHED = 64, 2048
SHAPES_BETWEEN_SWEEPS = 1000


class Churn:
    """The shapes that one computation has met in one session.

    The first few settle at once. Any other runs by a makeshift until that has lost about as much
    time as its compilation will take. Only counts decide, so a program's results are repeatable.
    """

    def __init__(self) -> None:
        self._settled: RecentlyUsed[Hashable, bool] = RecentlyUsed(_SETTLED)
        self._losses: RecentlyUsed[Hashable, float] = RecentlyUsed(_WATCHED)
        self._novel_runs = self._traced = 0

    @property
    def is_calm(self) -> bool:
        """Whether a run that starts now may settle all the shapes that it meets."""
        return self._novel_runs < STEADY_SHAPES

    def has_settled(self, shapes: Hashable) -> bool:
        return bool(self._settled.get(shapes))

    def has_waited(self, shapes: Hashable) -> bool:
        """Whether these have been run by a makeshift."""
        return self._losses.get(shapes) is not None

    def note_novel_run(self) -> None:
        self._novel_runs += 1

    def note_trace(self, shapes: Hashable) -> None:
        """Before shapes that churn are traced.

        JAX keeps its trace of each `jax.numpy` function for each shape, without limit, and can
        only drop all that it has cached. That costs little beside so many compilations.
        """
        if not self.has_waited(shapes):
            self._traced += 1
            if self._traced % SHAPES_BETWEEN_SWEEPS == 0:
                jax.clear_caches()

    def settle(self, shapes: Hashable) -> None:
        self._settled.put(shapes, True)
        if self.has_waited(shapes):
            self._losses.put(shapes, 0)  # Should it be crowded out, it must earn its place again.

    def charge(self, shapes: Hashable, elements_per_op: float = 0) -> bool:
        """Count a run by a makeshift. Returns whether the shapes have settled by that."""
        share = max(elements_per_op / _ELEMENTS_PER_COMPILED_OP, 1 / MOST_MAKESHIFT_RUNS)
        loss = self._losses.put(shapes, (self._losses.get(shapes) or 0) + share)
        if loss >= 1:
            self.settle(shapes)
        return loss >= 1
