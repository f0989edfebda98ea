"""Saving and restoring weights take less time than compressing them, and little memory.

Freezing them takes a few times as long as saving them.
"""

import tempfile
import time
import tracemalloc
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns


def measure(quick: bool) -> Iterator[Row]:
    megabytes = 10 if quick else 100
    # One large variable, which is the worst case for memory.
    weights = np.random.default_rng(0).standard_normal(megabytes * 250_000, np.float32)
    yield from _values_alone(weights, quick)
    yield from _with_an_initial_value(weights)
    yield from _freezing(weights[:2_500_000], quick)


def _values_alone(weights: np.ndarray, quick: bool) -> Iterator[Row]:
    megabytes = weights.nbytes // 10**6
    with ts.Graph().as_default(), ts.session() as sess, tempfile.TemporaryDirectory() as folder:
        variable = ts.get_variable("weights", shape=weights.shape)
        fed = ts.placeholder(ts.float32, weights.shape)
        sess.run(variable.assign(fed), feed_dict={fed: weights})
        saver, first = ts.train.Saver(), variable[0]

        def restore() -> None:
            saver.restore(sess, folder)
            sess.run(first)  # Puts the weights on the device.

        jobs = {"saving": partial(saver.save, sess, folder), "restoring": restore}
        for job in jobs.values():
            job()
        timed = {**jobs, "zlib": partial(zlib.compress, weights.data)}
        samplers = {name: partial(seconds_taken, job) for name, job in timed.items()}
        samples = take_turns(samplers, rounds=1 if quick else 3)
        for name, job in jobs.items():
            label = f"{name} {megabytes} MB of weights"
            time_ratio = paired_ratio(samples[name], samples["zlib"])
            yield Row(f"{label}, time against zlib.compress", time_ratio, at_most(1))
            memory_ratio = _peak_bytes(job) / weights.nbytes
            yield Row(f"{label}, extra memory against the weights", memory_ratio, at_most(4))


def _with_an_initial_value(weights: np.ndarray) -> Iterator[Row]:
    with ts.Graph().as_default(), ts.session() as sess, tempfile.TemporaryDirectory() as folder:
        sess.run(ts.variable(weights).initializer)
        ratio = _peak_bytes(partial(ts.train.Saver().save, sess, folder)) / weights.nbytes
    label = f"saving a graph with a {weights.nbytes // 10**6} MB initial value"
    yield Row(f"{label}, extra memory against the weights", ratio, at_most(4))


def _freezing(weights: np.ndarray, quick: bool) -> Iterator[Row]:
    with ts.Graph().as_default(), ts.session() as sess, tempfile.TemporaryDirectory() as parent:
        sess.run(ts.variable(weights).initializer)
        folder, saver = Path(parent, "model"), ts.train.Saver()
        saver.save(sess, folder)
        jobs = {
            "freezing": partial(ts.Freezer().convert, None, folder, Path(parent, "frozen.yaml")),
            "a first save": lambda: ts.train.Saver().save(sess, tempfile.mkdtemp(dir=parent)),
            "a later save": partial(saver.save, sess, folder),
        }
        samplers = {name: partial(_cpu_seconds, job) for name, job in jobs.items()}
        samples = take_turns(samplers, rounds=1 if quick else 5)
    for name, target in [("a first save", at_most(5)), ("a later save", None)]:
        ratio = paired_ratio(samples["freezing"], samples[name])
        yield Row(f"freezing 10 MB to YAML, CPU time against {name}", ratio, target)


def _cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _peak_bytes(work: Callable[[], object]) -> int:
    """Counts what Python and NumPy allocate, but not the variable's own place on the device."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
