import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.compilation import threads
from tensorstream_jax._runtime.storage import packing
from tests.checks import assert_same

pytestmark = pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="not needed on this JAX")


@pytest.fixture
def single_threaded(monkeypatch):
    """For each program, whether it was kept to one thread."""
    choices = []

    def record(stage, arguments):
        options = threads.compiler_options(stage, arguments)
        choices.append(options is not None)
        return options

    monkeypatch.setattr(packing, "compiler_options", record)
    return choices


def slope_of_product(a, b):
    with ts.graph().as_default():
        x, y = ts.placeholder("float32"), ts.placeholder("float32")
        total = ts.cond(ts.reduce_sum(x * x) > 0, lambda: ts.reduce_sum(ts.tanh(x @ y)), 0.0)
        return ts.session(devices="cpu").run(ts.gradients(total, [x, y]), {x: a, y: b})


@pytest.mark.parametrize("seed", range(3))
def test_one_thread_gives_the_same_results(monkeypatch, single_threaded, seed):
    random = np.random.default_rng(seed)
    rows, inner, columns = random.integers(1, 64, 3)
    operands = random.normal(size=(rows, inner)), random.normal(size=(inner, columns))
    alone = slope_of_product(*operands)
    monkeypatch.setattr(threads, "TINY", 0)
    assert_same(alone, slope_of_product(*operands), 1e-3)
    assert single_threaded == [True, False]


def test_a_large_value_keeps_all_threads_even_inside_a_branch(single_threaded):
    slope_of_product(np.ones((100, 1)), np.ones((1, 100)))
    assert single_threaded == [False]
