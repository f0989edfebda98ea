"""The speed targets for training, and the rows that hold measurements against them."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.backends import PEERS
from benchmarks.rows import Row, at_least, at_most
from benchmarks.timing import paired_ratio
from benchmarks.training import RUN, RUN_STEPS, Measurements


class _Targets(NamedTuple):
    run_time_over_jax: float
    run_speed_over_tensorflow: float
    run_steps_speed_over_jax: float


_TARGETS = {
    "linreg": _Targets(1.5, 10, 50),
    "iris": _Targets(1.25, 8, 3),
    "rnn": _Targets(1.1, 2.5, 1.5),
    "mlp": _Targets(1.1, 1.25, 0.9),
    "cnn": _Targets(0.6, 1, 1.5),
    "embed": _Targets(0.05, 1.5, 20),
}
_TIME_OVER_FASTEST = {"convnet": 0.9, "resnet": 1, "separable": 1.1, "lstm": 0.8, "attention": 0.9}
_PREDICTION_TIME_OVER_FASTEST = 1
_RUN_SPEED_OVER_PYTORCH = 1
_RUN_STEPS_TIME_OVER_RUN = 1.1
_FIRST_STEP_TIME_OVER_JAX = 1.5
_FIRST_STEP_EXTRA_SECONDS = 0.2


def training_rows(model_name: str, measured: Measurements) -> Iterator[Row]:
    """One row per ratio whose peer was measured. Resized and extra models have no targets."""
    targets = _TARGETS.get(model_name)
    jax_time, tensorflow_speed, jax_speed = (None, None, None)
    if targets:
        jax_time = at_most(targets.run_time_over_jax)
        tensorflow_speed = at_least(targets.run_speed_over_tensorflow)
        jax_speed = at_least(targets.run_steps_speed_over_jax)
    steps = measured.step_seconds
    for name, numerator, denominator, target in [
        ("run, time / JAX's", RUN, "jax", jax_time),
        ("run, speed / TensorFlow's", "tensorflow", RUN, tensorflow_speed),
        ("run, speed / PyTorch's", "pytorch", RUN, at_least(_RUN_SPEED_OVER_PYTORCH)),
        ("run_steps, speed / JAX's", "jax", RUN_STEPS, jax_speed),
        ("run_steps, time / run's", RUN_STEPS, RUN, at_most(_RUN_STEPS_TIME_OVER_RUN)),
    ]:
        if numerator in steps and denominator in steps:
            ratio = paired_ratio(steps[numerator], steps[denominator])
            yield Row(name, ratio, target if targets else None)

    if measured.prediction_seconds:
        yield from _rows_over_fastest(model_name, measured)

    first = measured.first_step_seconds
    if "jax" in first:
        bound = _FIRST_STEP_TIME_OVER_JAX + _FIRST_STEP_EXTRA_SECONDS / median(first["jax"])
        yield Row(
            "build, compile and first step, time / JAX's",
            paired_ratio(first[RUN], first["jax"]),
            at_most(bound) if targets else None,
        )


def _rows_over_fastest(model_name: str, measured: Measurements) -> Iterator[Row]:
    passes = {"run": (measured.step_seconds, _TIME_OVER_FASTEST.get(model_name))}
    for batch, seconds in measured.prediction_seconds.items():
        passes[f"predicting {batch}"] = seconds, _PREDICTION_TIME_OVER_FASTEST
    for name, (seconds, bound) in passes.items():
        if ratios := [paired_ratio(seconds[RUN], seconds[p]) for p in PEERS if p in seconds]:
            target = at_most(bound) if bound and model_name in _TIME_OVER_FASTEST else None
            yield Row(f"{name}, time / the fastest peer's", max(ratios), target)
