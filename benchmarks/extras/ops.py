"""Single ops and their gradients, over the shapes of well-known networks, beside TensorFlow."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

import numpy as np

from benchmarks.backends import OURS, is_installed
from benchmarks.backends.graph_code import Tensor
from benchmarks.layers import CASES
from benchmarks.models import Shape
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns
from benchmarks.training import Effort, sampler
from benchmarks.worker import Bench, Worker

_LIBRARIES = {OURS: "tensorstream_jax", "tensorflow": "tensorflow.compat.v1"}
_PASSES = ("forward", "input's gradient", "weights' gradient")


def measure(quick: bool, names: Iterable[str] = CASES) -> Iterator[Row]:
    if not is_installed("tensorflow"):
        return
    effort = Effort(rounds=3 if quick else 7, sample_seconds=0.02, first_step_rounds=0)
    with Worker(OURS) as ours, Worker("tensorflow") as theirs:
        workers = dict(zip(_LIBRARIES.values(), (ours, theirs)))
        for name in names:
            for index, title in enumerate(_PASSES[: 1 + len(CASES[name].shapes)]):
                results = [w.call(_result, library, name, index) for library, w in workers.items()]
                if not np.allclose(*results, rtol=0, atol=1e-3 * np.abs(results[1]).max()):
                    raise RuntimeError(f"the libraries disagree on the {title} of {name}")
                samplers = {
                    library: sampler(partial(worker.call, _time, library, name, index), effort)
                    for library, worker in workers.items()
                }
                ratio = paired_ratio(*take_turns(samplers, effort.rounds).values())
                yield Row(f"{name}, {title}, time / TensorFlow's", ratio, at_most(2))


def _result(_: Bench, library: str, name: str, index: int) -> np.ndarray:
    return _passes(library, name)[index]().ravel()[::7]


def _time(_: Bench, library: str, name: str, index: int, calls: int) -> float:
    run = _passes(library, name)[index]
    return sum(seconds_taken(run) for _ in range(calls))


@lru_cache(maxsize=1)
def _passes(library: str, name: str) -> list[Callable[[], np.ndarray]]:
    """Operands are variables, which neither library copies at each run or can fold."""
    tf, case, rng = importlib.import_module(library), CASES[name], np.random.default_rng(0)
    with tf.Graph().as_default():

        def variable(shape: Shape) -> Tensor:
            name = f"operand_{len(tf.global_variables())}"
            return tf.get_variable(name, initializer=rng.standard_normal(shape, np.float32))

        operands = list(map(variable, case.shapes))
        output = case.build(tf, *operands)
        weighted = output * variable(tuple(output.shape.as_list()))
        session = tf.Session()
        session.run(tf.global_variables_initializer())
        gradients = [tf.gradients(weighted, [operand])[0] for operand in operands[:2]]
        return [partial(session.run, fetch) for fetch in (output, *gradients)]
