"""Costs grow no faster than the graph, and a repeated `run` does not see its size at all."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns

_UNRELATED_NODES = 100_000
_RUNS_PER_SAMPLE = 2000
_SAME_WITHIN_NOISE = at_most(1.1)


def measure(quick: bool) -> Iterator[Row]:
    links = 1000 if quick else 5000
    _build_and_plan(10)  # Starts the backend.
    time_ratio = _growth(_seconds, links, rounds=1 if quick else 3)
    yield Row("building and planning 10× the graph, time", time_ratio, at_most(12))
    # A shorter chain than any above, so that no cached program serves it.
    memory_ratio = _growth(_peak_bytes, links // 2, rounds=1)
    yield Row("building and planning 10× the graph, memory", memory_ratio, at_most(12))

    samplers = {"alone": _repeated_run(0), "crowded": _repeated_run(_UNRELATED_NODES)}
    samples = take_turns(samplers, rounds=5 if quick else 21)
    ratio = paired_ratio(samples["crowded"], samples["alone"])
    yield Row(f"run beside {_UNRELATED_NODES:,} unrelated nodes, time", ratio, _SAME_WITHIN_NOISE)


def _growth(cost: Callable[[int], float], links: int, rounds: int) -> float:
    # Each round's chain is a link longer, or it would find its program in the cache.
    small, large = count(links), count(links)
    samplers = {"small": lambda: cost(next(small)), "large": lambda: cost(10 * next(large))}
    samples = take_turns(samplers, rounds)
    return paired_ratio(samples["large"], samples["small"])


def _seconds(links: int) -> float:
    gc.collect()
    return seconds_taken(partial(_build_and_plan, links))


def _peak_bytes(links: int) -> float:
    gc.collect()
    tracemalloc.start()
    try:
        _build_and_plan(links)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _build_and_plan(links: int) -> None:
    # Arithmetic on a shape stays on the host, which keeps XLA's compile time out of the figure.
    with ts.Graph().as_default():
        x = ts.placeholder(ts.float32, shape=[None])
        size: Any = ts.shape(x)[0]
        for _ in range(links):
            size = size + 1
        ts.session().run(size, feed_dict={x: [0.0]})


def _repeated_run(unrelated_nodes: int) -> Callable[[], float]:
    with ts.Graph().as_default():
        x = ts.placeholder(ts.float32, shape=[])
        for _ in range(unrelated_nodes):
            ts.negative(x)
        run = partial(ts.session().run, ts.square(x), feed_dict={x: 1.0})
    run()
    return lambda: seconds_taken(lambda: [run() for _ in range(_RUNS_PER_SAMPLE)])
