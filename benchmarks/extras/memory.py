"""Memory stays flat: the peak after all the work, over the peak after its first half."""

import resource
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import in_new_process

Round = Callable[[int], object]


def measure(quick: bool) -> Iterator[Row]:
    for what, prepare, rounds in [
        ("steps", _steps, 100_000),
        ("feed shapes in inference", _inference, 5000),
        ("feed shapes in training", _feed_shapes, 500 if quick else 5000),
        ("graphs built and dropped", _graphs, 1000),
    ]:
        rounds //= 2 if quick else 1
        growth = in_new_process(_growth, prepare, rounds)
        yield Row(f"{rounds:,} {what}, peak memory / half as many", growth, at_most(1.05))


def _growth(prepare: Callable[[], Round], rounds: int) -> float:
    warnings.filterwarnings("ignore", "most of this loop's time goes into compiling")
    work, peaks = prepare(), []
    for half in (range(rounds // 2), range(rounds // 2, rounds)):
        for number in half:
            work(number)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return peaks[1] / peaks[0]


def _training(sess: ts.Session, width: int = 8) -> Callable[[int], object]:
    """A function that trains on a batch of the given number of rows."""
    x, w = ts.placeholder("float32", [None, width]), ts.variable(np.ones((width, width), "f"))
    loss = ts.reduce_mean(ts.square(x @ w))
    train = ts.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
    sess.run(ts.global_variables_initializer())
    return lambda rows: sess.run(loss, train, feed_dict={x: np.ones((rows, width), "f")})


def _steps() -> Round:
    step = _training(ts.session())
    return lambda _: step(4)


def _feed_shapes() -> Round:
    step = _training(ts.session())
    return lambda number: step(number + 1)


def _inference() -> Round:
    x, sess = ts.placeholder("float32", [None, 8]), ts.session()
    mean = ts.reduce_mean(ts.tanh(x @ np.ones((8, 8), "f")))
    return lambda number: sess.run(mean, feed_dict={x: np.ones((number + 1, 8), "f")})


def _graphs() -> Round:
    sess = ts.session()

    def build_and_train(_: int) -> None:
        with ts.graph().as_default():
            _training(sess, width=256)(4)

    return build_and_train
