"""The effort follows from what a stage computes, and changes at most the last digits."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.compilation import effort, programs, tuning
from tests.checks import assert_same

pytestmark = pytest.mark.cpu_only("an accelerator has one effort and no tuning")


@pytest.fixture
def chosen(monkeypatch):
    """The options of each stage."""
    choices = []

    def record(stage, work):
        choices.append(effort.steady_options(stage, work))
        return choices[-1]

    monkeypatch.setattr(programs, "steady_options", record)
    return choices


def descent(x):
    return ts.train.GradientDescentOptimizer(0.1).minimize(ts.tanh(x * ts.variable(1.0)))


@pytest.mark.parametrize(
    ("build", "size", "level"),
    [
        (ts.tanh, 10, 0),
        (ts.tanh, effort.LIGHT, 0),
        (ts.tanh, effort.LIGHT + 1, None),
        (lambda x: ts.tanh(x[:10]), effort.LIGHT + 1, 0),
        (lambda x: ts.gradients(ts.tanh(x), [x]), effort.LIGHT // 2, 0),
        (lambda x: ts.variable(np.zeros(10, "f")).assign(x), 10, 0),
        (descent, 10, 1),
        (descent, effort.TINY + 1, None),
        (lambda x: x + ts.random_normal([]), 10, 1),
        (lambda x: ts.scan(lambda total, row: total + row, x), 10, 1),
    ],
)
def test_the_level_of_optimisation(sess, chosen, build, size, level):
    x = ts.placeholder("float32")
    fetch = build(x)
    sess.run(ts.global_variables_initializer())
    sess.run(fetch, feed_dict={x: np.ones(size)})
    assert chosen[-1].get("xla_backend_optimization_level") == level


def slope_of_product(a, b):
    with ts.graph().as_default():
        x, y = ts.placeholder("float32"), ts.placeholder("float32")
        total = ts.cond(ts.reduce_sum(x * x) > 0, lambda: ts.reduce_sum(ts.tanh(x @ y)), 0.0)
        return ts.session(devices="cpu").run(ts.gradients(total, [x, y]), {x: a, y: b})


@pytest.mark.parametrize("seed", range(2))
def test_the_least_effort_gives_the_results_of_the_full(monkeypatch, chosen, seed):
    random = np.random.default_rng(seed)
    rows, inner, columns = random.integers(1, 64, 3)
    operands = random.normal(size=(rows, inner)), random.normal(size=(inner, columns))
    quick = slope_of_product(*operands)
    monkeypatch.setattr(effort, "TINY", 0)
    monkeypatch.setattr(effort, "LIGHT_GRADIENT", 0)
    assert_same(quick, slope_of_product(*operands), 1e-3)
    assert chosen[0].items() >= effort.QUICK.items()
    assert chosen[1] == effort.FULL


def test_a_large_value_keeps_all_threads_even_inside_a_branch(chosen):
    slope_of_product(np.ones((100, 1)), np.ones((1, 100)))
    assert chosen == [effort.QUICK]


@pytest.mark.skipif(not tuning.WAS_MEASURED, reason="XLA's own choice stands")
@pytest.mark.parametrize(
    ("build", "dots", "schedules"),
    [
        (lambda x: x @ x, False, False),
        (lambda x: ts.tile(x, [4, 4]), False, True),
        (lambda x: ts.matmul(x, x, transpose_b=True), None, False),
        (lambda x: ts.gradients(x @ x, x), None, False),
        (
            lambda x: ts.nn.conv2d(x[None, :, :, None], x[:2, :2, None, None], [1] * 4, "SAME"),
            False,
            True,
        ),
        (
            lambda x: ts.nn.conv2d(
                ts.transpose(x)[None, :, :, None], x[:2, :2, None, None], [1] * 4, "SAME"
            ),
            True,
            True,
        ),
    ],
)
def test_the_tuning_of_large_stages(sess, chosen, build, dots, schedules):
    x = ts.placeholder("float32")
    sess.run(ts.tanh(build(x)), feed_dict={x: np.ones((800, 800))})
    kept = chosen[-1].get("xla_cpu_experimental_ynn_fusion_type")
    assert (kept and "DOT" in kept) is dots
    assert ("xla_cpu_scheduler_type" in chosen[-1]) is schedules
