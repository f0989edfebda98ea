"""What a `run` from Ruby costs beyond the same one from Python."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import Any

import tensorstream_jax as ts
from benchmarks.backends.ours import Trainer
from benchmarks.models import parse_model
from benchmarks.rows import Row, at_least, at_most
from benchmarks.timing import seconds_taken, take_turns

Feed = dict[ts.Tensor, Any]
Ruby = Callable[[str, int], float]

_ALLOWED_SECONDS, _ALLOWED_SHARE = 100e-6, 1.5
_SECONDS_PER_SAMPLE = 0.1
# Reported for the gem, which does not run here: so these two ratios are not from one run.
_GEMS_SECONDS_AND_TARGET = {"iris step": (5.4e-3, 20), "mlp step": (13, 1000)}


def measure(quick: bool) -> Iterator[Row]:
    if not shutil.which("ruby"):
        return
    for name, job in _jobs():
        with _in_ruby(*job) as ruby:
            yield from _times(name, partial(_python_seconds, *job), ruby, 5 if quick else 21)
            if name == "linreg step":
                half, whole = (_memory_after(ruby, 5_000 if quick else 50_000) for _ in range(2))
                text = "runs from Ruby, memory of both processes at the end / at half-way"
                yield Row(f"{10 if quick else 100},000 {text}", whole / half, at_most(1.05))


def _times(name: str, python: Callable[[int], float], ruby: Ruby, rounds: int) -> Iterator[Row]:
    python(20), ruby("run", 20)  # Both compile.
    calls = round(_SECONDS_PER_SAMPLE / ruby("run", 20)) + 1
    samplers = {work: partial(ruby, work, calls) for work in ("run", "convert")}
    samples = take_turns({"python": partial(python, calls), **samplers}, rounds)
    shares = [
        (far - near) / (_ALLOWED_SECONDS + _ALLOWED_SHARE * convert)
        for near, far, convert in zip(*samples.values())
    ]
    near, far, convert = (f"{1e6 * median(own):,.0f}" for own in samples.values())
    times = f"{far} µs from Ruby, {near} from Python, {convert} to convert"
    yield Row(f"{name} ({times}), extra time / that allowed", median(shares), at_most(1))
    if name in _GEMS_SECONDS_AND_TARGET:
        seconds, target = _GEMS_SECONDS_AND_TARGET[name]
        speed = seconds / median(samples["run"])
        yield Row(f"{name} from Ruby, speed / the gem's reported one", speed, at_least(target))


def _memory_after(ruby: Ruby, runs: int) -> float:
    ruby("drop", runs)
    return ruby("memory", 0)


def _jobs() -> Iterator[tuple[str, tuple[ts.Session, list[ts.Tensor], Feed]]]:
    for name in ("linreg", "iris", "mlp"):
        model = parse_model(name)
        trainer = Trainer(model, model.initial_weights())
        network, (inputs, labels) = trainer.network, model.data()
        feed = {network.inputs: inputs[0, ...], network.labels: labels[0, ...]}
        yield f"{name} step", (trainer.session, trainer.fetches, feed)
    yield "200,000 weights fetched", (trainer.session, [trainer.variables[0].op], {})


def _python_seconds(session: ts.Session, fetches: list[ts.Tensor], feed: Feed, calls: int) -> float:
    def work() -> None:
        for _ in range(calls):
            session.run(fetches, feed_dict=feed)

    return seconds_taken(work) / calls


@contextmanager
def _in_ruby(session: ts.Session, fetches: list[ts.Tensor], feed: Feed) -> Iterator[Ruby]:
    """The same graph, weights and feeds, in a Ruby process."""
    with tempfile.TemporaryDirectory() as folder, fetches[0].graph.as_default():
        ts.train.Saver().save(session, folder)
        values = {key.name: value.tolist() for key, value in feed.items()}
        job = {"fetches": [tensor.name for tensor in fetches], "feed": values}
        Path(folder, "job.json").write_text(json.dumps(job))
        script = Path(__file__).with_suffix(".rb")
        command = [sys.executable, "-m", "tensorstream_jax", "ruby", str(script), folder]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:

            def ask(work: str, calls: int) -> float:
                print(work, calls, file=process.stdin, flush=True)
                assert process.stdout is not None
                return float(process.stdout.readline())

            yield ask
