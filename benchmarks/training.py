"""Measures one model on all backends."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from benchmarks.backends import OURS
from benchmarks.models import Model
from benchmarks.timing import paired_ratio, take_turns
from benchmarks.worker import Bench, Losses, Worker

# Ours competes twice. The other contenders go by their backends' names.
RUN = "run"
RUN_STEPS = "run_steps"


class Effort(NamedTuple):
    rounds: int
    sample_seconds: float
    first_step_rounds: int


THOROUGH = Effort(rounds=21, sample_seconds=0.15, first_step_rounds=3)
QUICK = Effort(rounds=5, sample_seconds=0.05, first_step_rounds=1)


@dataclass(frozen=True)
class Measurements:
    """Raw samples by contender; equal positions belong to one round."""

    step_seconds: dict[str, list[float]]
    first_step_seconds: dict[str, list[float]]
    losses: dict[str, Losses]
    prediction_seconds: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """By the batch's description first."""

    def speedup(self, contender: str, over: str) -> float:
        return paired_ratio(self.step_seconds[over], self.step_seconds[contender])

    def dissenters(self) -> list[str]:
        """The contenders that do not compute what `run` does."""
        return [name for name, own in self.losses.items() if not _agree(own, self.losses[RUN])]


def measure(model: Model, workers: Mapping[str, Worker], effort: Effort) -> Measurements:
    ours = workers[OURS]
    contenders = {RUN if name == OURS else name: worker for name, worker in workers.items()}
    losses = {name: worker.call(Bench.losses, model, False) for name, worker in contenders.items()}
    losses[RUN_STEPS] = ours.call(Bench.losses, model, True)

    for worker in workers.values():
        worker.call(Bench.load, model)
    samplers = {
        name: sampler(partial(worker.call, Bench.time_steps), effort)
        for name, worker in contenders.items()
    }
    samplers[RUN_STEPS] = sampler(partial(ours.call, Bench.time_run_steps), effort, model.steps)

    def predictions(rows: int | None) -> dict[str, list[float]]:
        samplers = {
            name: sampler(partial(worker.call, Bench.time_predictions, rows), effort)
            for name, worker in contenders.items()
        }
        return take_turns(samplers, effort.rounds)

    first_steps = {
        contender: partial(_first_step_seconds, backend, model)
        for contender, backend in [(RUN, OURS), ("jax", "jax")]
        if backend in workers and effort.first_step_rounds
    }
    return Measurements(
        take_turns(samplers, effort.rounds),
        take_turns(first_steps, effort.first_step_rounds),
        losses,
        {"one example": predictions(1), "a batch": predictions(None)} if model.serves else {},
    )


def sampler(
    time_calls: Callable[[int], float], effort: Effort, steps_per_call: int = 1
) -> Callable[[], float]:
    """Find how many calls fill a sample; return a function that gives the seconds per step."""
    time_calls(2)  # Compiles.
    calls = 1
    while (seconds := time_calls(calls)) < effort.sample_seconds / 2:
        calls *= 2
    calls = math.ceil(calls * effort.sample_seconds / seconds)
    return lambda: time_calls(calls) / (calls * steps_per_call)


def _first_step_seconds(backend: str, model: Model) -> float:
    with Worker(backend) as worker:  # A new process has nothing compiled.
        return worker.call(Bench.load, model)


def _agree(first: Losses, second: Losses) -> bool:
    # A few steps barely move the loss, so its change is what shows that the updates are the same.
    # The slack is for Adam's epsilon, which the libraries add at different points.
    return math.isclose(first.before, second.before, rel_tol=1e-4) and math.isclose(
        first.after - first.before, second.after - second.before, rel_tol=0.02
    )
