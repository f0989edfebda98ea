"""What a session gains from fewer digits: a training step's speed, over that in float32."""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice

import tensorstream_jax as ts
from benchmarks.backends.ours import Trainer
from benchmarks.models import Model, parse_model
from benchmarks.rows import Row
from benchmarks.timing import paired_ratio, seconds_taken, take_turns
from benchmarks.training import QUICK, THOROUGH, sampler

_NARROWER = ("tf32", "bfloat16", "mixed_bfloat16")


def measure(quick: bool, names: Iterable[str] = ("large", "resnet", "attention")) -> Iterator[Row]:
    effort = QUICK if quick else THOROUGH
    for name in names:
        samplers = {
            precision: sampler(_step_timer(parse_model(name), precision), effort)
            for precision in ("float32", *_NARROWER)
        }
        seconds = take_turns(samplers, effort.rounds)
        for precision in _NARROWER:
            speed = paired_ratio(seconds["float32"], seconds[precision])
            yield Row(f"{name} in {precision}, speed / in float32", speed)


def _step_timer(model: Model, precision: str) -> Callable[[int], float]:
    trainer, batches = Trainer(model, model.initial_weights()), list(zip(*model.data()))
    trainer.session = ts.session(precision=precision)

    def work(calls: int) -> None:
        for batch in islice(cycle(batches), calls):
            trainer.step(*batch)
        trainer.wait()

    return lambda calls: seconds_taken(lambda: work(calls))
