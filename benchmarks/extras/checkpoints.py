"""Saving and restoring weights take less time than compressing them, and little memory."""

import tempfile
import tracemalloc
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns


def measure(quick: bool) -> Iterator[Row]:
    megabytes = 10 if quick else 100
    # One large variable, which is the worst case for memory.
    weights = np.random.default_rng(0).standard_normal(megabytes * 250_000, np.float32)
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


def _peak_bytes(work: Callable[[], object]) -> int:
    """Counts what Python and NumPy allocate, but not the variable's own place on the device."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
