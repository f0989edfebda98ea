"""`cond` and `case` are lazy, whether XLA or the host makes the choice."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tests.checks import check_gradient, run


@pytest.fixture
def p():
    return ts.placeholder("boolean", [])


def both(p, *fetches, feed=None):
    return [run(*fetches, feed_dict={p: choice, **(feed or {})}) for choice in (True, False)]


def test_a_fed_predicate_compiles_once(sess, p, compilations):
    x = ts.placeholder("float32", [])
    y = ts.cond(p, lambda: ts.sin(x), lambda: x * 2.0)
    assert [sess.run(y, {p: choice, x: 0.0}) for choice in (True, False)] == [0, 0]
    assert len(compilations) == 1


def test_only_the_chosen_branch_writes_wherever_it_was_built(p):
    v = ts.variable(0)
    up, down = v.assign_add(1), v.assign_sub(1)
    assert both(p, ts.cond(p, up, down), v) == [[1, 1], [-1, -1]]


def test_only_the_chosen_branch_prints_and_checks(sess, p, capsys):
    x = ts.placeholder("float32", [])
    y = ts.cond(p, lambda: x.print("yes"), lambda: ts.check_numerics(x, "no"))
    assert np.isinf(sess.run(y, {p: True, x: np.inf}))
    assert sess.run(y, {p: False, x: 1.0}) == 1
    assert capsys.readouterr().out == "yes inf\n"
    with pytest.raises(ts.InvalidArgumentError, match="no"):
        sess.run(y, {p: False, x: np.inf})


def test_the_other_branch_may_be_unfed_or_ill_shaped(sess, p):
    x = ts.placeholder("float32", name="x")
    y = ts.cond(p, 1.0, lambda: ts.reshape(x, [5]))
    assert sess.run(y, {p: True}) == sess.run(y, {p: True, x: [1.0]}) == 1
    with pytest.raises(ts.ValueError, match="'x'"):
        sess.run(y, {p: False})
    with pytest.raises(ts.ValueError, match="cannot reshape"):
        sess.run(y, {p: False, x: [1.0]})


def test_branches_may_differ_in_shape_or_hold_strings(p):
    assert [v.shape for v in both(p, ts.cond(p, ts.ones([2]), ts.ones([3, 1])))] == [(2,), (3, 1)]
    assert both(p, ts.cond(p, "yes", "no")) == ["yes", "no"]


def test_a_branch_may_initialise_a_variable(sess, p):
    v = ts.variable(7)
    y = ts.cond(p, v.initializer, 0)
    assert sess.run(y, {p: False}) == 0
    assert v.read_value() is None
    assert sess.run(y, {p: True}) == v.read_value() == 7


def test_a_read_is_not_moved_across_a_write(p):
    v = ts.variable(1.0)
    assert both(p, ts.cond(p, v * 1.0, 0.0), v.assign(5.0), v) == [[1, 5, 1], [0, 5, 5]]
    assert both(p, ts.cond(p, v.assign_add(1.0), v), v) == [[2, 2], [1, 1]]


def test_a_write_shared_by_two_conds_happens_once(p):
    v = ts.variable(0)
    bump = v.assign_add(1)
    assert both(p, ts.cond(p, bump, 0), ts.cond(p, bump, 0), v) == [[1, 1, 1], [0, 0, 0]]


def test_a_long_chain_of_conds_is_traced_in_linear_size(sess, p, compilations):
    h = x = ts.placeholder("float32", [])
    for layer in range(40):  # Copying each input into the branches would take 2 ** 40 steps.
        h = ts.cond(p, h + 1.0, h) if layer % 2 else ts.cond(p, h * 0.0, 0.0) + h
    assert sess.run(h, *ts.gradients(h, [x]), feed_dict={p: True, x: 0.0}) == [20, 1]
    assert len(compilations) == 1


def test_gradients_pass_through_the_chosen_branch_only():
    x = ts.placeholder("float32", [])
    (slope,) = ts.gradients(ts.cond(x > 1, lambda: ts.log(x), lambda: x * 3), [x])
    assert [run(slope, feed_dict={x: at}) for at in (0.0, 2.0)] == [3, 0.5]
    check_gradient(lambda a: ts.gradients(ts.cond(a > 0, a**3, ts.sin(a)), [a])[0], 0.7)


def test_a_branch_is_differentiated_at_the_weights_it_saw(p):
    v = ts.variable(3.0)
    y = ts.cond(p, lambda: v * v, lambda: v * 1.0)
    assert both(p, y, v.assign(100.0), *ts.gradients(y, [v])) == [[9, 100, 6], [3, 100, 1]]


NODES = st.lists(
    st.tuples(
        st.sampled_from(["add", "assign", "bump", "cond", "cond", "fresh"]),
        *[st.integers(0, 99)] * 3,
    ),
    min_size=3,
    max_size=9,
)


@settings(max_examples=60)
@given(NODES, st.lists(st.integers(0, 99), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_random_stateful_graphs_agree_with_running_op_by_op(nodes, picks, first, second):
    ts.reset_default_graph()
    predicates = [ts.placeholder("boolean", []) for _ in range(2)]
    variables = [ts.variable(1), ts.variable(10)]
    pool = list(variables)
    for kind, i, j, k in nodes:
        a, b, variable = pool[-1 - i % len(pool)], pool[j % len(pool)], variables[k % 2]
        with ts.control_dependencies([a] if kind == "fresh" else []):
            make = {
                "add": lambda a=a, b=b: a + b,
                "assign": lambda a=a, v=variable: v.assign(a),
                "bump": lambda v=variable: v.assign_add(100),
                "cond": lambda a=a, b=b, k=k: ts.cond(predicates[k % 2], a, b),
                "fresh": lambda v=variable: v * 3,
            }
            pool.append(make[kind]())
    fetches = [pool[-1], *(pool[-1 - pick % len(pool)] for pick in picks)]
    outcomes = []
    for sess in (ts.session(), ts.session(profile_enabled=True)):
        sess.run(ts.global_variables_initializer())
        values = sess.run(fetches, dict(zip(predicates, (first, second))))
        outcomes.append([values, [variable.read_value() for variable in variables]])
    assert outcomes[0] == outcomes[1]
