"""What a repeated `run` costs beyond the jitted call, and what ops built in a loop cost."""

from collections.abc import Callable, Iterator
from statistics import median

import jax
import numpy as np

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns

_CALLS_PER_SAMPLE = 1000


def measure(quick: bool) -> Iterator[Row]:
    for count in (2, 200):
        samplers = {"run": _sampler(_run(count)), "jit": _sampler(_bare_call(count))}
        samples = take_turns(samplers, rounds=5 if quick else 21)
        ratio = paired_ratio(samples["run"], samples["jit"])
        yield Row(f"run with {count} variables, time / a bare jitted call's", ratio, at_most(1.5))

    with ts.graph().as_default(), ts.session() as sess:
        v = ts.variable(0.0)
        seconds = [
            seconds_taken(lambda i=i: sess.run(v.assign(float(i)) + 1.0)) for i in range(3000)
        ]
    ratio = median(seconds[-100:]) / median(seconds[10:110])
    yield Row(
        "building and running ops in a loop, time of round 3,000 / round 10", ratio, at_most(1.5)
    )


def _sampler(step: Callable[[], object]) -> Callable[[], float]:
    def work() -> None:
        for _ in range(_CALLS_PER_SAMPLE):
            step()

    work()
    return lambda: seconds_taken(work)


def _run(count: int) -> Callable[[], object]:
    sess, one = ts.session(), np.ones(4, "f")
    with ts.graph().as_default():
        x = ts.placeholder("float32", [4])
        updates = [ts.variable(one).assign_add(x) for _ in range(count)]
        fetches = [ts.group(updates), ts.reduce_sum(x)]
        sess.run(ts.global_variables_initializer())
    return lambda: sess.run(fetches, feed_dict={x: one})


def _bare_call(count: int) -> Callable[[], object]:
    one = np.ones(4, "f")
    state = [jax.numpy.ones(4) for _ in range(count)]
    update = jax.jit(lambda values, x: ([v + x for v in values], x.sum()), donate_argnums=0)

    def step() -> object:
        state[:], total = update(state, one)
        return np.asarray(total)

    return step
