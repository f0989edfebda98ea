"""Repeating a run step after step, fused where that is faster and singly where not."""

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import reworded, x64_restored
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._runtime.compilation.churn import MOST_MAKESHIFT_RUNS
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS, explain
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.steps.fusion import FusedLoop, Progress, Roles, may_fuse
from tensorstream_jax._runtime.steps.series import Series


class Chunk(NamedTuple):
    """The results of some consecutive steps, each with a leading step axis."""

    steps: int
    results: list[Any]


class Steps:
    """A series of runs. Feeds are given by their position in the run's feed.

    Args:
        fed: The values that hold for every step, and the first of those that are carried.
        series: Arrays with a leading step axis.
        carried: For each carried feed, the position of the result that it takes.
        kept: How many of the first results to report.
        watched: How many of the last of those end a chunk when they are not finite.

    Attributes:
        meanwhile: Called, any number of times, while the devices are at work.
    """

    def __init__(
        self,
        prepared: PreparedRun,
        fed: Sequence[Any],
        series: Mapping[int, Value],
        carried: Mapping[int, int],
        kept: int,
        watched: int,
    ) -> None:
        self._prepared, self._fed, self._kept = prepared, list(fed), kept
        needed = [i for i, placeholder in enumerate(prepared.feeds) if placeholder is not None]
        self._series = Series(prepared, {i: rows for i, rows in series.items() if i in needed})
        self._carried = {i: result for i, result in carried.items() if i in needed}
        pairs = tuple((needed.index(i), result) for i, result in self._carried.items())
        self._roles = Roles(tuple(map(needed.index, self._series.arrays)), pairs, kept, watched)
        self.meanwhile: Callable[[], object] | None = None

    def run(self, count: int, *, start: int = 0, first_number: int = 0) -> Iterator[Chunk]:
        """Run the first `count` steps but those before `start`. Errors number step 0 as given."""
        position, fusing = start, may_fuse(self._prepared)
        try:
            while position < count:
                progress = self._fused(position, count) if fusing else None
                fusing = progress is not None
                if progress is not None and progress.steps:
                    position += progress.steps
                    yield Chunk(progress.steps, progress.results)
                if progress is None or progress.failed:  # A single run can tell what failed.
                    chunk = self._single(position, count)
                    position += 1
                    yield chunk
            return
        except errors.TensorStreamError as error:
            failure = reworded(error, f"step {first_number + position}: {error}")
        raise failure

    def _single(self, position: int, count: int) -> Chunk:
        fed, meanwhile = self._fed, self.meanwhile
        for i, row in self._series.rows(position).items():
            fed[i] = row
        if position + 1 < count and self._prepared.placement.uploads:
            meanwhile = functools.partial(self._look_ahead, position + 1)
        results = self._prepared.run(fed, meanwhile)
        for i, result in self._carried.items():
            fed[i] = results[result]
        return Chunk(1, [with_step_axis(value) for value in results[: self._kept]])

    def _look_ahead(self, position: int) -> None:
        self._series.send_rows_ahead(position)
        if self.meanwhile is not None:
            self.meanwhile()

    def _fused(self, position: int, count: int) -> Progress | None:
        prepared = self._prepared
        for i, row in self._series.blank_rows.items():
            self._fed[i] = row
        for i, placeholder in enumerate(prepared.feeds):
            if placeholder is not None and i in self._carried:
                self._fed[i] = to_host(feeding.convert(placeholder, self._fed[i]))
        try:
            feeds, signature = prepared.convert(self._fed)
            with prepared.store.lock, x64_restored(), prepared.program.spec.number_mode():
                prepared.store.close_check()
                prepared.prepare(feeds)
                with prepared.watched(feeds) as facts:
                    if not self._repays(facts.all_shapes(), count - position):
                        return None
                    loop = self._loop(feeds, signature)
                    if not loop.usable:
                        return None
                    progress = loop.advance(
                        prepared, feeds, self._series, position, count, self.meanwhile
                    )
        except RUN_ERRORS as error:
            failure = explain(error, prepared)
        else:
            for i, value in zip(self._carried, progress.carried):
                self._fed[i] = value
            return progress
        raise failure

    def _repays(self, shapes: Hashable, steps: int) -> bool:
        """Whether to compile a loop for these shapes, which settles them."""
        churn = self._prepared.history.churn
        if churn.has_settled(shapes) or not self._prepared.placement.varies_effort:
            return True
        if not churn.is_calm and steps < MOST_MAKESHIFT_RUNS:
            return False
        churn.note_novel_run()
        churn.settle(shapes)
        return True

    def _loop(self, feeds: Sequence[Value], signature: Any) -> FusedLoop:
        prepared = self._prepared
        arguments = prepared.arguments(feeds)
        compiled = prepared.program.stage(prepared.first_path(signature), arguments, {})
        return compiled.form(
            self._roles, lambda: FusedLoop(prepared, compiled, arguments, self._roles)
        )


def with_step_axis(value: Any) -> Any:
    if value is None or isinstance(value, list):
        return value and tuple(map(with_step_axis, value))
    return np.asarray(value, object if isinstance(value, str | bytes) else None)[None]


def stacked(tensor: Tensor, parts: Sequence[Any]) -> Any:
    """One fetch's values from all chunks: an array or, where their shapes differ, a list."""
    if not parts:
        dims = [size or 0 for size in dims_of(tensor) or ()]
        return tensor.dtype and np.zeros((0, *dims), tensor.dtype.as_numpy_dtype)
    if all(part is None for part in parts):
        return None
    if isinstance(parts[0], tuple):
        return [stacked(tensor, output) for output in zip(*parts)]
    if len({None if part is None else part.shape[1:] for part in parts}) > 1:
        return [row for part in parts for row in ([None] if part is None else part)]
    return np.concatenate(parts)
