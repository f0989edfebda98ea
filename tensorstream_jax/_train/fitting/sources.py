"""The two kinds of data, whole arrays and iterables of batches, behind one way to run them."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.ahead import Ahead
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.support import reworded
from tensorstream_jax._formats.checkpoint.progress import Place
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._runtime.planning.feeds import is_graph_tensor
from tensorstream_jax._runtime.session import only_runs_prepared, placement_of, prepare_run
from tensorstream_jax._runtime.steps.step_feeds import plan_steps
from tensorstream_jax._runtime.steps.stepping import Chunk, with_step_axis
from tensorstream_jax._train.fitting.batches import Batches
from tensorstream_jax._train.fitting.job import Feed, Job
from tensorstream_jax._train.fitting.losses import require_finite

Data = Feed | Iterable[Feed] | Callable[..., Iterable[Feed]]


class Stretch(NamedTuple):
    """Consecutive steps that have been run, on batches of one size."""

    chunk: Chunk
    batch_size: int


class _Batch(NamedTuple):
    run: Callable[[Callable[[], None] | None], list[Any]]  # Given what it may do meanwhile.
    feed: Mapping[Operation, Any]


class Arrays:
    """Whole arrays, whose batches run as compiled loops where that is faster."""

    def __init__(self, job: Job, data: Feed, batch_size: int) -> None:
        self._job = job
        self._batches = Batches(job.placeholders(data), batch_size, placement_of(job.session))
        self.rows, self.steps = self._batches.rows, self._batches.per_epoch
        self.batching = f"{self.steps} batches of {batch_size}"

    def peek(self) -> dict[Operation, Any]:
        return self._batches.first()

    def run(
        self, place: Place, order: HostArray | None = None, pauses: Sequence[int] = ()
    ) -> Iterator[Stretch]:
        """The rest of an epoch. A stretch ends wherever the step is a multiple of a pause."""
        job, first = self._job, 0
        prepare = functools.partial(prepare_run, job.session)
        windows = Ahead(self._batches.windows(np.arange(self.rows) if order is None else order))
        for window in windows:
            steps, _ = plan_steps(
                prepare, job.tensors, window.feeds, job.feed_dict, {}, window.steps, len(job.losses)
            )
            if placement_of(job.session).uploads:
                steps.meanwhile = windows.get_ready
            while (start := place.batch - first) < window.steps:
                stop = min([window.steps, *(start + n - place.step % n for n in pauses)])
                for chunk in steps.run(stop, start=start, first_number=place.step - start):
                    place.batch += chunk.steps
                    place.step += chunk.steps
                    require_finite(job.losses, chunk.results, place.step - 1)
                    yield Stretch(chunk, window.batch_size)
            first += window.steps


class Iterated:
    """Batches that come one by one, as feeds.

    Where they have to be uploaded, each is asked for while the step before it runs, unless
    validation or a callback comes between. A run that the iterable makes waits for that step.
    """

    rows = None

    def __init__(self, job: Job, data: Any, steps: int | None, what: str) -> None:
        self._job, self._data, self._what, self.steps = job, data, what, steps
        self._open: Ahead[_Batch] | None = None
        self.batching = "an iterable" if steps is None else f"{steps} batches of an iterable"

    def peek(self) -> dict[Operation, Any]:
        """The first batch, which `run` will still get."""
        for batch in self._begin(0):
            if isinstance(self._data, Iterator):
                self._data = itertools.chain([batch], self._data)
            return self._feed_of(batch)
        raise errors.ValueError(f"{self._what} is empty")

    def run(
        self, place: Place, order: HostArray | None = None, pauses: Sequence[int] = ()
    ) -> Iterator[Stretch]:
        """The rest of an epoch: `steps` batches, over several passes if need be, or one pass."""
        while self.steps is None or place.batch < self.steps:
            if self._open is None:
                unused = itertools.islice(self._begin(place.passes), place.taken, None)
                self._open = Ahead(map(self._sent, unused, itertools.count(place.step)))
            for batch in itertools.islice(self._open, 1):
                is_last = place.batch + 1 == self.steps
                goes_on = not is_last and all((place.step + 1) % n for n in pauses)
                stretch = _step(batch, place.step, self._open.get_ready if goes_on else None)
                require_finite(self._job.losses, stretch.chunk.results, place.step)
                place.batch += 1
                place.step += 1
                place.taken += 1
                yield stretch
                break
            else:
                if not place.taken:
                    cause = "has run out" if place.passes else "is empty"
                    raise errors.ValueError(f"step {place.step}: {self._what} {cause}")
                self._open, place.passes, place.taken = None, place.passes + 1, 0
                if self.steps is None:
                    return

    def _begin(self, number: int) -> Iterable[Any]:
        data = self._data
        if not isinstance(data, Iterable):
            data = data() if can_take(data, 0) else data(number)
        if isinstance(data, Mapping) or not isinstance(data, Iterable):
            raise errors.TypeError(
                f"{self._what} must return an iterable of batches, not a {type(data).__name__}"
            )
        return data

    def _feed_of(self, batch: Any) -> dict[Operation, Any]:
        if not isinstance(batch, Mapping):
            raise errors.TypeError(
                f"each batch of {self._what} maps placeholders to values, but this one is a "
                f"{type(batch).__name__}; pass a function such as "
                "`lambda: ({x: a, y: b} for a, b in batches)`"
            )
        return self._job.placeholders(batch)

    def _sent(self, batch: Any, step: int) -> _Batch:
        job, session = self._job, self._job.session
        try:
            own = self._feed_of(batch)
            fed = job.with_constants(own)
            if not (placement_of(session).uploads and only_runs_prepared(session)):
                return _Batch(lambda _: session.run(list(job.tensors), feed_dict=fed), own)
            prepared = job.prepare(fed)
            values = list(map(prepared.upload, itertools.count(), fed.values()))
        except errors.TensorStreamError as error:
            raise reworded(error, f"step {step}: {error}") from error.__cause__
        return _Batch(functools.partial(prepared.run, values), own)


def _step(batch: _Batch, number: int, read_ahead: Callable[[], None] | None) -> Stretch:
    try:
        results = batch.run(read_ahead)
    except errors.TensorStreamError as error:
        raise reworded(error, f"step {number}: {error}") from error.__cause__
    return Stretch(Chunk(1, list(map(with_step_axis, results))), _rows_of(batch.feed))


def source_of(
    job: Job, data: Data, batch_size: int | None, steps: int | None = None, what: str = "data"
) -> Arrays | Iterated:
    if isinstance(data, Mapping):
        require_count("batch_size", batch_size, 1)
        if steps is not None:
            raise errors.ValueError("steps_per_epoch is for iterables; arrays are used whole")
        if not data:
            raise errors.ValueError(f"{what} is empty")
        assert batch_size is not None
        return Arrays(job, data, batch_size)
    listed = data[:1] if isinstance(data, Sequence) else ()
    if (
        hasattr(data, "shape")
        or not (isinstance(data, Iterable) or callable(data))
        or not all(isinstance(batch, Mapping) for batch in listed)
    ):
        raise errors.TypeError(
            f"{what} maps placeholders to arrays, or is an iterable of such dicts, "
            f"but is a {type(data).__name__} of something else"
        )
    if steps is not None:
        require_count("steps_per_epoch", steps, 1)
    return Iterated(job, data, steps, what)


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise errors.ValueError(f"{name} must be a whole number from {least}, not {value!r}")


def can_take(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with so many arguments, as far as can be told."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # Some built-in functions have no signature.
    return True


def _rows_of(batch: Mapping[Operation, Any]) -> int:
    """The length of the first array, preferring those whose placeholder leaves that open."""
    arrays = [p for p, value in batch.items() if not is_graph_tensor(value) and np.ndim(value)]
    arrays.sort(key=lambda placeholder: (dims_of(placeholder) or [None])[0] is not None)
    return len(batch[arrays[0]]) if arrays else 1
