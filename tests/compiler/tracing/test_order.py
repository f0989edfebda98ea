"""The order of reads, writes and effects within one run."""

import pytest

import tensorstream_jax as ts
from tests.checks import run


def test_a_variable_is_read_once_at_first_need():
    v = ts.variable(1.0)
    assert run(v, v.assign_add(1.0), v * 1.0) == [1, 2, 1]
    assert run(v.assign_add(1.0), v) == [2, 2]


def test_assign_add_uses_the_stored_value():
    v = ts.variable(1.0)
    assert run(v, v.assign_add(1.0), v.assign_add(1.0)) == [1, 2, 3]


def test_each_node_runs_once():
    v = ts.variable(0)
    bump, noise = v.assign_add(1), ts.random_uniform([])
    assert run(bump + bump, bump, noise - noise) == [2, 1, 0]


def test_a_step_reports_the_loss_and_weights_from_before_it():
    v = ts.variable(3.0)
    loss = v * v
    train = ts.train.GradientDescentOptimizer(0.25).minimize(loss)
    assert run(train, loss, v) == [None, 9, 3]
    assert v.read_value() == 1.5


def test_control_dependencies_read_afresh():
    v = ts.variable(1.0)
    with ts.control_dependencies([v.assign(5.0)]):
        fresh = v * 2.0
    assert run(v, fresh, v + 0.0) == [1, 10, 1]


def test_a_fresh_read_is_differentiated_at_the_value_it_saw():
    v = ts.variable(1.0)
    before = v * v
    with ts.control_dependencies([v.assign(5.0)]):
        after = v * v
    with ts.control_dependencies([after]):
        overwritten = v.assign(100.0)
    total = before + after
    assert run(total, overwritten, *ts.gradients(total, [v])) == [26, 100, 2 + 10]


def test_an_initial_value_may_use_an_earlier_variable():
    first = ts.variable(ts.random_uniform([3]))
    second = ts.variable(first * 2.0)
    a, b = run(first, second)
    assert (2 * a == b).all()


def test_making_a_variable_under_control_dependencies_does_not_trigger_them():
    counter = ts.variable(0)
    with ts.control_dependencies([counter.assign_add(1)]):
        ts.get_variable("w", shape=[2])
    assert run(counter) == 0


def test_prints_come_in_order_and_stop_at_a_failed_check(sess, capsys):
    x = ts.placeholder("float32", [])
    fetches = [x.print("first"), ts.check_numerics(1.0 / x, "inverse"), x.print("second")]
    sess.run(fetches, feed_dict={x: 2.0})
    with pytest.raises(ts.InvalidArgumentError):
        sess.run(fetches, feed_dict={x: 0.0})
    assert capsys.readouterr().out.splitlines() == ["first 2.0", "second 2.0", "first 0.0"]
