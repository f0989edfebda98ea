import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same


@pytest.fixture
def model():
    x = ts.placeholder("float32", [None], name="x")
    return x, ts.reduce_sum(ts.square(x, name="squares"), 0, name="total")


def test_the_context_holds_the_last_runs_fetches(sess, model):
    x, total = model
    assert sess.last_session_context == {}
    for value in (1, 2):
        sess.run(total, {x: [value]})
        assert sess.last_session_context == {"total": value**2}


def test_under_profiling_the_context_holds_every_node(model):
    (x, total), sess = model, ts.session(profile_enabled=True)
    assert sess.run(total, {x: [1, 2]}) == 5
    assert_same(sess.last_session_context["squares"], np.float32([1, 4]))
    assert sess.dump_user_ops(total).splitlines() == [
        "x x = [1., 2.]",
        "squares square(x) = [1., 4.]",
        "total sum(squares, Const) = 5.",
    ]
    assert sess.dump_internal_ops(total) == "Const Const = 0"
    assert sess.dump_ops(total, lambda name, node: node.operation == "square").startswith(
        "squares "
    )


def test_the_report_has_a_row_per_node(model):
    (x, total), sess = model, ts.session(profile_enabled=True)
    sess.run(total, {x: [1, 2]})
    slowest, fastest = (ts.ReportTool.profile_for(sess, order) for order in ("slowest", "fastest"))
    assert {name: (op, shape) for name, op, _, shape in slowest} == {
        "x": ("placeholder", [None]),
        "squares": ("square", [None]),
        "Const": ("const", []),
        "total": ("sum", []),
    }
    times = [row[2] for row in fastest]
    assert times == sorted(times) == [row[2] for row in reversed(slowest)]


def test_a_report_needs_profiling(sess):
    with pytest.raises(ts.FailedPreconditionError, match="profile_enabled=True"):
        ts.ReportTool.profile_for(sess)


def test_profiling_changes_no_result(capsys):
    ts.set_random_seed(1)
    table = ts.variable(ts.random_normal([3, 2]))
    rows = ts.nn.dropout(ts.gather(table, [0, 2, 2]), 0.5)
    loss = ts.cond(
        ts.reduce_sum(rows) > 0, lambda: ts.reduce_sum(rows**2), lambda: ts.reduce_sum(ts.exp(rows))
    )
    step = ts.train.AdagradOptimizer(0.1).minimize(ts.print(loss, "step"))

    def trained(sess):
        sess.run(ts.global_variables_initializer())
        return [*(sess.run(step, loss)[1] for _ in range(2)), table.read_value()]

    assert_same(trained(ts.session(profile_enabled=True)), trained(ts.session()))
    assert capsys.readouterr().out == "step\n" * 4
