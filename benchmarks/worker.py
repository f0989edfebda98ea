"""A backend in a process of its own, so that no two share threads, allocators or caches."""

import importlib
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar, cast

from benchmarks.backends import BACKENDS, LoopTrainer, Setup, Trainer
from benchmarks.hardware import MEMORY_ON_DEMAND
from benchmarks.models import Model
from benchmarks.timing import seconds_taken

_P = ParamSpec("_P")
_T = TypeVar("_T")

_CHECKED_STEPS = 5
_ENVIRONMENT = {**MEMORY_ON_DEMAND, "TF_CPP_MIN_LOG_LEVEL": "2"}


class Losses(NamedTuple):
    """The loss on the first batch, before and after a few steps."""

    before: float
    after: float


class Bench:
    """What a worker does: it holds one model of one backend, and times it."""

    def __init__(self, backend: str) -> None:
        self._backend = importlib.import_module(BACKENDS[backend].module)
        self._setup: Setup = self._backend.start()

    def describe(self) -> Setup:
        return self._setup

    def load(self, model: Model) -> float:
        """Build the model afresh; return the seconds from there to the end of its first step."""
        self._prepare(model)
        weights = model.initial_weights()

        def build_and_step() -> None:
            self._trainer: Trainer = self._backend.Trainer(model, weights)
            self._trainer.step(*self._batches[0])
            self._trainer.wait()

        return seconds_taken(build_and_step)

    def losses(self, model: Model, in_one_call: bool) -> Losses:
        """Train a fresh model briefly, to show what this backend computes."""
        self._prepare(model)
        trainer = self._backend.Trainer(model, model.initial_weights())
        before = trainer.loss(*self._batches[0])
        if in_one_call:
            trainer.run_steps(*(array[:_CHECKED_STEPS] for array in self._data))
        else:
            for batch in self._batches[:_CHECKED_STEPS]:
                trainer.step(*batch)
        return Losses(before, trainer.loss(*self._batches[0]))

    def time_steps(self, calls: int) -> float:
        """Seconds for that many single steps of the loaded model."""
        batches = list(islice(cycle(self._batches), calls))
        return self._time_calls(self._trainer.step, batches)

    def time_run_steps(self, calls: int) -> float:
        """Seconds for that many `run_steps` calls, each over all of the loaded model's batches."""
        return self._time_calls(cast(LoopTrainer, self._trainer).run_steps, [self._data] * calls)

    def time_predictions(self, rows: int | None, calls: int) -> float:
        """Seconds for that many forward passes, each on the first `rows` of a batch, or on all."""
        batches = [inputs[:rows] for inputs, _ in islice(cycle(self._batches), calls)]
        return seconds_taken(lambda: list(map(self._trainer.predict, batches)))

    def _prepare(self, model: Model) -> None:
        self._data = model.data()
        # A scalar is fed as a Python float.
        inputs, labels = (array.tolist() if array.ndim == 1 else array for array in self._data)
        self._batches = list(zip(inputs, labels))

    def _time_calls(
        self, call: Callable[[Any, Any], object], feeds: list[tuple[Any, Any]]
    ) -> float:
        def work() -> None:
            for inputs, labels in feeds:
                call(inputs, labels)
            self._trainer.wait()

        return seconds_taken(work)


class Worker:
    """A `Bench` in another process: a new one, or that of the worker `beside`."""

    def __init__(self, backend: str, beside: Self | None = None) -> None:
        self._backend = backend
        spawning = multiprocessing.get_context("spawn")
        self._process = beside._process if beside else ProcessPoolExecutor(1, spawning)

    def __enter__(self) -> Self:
        # Wait out the imports, which would otherwise run beside another worker's measurement.
        self._process.submit(_start, self._backend).result()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.shutdown()

    def call(
        self, method: Callable[Concatenate[Bench, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        return self._process.submit(_call, self._backend, method, *args, **kwargs).result()


_benches: dict[str, Bench] = {}  # Filled only inside a worker's process.


def _start(backend: str) -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    _benches[backend] = Bench(backend)


def _call(backend: str, method: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    return method(_benches[backend], *args, **kwargs)
