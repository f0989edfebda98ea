"""Initializers compile nothing per shape, and give the bits that a compiled draw gives."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.host.draws import CHUNK
from tests.checks import assert_same, run, sampled
from tests.ways import take_way

DRAWS = {
    "normal": lambda shape, dtype, a, b: ts.random_normal(shape, dtype, a, b),
    "truncated": lambda shape, dtype, a, b: ts.truncated_normal(shape, dtype, a, b),
    "uniform": lambda shape, dtype, a, b: ts.random_uniform(shape, None, dtype, a, a + b),
}


def assert_bits_are_those_compiled(monkeypatch, initial_values):
    ts.set_random_seed(5)
    variables = list(map(ts.variable, initial_values))
    on_host = run(variables)
    take_way(monkeypatch, "plain")
    for value, expected in zip(on_host, run(variables)):
        assert (value.shape, value.tobytes()) == (expected.shape, expected.tobytes())


@pytest.mark.parametrize("dtype", sampled(["float32", "float64"], 2))
@pytest.mark.parametrize("draw", DRAWS)
def test_draws(monkeypatch, draw, dtype):
    settings = [([], 0, 0.1), ([7, 9], 0.3, 1), ([CHUNK + 5], 0.3, 1.7), ([0, 2], 0, 0.1)]
    values = [DRAWS[draw](shape, dtype, a, b) for shape, a, b in settings]
    assert_bits_are_those_compiled(monkeypatch, values)


LATER_STEPS = [
    lambda: [ts.random_normal([99]) * 0.1, 3 - ts.random_normal([99]), ts.random_normal([99]) / 7],
    lambda: [ts.truncated_normal([99], stddev=0.3) * 0.1, ts.random_normal([99]) * ts.exp(0.3)],
    lambda: [ts.nn.l2_normalize(ts.random_normal([9, 11]))],
    lambda: [ts.random_normal([99], "float16", 0.3, 1.7)],
    lambda: [ts.random_uniform([9], None, "int32", 0, 5)],
]


@pytest.mark.parametrize("make", sampled(LATER_STEPS, 5))
def test_what_xla_would_merge_with_a_draw(monkeypatch, make):
    assert_bits_are_those_compiled(monkeypatch, make())


@pytest.mark.slow
def test_jaxs_other_order_of_random_bits(monkeypatch):
    with jax.threefry_partitionable(False):
        assert_bits_are_those_compiled(monkeypatch, [ts.random_normal([7, 9])])


@pytest.mark.cpu_only("an accelerator compiles its initializers")
def test_new_shapes_and_scales_compile_nothing(compilations):
    def initialise(size):
        with ts.graph().as_default():
            weights = ts.variable(ts.truncated_normal([size, 3], stddev=1 / size))
            ts.variable(ts.random_normal([size]) * (1 / size))
            ts.get_variable("glorot", shape=[3, size])
            ts.variable(weights.initialized_value() + ts.ones([size, 1]))
            ts.train.AdamOptimizer().minimize(weights)
            return run(weights)

    initialise(2)
    compilations.clear()
    assert initialise(700).shape == (700, 3)
    assert not compilations


def test_variables_share_no_memory_with_each_other_or_a_feed(sess):
    fed, x = np.ones(2048, "f"), ts.placeholder("float32", [2048])
    first, second = ts.variable(x), ts.variable(x)
    sess.run(ts.global_variables_initializer(), {x: fed})
    fed[:] = 5
    sess.run(first.assign_add(1.0))
    assert_same(sess.run(first, second), [np.full(2048, 2, "f"), np.ones(2048, "f")])


def test_a_failing_initializer_initialises_nothing(sess):
    good, _ = ts.variable(1.0), ts.variable(ts.gather(ts.ones([2000]), 2000))
    with pytest.raises(ts.errors.InvalidArgumentError, match="index 2000"):
        sess.run(ts.global_variables_initializer())
    with pytest.raises(ts.errors.FailedPreconditionError):
        sess.run(good)
