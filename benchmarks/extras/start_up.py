"""The first run: with a large constant, and in a second process with JAX's persistent cache."""

import tempfile
from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import tensorstream_jax as ts
from benchmarks.backends.ours import Trainer
from benchmarks.models import MODELS
from benchmarks.rows import Row, at_most
from benchmarks.timing import in_new_process, paired_ratio, seconds_taken, take_turns


def measure(quick: bool) -> Iterator[Row]:
    sizes = {"large": 100_000, "small": 2000}  # Less would be compiled at a lower effort.
    samplers = {name: partial(_first_lookup, rows) for name, rows in sizes.items()}
    samples = take_turns(samplers, rounds=3 if quick else 9)
    ratio = paired_ratio(samples["large"], samples["small"])
    yield Row("first run with a 25 MB constant, time / with a 0.5 MB one", ratio, at_most(1.5))

    first, second = [], []
    for _ in range(1 if quick else 3):
        with tempfile.TemporaryDirectory() as cache:
            first.append(in_new_process(_first_step, cache))
            second.append(in_new_process(_first_step, cache))
    ratio = paired_ratio(second, first)
    yield Row("rnn's first step from the persistent cache, time / without", ratio, at_most(1))


def _first_lookup(rows: int) -> float:
    with ts.graph().as_default(), ts.session() as sess:
        ids, table = ts.placeholder("int32", [2]), ts.constant(np.ones((rows, 64), "f"))
        total = ts.reduce_sum(ts.gather(ts.tanh(table), ids))
        return seconds_taken(lambda: sess.run(total, feed_dict={ids: [0, 1]}))


def _first_step(cache: str) -> float:
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.devices()  # Starting the backend is no part of the figure.
    model = MODELS["rnn"]
    weights, (inputs, labels) = model.initial_weights(), model.data()
    return seconds_taken(lambda: Trainer(model, weights).step(inputs[0], labels[0]))
