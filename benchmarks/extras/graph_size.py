"""Costs grow no faster than the graph, and a repeated `run` does not see its size at all."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns

_UNRELATED_NODES = 100_000
_RUNS_PER_SAMPLE = 2000
_SAME_WITHIN_NOISE = at_most(1.1)


def measure(quick: bool) -> Iterator[Row]:
    nodes = 2000 if quick else 10_000
    for what, work in [
        ("building and running", _shape_arithmetic),
        ("building and differentiating", _identity_chain),
        ("building, saving and loading", _round_trip),
    ]:
        work(10)  # Starts the backend, and fills JAX's own caches.
        for unit, cost, rounds in [
            ("time", _seconds, 1 if quick else 3),
            ("memory", _peak_bytes, 1),
        ]:
            sizes = {"small": nodes, "large": 10 * nodes}
            samples = take_turns(
                {k: partial(cost, work, size) for k, size in sizes.items()}, rounds
            )
            ratio = paired_ratio(samples["large"], samples["small"])
            yield Row(f"{what} {10 * nodes:,} nodes, {unit} / a tenth's", ratio, at_most(12))

    samplers = {"alone": _repeated_run(0), "crowded": _repeated_run(_UNRELATED_NODES)}
    samples = take_turns(samplers, rounds=5 if quick else 21)
    ratio = paired_ratio(samples["crowded"], samples["alone"])
    yield Row(f"run beside {_UNRELATED_NODES:,} unrelated nodes, time", ratio, _SAME_WITHIN_NOISE)


def _seconds(work: Callable[[int], None], nodes: int) -> float:
    gc.collect()
    return seconds_taken(partial(work, nodes))


def _peak_bytes(work: Callable[[int], None], nodes: int) -> float:
    gc.collect()
    tracemalloc.start()
    try:
        work(nodes)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# These graphs leave XLA next to nothing to compile, so that the figures are our own code's.


def _shape_arithmetic(nodes: int) -> None:
    with ts.Graph().as_default():
        x = ts.placeholder(ts.float32, shape=[None])
        size = ts.shape(x)[0]
        for _ in range(nodes // 2):
            size = size + 1
        ts.session().run(size, feed_dict={x: [0.0]})


def _identity_chain(nodes: int) -> None:
    with ts.Graph().as_default():
        y = x = ts.placeholder(ts.float32, shape=[])
        for _ in range(nodes):
            y = ts.identity(y)
        ts.session().run(ts.gradients(y, [x]), feed_dict={x: 0.0})


def _round_trip(nodes: int) -> None:
    with ts.Graph().as_default():
        y = ts.placeholder(ts.float32, shape=[])
        for _ in range(nodes // 2):
            y = y + 1.0
    ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(y))


def _repeated_run(unrelated_nodes: int) -> Callable[[], float]:
    with ts.Graph().as_default():
        x = ts.placeholder(ts.float32, shape=[])
        for _ in range(unrelated_nodes):
            ts.negative(x)
        run = partial(ts.session().run, ts.square(x), feed_dict={x: 1.0})
    run()
    return lambda: seconds_taken(lambda: [run() for _ in range(_RUNS_PER_SAMPLE)])
