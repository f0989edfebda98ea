"""Waits for new work: a whole job's time in a fresh process, over TensorFlow's."""

import importlib
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from benchmarks import jobs
from benchmarks.backends import BACKENDS, is_installed
from benchmarks.backends.graph_code import GraphTrainer, Library
from benchmarks.models import parse_model
from benchmarks.rows import Row, at_most
from benchmarks.timing import in_new_process, paired_ratio, take_turns

Job = Callable[[Library], float]


def _training(model: str) -> Job:
    return partial(jobs.training, model=replace(parse_model(model), steps=16), steps=100)


def _lstm(sizes: str = "") -> Job:
    return partial(jobs.training, model=parse_model(f"lstm:{sizes}"), steps=20)


# Each job, its target, and the same job at other sizes, for which the target holds too.
JOBS: dict[str, tuple[float, Job, Job]] = {
    "expressions run once": (3, jobs.expressions, partial(jobs.expressions, count=40, size=24)),
    "random initializers": (3, jobs.initializers, partial(jobs.initializers, count=50, width=30)),
    "layers and their gradients": (3, jobs.layers, partial(jobs.layers, depth=12, width=128)),
    "growing sequence": (10, jobs.growing, partial(jobs.growing, length=100, width=96, blocks=3)),
    "iris, 100 steps": (1.5, _training("iris"), _training("iris:batch=4,widths=8x100x5")),
    "rnn, 100 steps": (1, _training("rnn"), _training("rnn:batch=8,state=16,length=30")),
    "mlp, 100 steps": (1.1, _training("mlp"), _training("mlp:batch=64,widths=500x400x200x10")),
    "lstm, 20 steps": (1.25, _lstm(), _lstm("batch=32,length=12,state=64")),
    "longer, wider lstm": (1.5, _lstm("length=50,state=256"), _lstm("batch=16,length=200")),
}


def measure(quick: bool) -> Iterator[Row]:
    lengths = {str(n): partial(in_new_process, _compile_time, n) for n in (200, 20)}
    ratio = paired_ratio(*take_turns(lengths, 1 if quick else 3).values())
    yield Row("compiling an lstm of 200 steps, time / of 20", ratio, at_most(1.5))
    if not is_installed("tensorflow"):
        return
    yield Row("training on 40 batch sizes, time / TensorFlow's", _ratio(jobs.batch_sizes, quick))
    for name, (target, job, resized) in JOBS.items():
        yield Row(f"{name}, time / TensorFlow's", _ratio(job, quick), at_most(target))
        if not quick:
            yield Row("  the same at other sizes", _ratio(resized, quick), at_most(target))


def _compile_time(length: int) -> float:
    model, tf = parse_model(f"lstm:length={length}"), importlib.import_module("tensorstream_jax")
    trainer, (inputs, labels) = GraphTrainer(tf, model, model.initial_weights()), model.data()
    trainer.step(inputs[0], labels[0])
    return trainer.session.compilation_report().seconds


def _ratio(job: Job, quick: bool) -> float:
    results: list[float] = []

    def sample(library: str) -> float:
        seconds, result = in_new_process(time_job, library, job)
        results.append(result)
        return seconds

    libraries = "tensorstream_jax", "tensorflow.compat.v1"
    samples = take_turns({name: partial(sample, name) for name in libraries}, 1 if quick else 3)
    # The tolerance is for the deviation of random draws, which the libraries do not share.
    if not math.isclose(min(results), max(results), rel_tol=0.1):
        raise RuntimeError(f"the libraries disagree on {job}: {results}")
    return paired_ratio(*samples.values())


def time_job(library: str, job: Job) -> tuple[float, float]:
    """The seconds that a job takes after the import and one trivial run, and its result."""
    warnings.filterwarnings("ignore", "most of this loop's time goes into compiling")
    tf = importlib.import_module(library)
    if library == "tensorflow.compat.v1":
        importlib.import_module(BACKENDS["tensorflow"].module).start()  # Quiet, and without TF32.
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32)
        tf.Session().run(x + 1, feed_dict={x: 1})
    with tf.Graph().as_default():
        start = time.perf_counter()
        result = job(tf)
        return time.perf_counter() - start, result
