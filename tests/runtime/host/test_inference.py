"""Where shapes churn, a run on the host shows in nothing but its last digits."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.host import walk
from tests.checks import assert_same
from tests.ways import take_way

pytestmark = pytest.mark.cpu_only("the host takes no runs from an accelerator")


@pytest.fixture(autouse=True)
def _all_churns(monkeypatch):
    take_way(monkeypatch, "host")


def test_random_streams_are_those_compiled(monkeypatch):
    ts.set_random_seed(3)
    x = ts.placeholder("float32")
    fetches = [ts.nn.dropout(x, 0.5), ts.multinomial(x[-1:], 4), ts.random_normal(ts.shape(x))]

    def draws():
        sess = ts.session()
        return [sess.run(fetches, {x: np.ones((size, 5))}) for size in (2, 3, 2)]

    on_host = draws()
    take_way(monkeypatch, "plain")
    assert_same(on_host, draws(), 0)


def test_a_large_product_of_integers_is_left_to_xla(sess, compilations):
    for dtype, programs in [("float16", 0), ("int32", 1)]:
        x = ts.placeholder(dtype)
        product = sess.run(x @ x, {x: np.ones((40, 40), dtype)})
        assert_same(product, np.full((40, 40), 40, dtype))
        assert len(compilations) == programs


def test_results_are_the_callers_own(sess):
    x, v, fed = ts.placeholder("float32"), ts.variable([1.0]), np.ones(3, "f")
    sess.run(v.initializer)
    for result in sess.run([x[1:], ts.identity(v)], {x: fed}):
        result[:] = 7
    assert (fed.tolist(), sess.run(v)) == ([1, 1, 1], [1])


def test_what_is_printed_before_a_failed_check_is_printed_once(sess, capsys):
    x = ts.placeholder("int32")
    fetches = ts.print(x, x, "before"), ts.gather([1.0], x), ts.print(x, x, "after")
    with pytest.raises(ts.errors.InvalidArgumentError, match="index 3 is not in"):
        sess.run(fetches, {x: 3})
    assert capsys.readouterr().out == "before 3\n"


def test_a_short_loop_runs_on_the_host_and_a_long_one_is_compiled(sess, compilations, monkeypatch):
    monkeypatch.setattr(walk, "_MOST_OPS_IN_LOOPS", 50)
    x = ts.placeholder("float32", [None])
    totals = ts.scan(lambda total, row: total + row, x)
    assert (sess.run(totals, {x: np.ones(5)})[-1], len(compilations)) == (5, 0)
    assert (sess.run(totals, {x: np.ones(500)})[-1], len(compilations)) == (500, 1)


def test_an_op_that_needs_xla_is_compiled_alone_only_while_its_shapes_stay(sess, compilations):
    x = ts.placeholder("float32", [None, None])
    best = ts.top_k(x[-1], 1)[1]
    sess.run(best, {x: np.eye(1, 3)})
    compilations.clear()
    assert [sess.run(best, {x: np.eye(size, 3)}) for size in (2, 3)] == [1, 2]
    assert not compilations
    assert [sess.run(best, {x: np.eye(size)}) for size in (4, 5)] == [3, 4]
    assert len(compilations) == 2
