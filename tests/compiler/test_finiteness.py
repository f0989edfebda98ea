"""`add_check_numerics_ops`."""

import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run

INVALID = ts.InvalidArgumentError
slow = pytest.mark.slow


def blames(node, cause):
    where = f"(in {node.operation} {node.name!r}, made at {node.source})"
    return pytest.raises(INVALID, match=f"{cause}.* {re.escape(where)}")


def culprit():
    nodes = ts.get_default_graph().nodes
    return next(nodes[name] for name in nodes if name.endswith("culprit"))


def test_the_first_bad_node_is_named_though_nothing_more_is_fetched(sess):
    x = ts.placeholder("float32")
    y = ts.exp(ts.log(x, name="culprit")) + 1
    assert sess.run(y, {x: 0}) == 1
    ts.add_check_numerics_ops()
    assert sess.run(y, {x: 2}) == pytest.approx(3)
    with blames(culprit(), "the tensor holds -inf"):
        sess.run(y, {x: 0})


def test_fetches_feeds_and_later_nodes_are_checked(sess):
    check, x = ts.add_check_numerics_ops(), ts.placeholder("float32", [2])
    y = ts.sqrt(x)
    ts.log(ts.placeholder("float32", name="never_fed"))
    assert_same(sess.run([y, check], {x: [4, 1]}), [np.float32([2, 1]), None])
    with blames(y, r"holds nan at \[1\]"):
        sess.run([y, check], {x: [1, -1]})
    with blames(x, r"holds inf at \[0\]"):
        sess.run(y, {x: [np.inf, 1]})
    with blames(nan := ts.constant(np.nan), "holds nan"):
        sess.run(ts.identity(nan))


def test_fetched_alone_the_check_covers_what_the_feeds_allow_and_changes_nothing(sess, capsys):
    x, w = ts.placeholder("float32", []), ts.variable(1.0)
    loss = ts.log(x * w, name="culprit")
    ts.train.GradientDescentOptimizer(0.1).minimize(loss)
    ts.cond(x > 0, loss.print("unseen"), ts.sqrt(-x)) + ts.placeholder("float32")
    ts.while_loop(lambda t: t < 2, lambda t: (ts.sin(t), t + 1)[1], [x])
    check = ts.add_check_numerics_ops()
    sess.run(w.initializer)
    assert sess.run(check, {x: 2}) is None
    assert (w.read_value(), capsys.readouterr().out) == (1, "")
    with blames(loss, "holds -inf"):
        sess.run(check, {x: 0})


def test_adding_checks_twice_adds_nothing():
    check = ts.add_check_numerics_ops()
    assert ts.add_check_numerics_ops() is check
    assert ts.get_default_graph().node_keys == [check.name]


def test_checks_stay_in_copies_of_the_graph_but_not_in_a_frozen_one(sess, tmp_path):
    graph = ts.log(0.0, name="y").graph
    ts.add_check_numerics_ops()
    loaded = ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(graph))
    for copy in (loaded, pickle.loads(pickle.dumps(graph))):
        with pytest.raises(INVALID, match="holds -inf"):
            sess.run(copy["y"])
    ts.Freezer().convert(None, None, tmp_path / "frozen.yaml")
    frozen = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")
    assert sess.run(frozen["y"]) == -np.inf


MASK = np.float32([[0, -np.inf], [0, 0]])


@pytest.mark.parametrize(
    "masked",
    [
        lambda x: (x * 2 + MASK) / 2,
        pytest.param(lambda x: ts.where(MASK == 0, x, -np.inf), marks=slow),
        lambda x: ts.where(MASK == 0, x, ts.fill(ts.shape(x), -np.inf)),
    ],
)
def test_a_constant_mask_passes_forwards_and_backwards(masked):
    x = ts.placeholder("float32", [2, 2])
    weights = ts.nn.softmax(masked(x))
    ts.add_check_numerics_ops()
    results = run(weights, ts.gradients(weights[1, 0], x)[0], feed_dict={x: np.zeros((2, 2))})
    assert_same(results, [np.float32([[1, 0], [0.5, 0.5]]), np.float32([[0, 0], [0.25, -0.25]])])


@pytest.mark.parametrize(
    ("then", "cause"), [(ts.exp, r"inf at \[1, 0\]"), (lambda x: x * 0, r"nan at \[0, 1\]")]
)
def test_a_mask_excuses_nothing_else(then, cause):
    x = ts.placeholder("float32", [2, 2])
    y = then(x + MASK)
    ts.add_check_numerics_ops()
    with blames(y, cause):
        run(y, feed_dict={x: [[0, 0], [100, 0]]})


def _root(x):
    return ts.sqrt(x, name="culprit")


def _in_a_scan(w):
    def step(state, row):
        return _root(state * row) + 1

    return ts.scan(step, ts.constant([1.0, 0.0, 1.0]), w[0] + 1)


