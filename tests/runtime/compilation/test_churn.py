"""Shapes that keep changing are not compiled fully, until they come back often enough."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.compilation import churn, programs
from tensorstream_jax._runtime.compilation.churn import MOST_MAKESHIFT_RUNS, STEADY_SHAPES
from tests.checks import assert_same

pytestmark = pytest.mark.cpu_only("an accelerator compiles every shape fully")


def rows(count):
    return np.random.default_rng(count).normal(size=(count, 8)).astype("f")


@pytest.fixture
def model(sess):
    x, w = ts.placeholder("float32", [None, 8], name="x"), ts.variable(rows(8))
    output = ts.nn.softmax(ts.tanh(x @ w))
    step = ts.train.MomentumOptimizer(0.1, 0.9).minimize(output[0, 0])
    sess.run(ts.global_variables_initializer())
    return x, output, step


def churned(sess, fetch, x):
    for count in range(1, STEADY_SHAPES + 1):
        sess.run(fetch, {x: rows(count)})


def test_inference_compiles_only_the_first_shapes_and_those_that_return(sess, model, compilations):
    x, output, _ = model
    for count in [*range(1, 40)] * 2:
        sess.run(output, {x: rows(count)})
    assert len(compilations) == STEADY_SHAPES
    results = [sess.run(output, {x: rows(50)}) for _ in range(MOST_MAKESHIFT_RUNS + 2)]
    assert len(compilations) == STEADY_SHAPES + 1
    assert_same(results[0], results[-1])
    assert_same(results[-1], ts.session().run(output, {x: rows(50)}), 0)


def test_fetches_that_are_made_in_the_loop_churn_too(sess, model, compilations):
    x, output, _ = model
    for count in range(1, 20):
        sess.run(ts.argmax(output, 1), {x: rows(count)})
    assert len(compilations) == STEADY_SHAPES


@pytest.mark.parametrize("made_first", [True, False])
def test_fetches_that_differ_only_in_constants_do_not_churn(sess, made_first):
    x = ts.placeholder("float32")
    fetches = (ts.exp(x[:length]) for length in range(1, STEADY_SHAPES + 3))
    for fetch in list(fetches) if made_first else fetches:
        before = sess.compilation_report().programs
        for _ in range(1 if made_first else 2):
            sess.run(fetch, {x: rows(9)})
        assert sess.compilation_report().programs > before


def test_sizes_that_come_from_values_churn_too(sess, compilations):
    x, length = ts.placeholder("float32", [30]), ts.placeholder("int32", [])
    total = ts.reduce_sum(ts.exp(x[:length]))
    totals = [sess.run(total, {x: np.zeros(30), length: n}) for n in range(1, 30)]
    assert totals == list(range(1, 30))
    assert len(compilations) <= STEADY_SHAPES + 1


def test_a_branch_that_the_host_chooses_is_no_churn(sess, compilations):
    x, which = ts.placeholder("float32", []), ts.placeholder("int32", [])
    # Results of different shapes leave the choice to the host.
    pairs = [(ts.equal(which, n), lambda n=n: ts.tanh(ts.fill([n + 1], x))) for n in range(6)]
    chosen = ts.case(pairs)
    for n in range(6):
        compilations.clear()
        assert len(sess.run(chosen, {x: 1, which: n})) == n + 1
        assert compilations


def test_training_is_compiled_quickly_and_then_fully(sess, model, monkeypatch):
    x, _, step = model
    churned(sess, step, x)
    levels, jit = [], jax.jit

    def record(function, compiler_options=None, **options):
        if compiler_options:
            levels.append(compiler_options["xla_backend_optimization_level"])
        return jit(function, compiler_options=compiler_options, **options)

    monkeypatch.setattr(jax, "jit", record)
    for _ in range(MOST_MAKESHIFT_RUNS - 1):
        sess.run(step, {x: rows(20)})
    assert levels == [0]
    for _ in range(3):
        sess.run(step, {x: rows(20)})
    assert levels == [0, 1]


def test_heavy_work_settles_sooner():
    history = churn.Churn()
    assert [history.charge("heavy", 200_000) for _ in range(2)] == [False, True]
    assert history.has_settled("heavy")
    assert not history.charge("light", 10)


def test_a_few_steps_on_new_shapes_compile_no_loop(sess, model, monkeypatch):
    x, output, _ = model
    churned(sess, output, x)
    monkeypatch.delattr(programs, "trace_stage")
    steps = sess.run_steps(output, step_feeds={x: [rows(9)] * 3})
    assert_same(steps[2], sess.run(output, {x: rows(9)}), 0)


def test_another_sessions_churn_changes_no_bits(sess, model):
    x, output, _ = model
    churned(sess, output, x)
    sess.run(output, {x: rows(60)})
    other = ts.session()
    results = {other.run(output, {x: rows(60)}).tobytes() for _ in range(2 * MOST_MAKESHIFT_RUNS)}
    assert len(results) == 1


@pytest.mark.slow
def test_a_new_process_gives_the_same_bits():
    script = """
import numpy as np, tensorstream_jax as ts
x, sess = ts.placeholder("float32"), ts.session()
y = ts.nn.softmax(ts.tanh(x * 0.3))
print([sess.run(y, {x: np.arange(n)}).tobytes() for n in [*range(9), *[99] * 70]])
"""
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


def test_jaxs_traces_are_swept_now_and_then(sess, model, monkeypatch):
    x, _, step = model
    sweeps = []
    monkeypatch.setattr(churn, "STEADY_SHAPES", 0)
    monkeypatch.setattr(churn, "SHAPES_BETWEEN_SWEEPS", 2)
    monkeypatch.setattr(jax, "clear_caches", lambda: sweeps.append(True))
    for count in (1, 1, 1, 2, 1, 2):
        sess.run(step, {x: rows(count)})
    assert len(sweeps) == 1
