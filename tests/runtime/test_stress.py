"""Threads, interrupts and very large graphs."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.graph import scopes_of


def test_eight_threads_share_a_session_and_lose_no_update(sess):
    a, b = ts.variable(0), ts.variable(np.zeros(500, np.int32))
    step = [a.assign_add(1), b.assign_add(1)]
    sess.run(ts.global_variables_initializer())

    def work(thread):
        seen = []
        for _ in range(100):
            count, counts = (
                sess.run(step) if thread % 2 else [r[0] for r in sess.run_steps(step, steps=1)]
            )
            assert (counts == count).all()
            assert b.read_value()[0] >= count
            seen.append(count)
        return seen

    with ThreadPoolExecutor(8) as pool:
        assert sorted(np.concatenate(list(pool.map(work, range(8))))) == list(range(1, 801))


def test_threads_build_and_run_separate_graphs_at_once(sess):
    def work(thread):
        ts.reset_default_graph()
        with ts.variable_scope(f"thread{thread}"):
            total = v = ts.get_variable("v", initializer=thread)
            for _ in range(300):
                total += 1
        sess.run(ts.global_variables_initializer())
        return sess.run(total), total.name, ts.global_variables() == [v]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    assert results == [(n + 300, f"thread{n}/add_299", True) for n in range(8)]


@pytest.fixture
def interrupt_after():
    """Raises `KeyboardInterrupt` from a signal handler, as Ctrl-C does."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs a POSIX timer")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds, again=0: signal.setitimer(signal.ITIMER_REAL, seconds, again)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


# An interrupt that strikes in a finalizer is dropped, with a warning.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("how", ["run", "staged run", "run_steps", "fit"])
def test_interrupts_at_random_moments_leave_a_whole_step(sess, interrupt_after, how):
    x, size = ts.placeholder("float32", [None]), ts.placeholder("int32", [])
    variables = [ts.variable(np.zeros(n, np.int64)) for n in (1, 50, 2000)]
    one = ts.cast(ts.reduce_mean(ts.reshape(x, [size]) if how == "staged run" else x), "int64")
    with scopes_of(ts.get_default_graph()).changed(internal=True):  # Packed, as slots are.
        variables += [ts.variable(np.zeros(n, "f")) for n in (1, 2, 3)]
    step = ts.group([v.assign_add(ts.cast(one, v.dtype)) for v in variables])
    data = np.ones((50, 4), "f")
    work = {
        "run": lambda: sess.run(step, feed_dict={x: data[0]}),
        "staged run": lambda: sess.run(step, feed_dict={x: data[0], size: 4}),
        "run_steps": lambda: sess.run_steps(step, step_feeds={x: data}),
        "fit": lambda: ts.train.fit(sess, step, {x: data.ravel()}, batch_size=4, progress=False),
    }[how]
    sess.run(ts.global_variables_initializer())
    work()
    moments, count = random.Random(0), 0
    for _ in range(100):
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            interrupt_after(moments.uniform(1e-4, 3e-3), again=0.5)
            while True:
                work()
        interrupt_after(0)
        (steps,) = set(np.concatenate(sess.run(variables)))
        assert steps >= count
        assert not jax.config.jax_enable_x64
        count = steps
    work()
    assert variables[0].read_value() > count > 0


def test_an_interrupt_in_a_first_call_loses_nothing(sess, monkeypatch):
    v = ts.variable(np.ones(100, "f"))
    sess.run(v.initializer)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tensorstream_jax._runtime.storage.donation.computed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sess.run(v.assign_add(1.0))
    assert (v.read_value() == 1).all()


@pytest.mark.slow
def test_a_chain_of_100000_nodes_is_differentiated_and_run(sess):
    y = x = ts.placeholder("float32", [])
    for _ in range(100_000):
        y = ts.identity(y)
    y = y * y
    assert sess.run(y, *ts.gradients(y, [x]), feed_dict={x: 3.0}) == [9, 6]


@pytest.mark.slow
def test_5000_arithmetic_ops_are_differentiated_and_run(sess):
    y = x = ts.placeholder("float64", [])
    for _ in range(2500):
        y = y * 1.001 + 1.0
    growth = 1.001**2500
    value, slope = sess.run(y, *ts.gradients(y, [x]), feed_dict={x: 0.0})
    assert (value, slope) == pytest.approx(((growth - 1) / 0.001, growth))


def test_thousands_of_nested_known_branches_need_no_recursion(sess):
    y = ts.constant(7)
    for _ in range(3000):
        y = ts.cond(True, y, 0)
    assert sess.run(y) == 7