def _beside_a_harmless_one(w):
    return _root(w) + ts.sqrt(ts.where(w > 0, w, 0))


BORN_BACKWARDS = {
    "root": lambda w: ts.sin(_root(w * 2)),
    "where": lambda w: ts.where(w > 0, ts.pow(w, 0.5, name="culprit"), 0),
    "beside": _beside_a_harmless_one,
}
RARER = {
    "norm": lambda w: _root(ts.reduce_sum(ts.square(w))),
    "cond": lambda w: ts.cond(w[0] < 1, lambda: _root(w), lambda: w),
    "scan": _in_a_scan,
    "rows": lambda w: _root(ts.gather(w, [1])),
    "jax": lambda w: ts.from_jax(_named_culprit)(w),
}


def _named_culprit(x):
    return jnp.linalg.norm(x)


_named_culprit.__name__ = "culprit"


@pytest.mark.parametrize("name", [*BORN_BACKWARDS, *(pytest.param(n, marks=slow) for n in RARER)])
def test_a_bad_gradient_is_blamed_on_its_forward_op_and_not_applied(name):
    if name != "root":
        ts.add_check_numerics_ops()
    w = ts.variable(np.zeros(16, np.float32))
    step = ts.train.GradientDescentOptimizer(0.1).minimize((BORN_BACKWARDS | RARER)[name](w))
    ts.add_check_numerics_ops()
    assert __file__ in culprit().source
    with blames(culprit(), "in the backward pass"):
        run(step)
    assert not w.read_value().any()


@slow
def test_a_bad_gradient_that_is_dropped_does_no_harm():
    w = ts.variable([0.0, 4.0])
    ts.add_check_numerics_ops()
    assert run(ts.gradients(ts.sqrt(ts.where(w > 0, w, 0)), w)[0]).tolist() == [0, 0.25]


@slow
def test_a_rolled_loop_is_checked_both_ways(sess):
    x, state = ts.placeholder("float32", [20]), ts.variable(1.0)
    step, roots = state, []
    for row in ts.unstack(x):
        roots.append(ts.sqrt(ts.tanh(step) * row))
        step = roots[-1] + 1
    slope = ts.gradients(step, state)[0]
    sess.run(state.initializer)
    ts.add_check_numerics_ops()
    with blames(roots[7], "holds nan"):
        sess.run(slope, {x: np.where(np.arange(20) == 7, -1, 1)})
    with pytest.raises(INVALID, match=f"backward pass.*in sqrt .*{re.escape(roots[7].source)}"):
        sess.run(slope, {x: np.where(np.arange(20) == 7, 0, 1)})


@slow
def test_a_second_derivative_is_checked():
    x = ts.placeholder("float32", [])
    curvature = ts.gradients(ts.gradients(x**1.5, x), x)[0]
    ts.add_check_numerics_ops()
    assert run(curvature, feed_dict={x: 4}) == pytest.approx(0.375)
    with pytest.raises(INVALID, match="nan or inf"):
        run(curvature, feed_dict={x: 0})


def test_an_update_that_overflows_is_not_stored():
    v = ts.variable(3e38)
    update = v.assign_add(3e38)
    ts.add_check_numerics_ops()
    with blames(update, "holds inf"):
        run(update)
    assert v.read_value() == np.float32(3e38)


@slow
def test_a_jax_function_is_checked_and_still_differentiates_forwards():
    x = ts.placeholder("float32", [])
    ts.add_check_numerics_ops()
    slope, variables = ts.to_jax(ts.gradients(ts.sqrt(x), x)[0], x)
    assert jax.jacfwd(slope, 1)(variables, 1.0) == -0.25
    with pytest.raises(INVALID, match="a gradient holds nan or inf"):
        slope(variables, 0.0)


def test_checks_leave_training_as_it_was():
    table, w = ts.variable([[1.0], [2.0]]), ts.variable([[0.5, -0.5]])
    logits = ts.matmul(ts.gather(table, [1, 1]), w)
    loss = ts.reduce_sum(ts.nn.sparse_softmax_cross_entropy_with_logits([1, 1], logits))
    step = ts.train.AdamOptimizer(0.1).minimize(loss)

    def trained():
        with ts.session() as sess:
            sess.run(ts.global_variables_initializer())
            return [sess.run(step, loss)[1] for _ in range(3)]

    before = trained()
    ts.add_check_numerics_ops()
    assert_same(trained(), before)
    assert before[2] < before[0]


def test_checks_keep_the_order_of_reads_and_writes():
    v = ts.variable(1.0)
    before = v * 1
    with ts.control_dependencies([v.assign(5.0)]):
        after = v * 1
    ts.add_check_numerics_ops()
    assert run(before, after) == [1, 5]
