"""`run_steps` gives what single runs give, fused or not."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS
from tensorstream_jax._runtime.steps import fusion
from tests.checks import assert_same


@pytest.fixture
def fused_calls(monkeypatch):
    calls, original = [], fusion.FusedLoop.advance
    monkeypatch.setattr(fusion.FusedLoop, "advance", lambda *a: calls.append(1) or original(*a))
    return calls


@settings(max_examples=6)
@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 12), st.booleans())
def test_a_fused_loop_agrees_with_single_runs(fused_calls, batch, width, count, on_device):
    ts.reset_default_graph()
    ts.set_random_seed(3)
    x, state = (ts.placeholder("float32", [batch, width]) for _ in range(2))
    rate, w = ts.placeholder("float32", []), ts.get_variable("w", shape=[width, width])
    new_state = ts.tanh(ts.nn.dropout(x, 0.8) + state @ w)
    loss = ts.reduce_mean(ts.square(new_state))
    train = ts.train.AdamOptimizer(rate).minimize(loss, global_step=ts.train.create_global_step())
    data, first = (
        np.random.default_rng(0).normal(size=(count, batch, width)),
        np.ones((batch, width)),
    )

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        rows, carried = [], first
        for row in data:
            *results, carried = sess.run(
                loss, train, new_state, {x: row, state: carried, rate: 0.1}
            )
            rows.append(results)
        expected = [
            *map(np.stack, zip(*rows)),
            w.read_value(),
            sess.run(new_state, {x: first, state: first}),
        ]
    fused_calls.clear()
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        results = sess.run_steps(
            loss,
            train,
            step_feeds={x: jnp.asarray(data) if on_device else data},
            feed_dict={state: first, rate: 0.1},
            carry={state: new_state},
        )
        actual = [*results, w.read_value(), sess.run(new_state, {x: first, state: first})]
    assert fused_calls
    assert_same(actual, expected, 1e-4)


def test_any_number_of_steps_uses_one_compilation(sess, compilations, monkeypatch):
    monkeypatch.setattr(fusion, "WINDOW_BYTES", 64)  # Several windows per call.
    v, x = ts.variable(0), ts.placeholder("int32", [])
    total = v.assign_add(x)
    sess.run(v.initializer)
    compilations.clear()
    totals = [sess.run_steps(total, step_feeds={x: np.ones(n)}) for n in (1, 30, 7)]
    assert np.concatenate(totals).tolist() == list(range(1, 39))
    assert len(compilations) == 1


def test_results_keep_their_structure(sess):
    v, x = ts.variable(0), ts.placeholder("int32", [2])
    sess.run(v.initializer)
    fetches = {"n": v.assign_add(1), "rest": (ts.no_op(), ts.constant(7), x)}
    for steps, counted in [(2, [1, 2]), (0, [])]:
        results = sess.run_steps(fetches, feed_dict={x: [4, 5]}, steps=steps)
        nothing, seven, fed = results["rest"]
        assert (results["n"].tolist(), nothing, seven.tolist()) == (counted, None, [7] * steps)
        assert fed.shape == (steps, 2)


@pytest.mark.parametrize("host_stage", [False, True])
def test_the_steps_before_a_failure_stand(sess, host_stage):
    v, x, carried = ts.variable(0), ts.placeholder("int32", []), ts.placeholder("int32", [])
    divisor = ts.cast(ts.cast(x, "string"), "int32") if host_stage else x
    sess.run(v.initializer)
    with pytest.raises(ts.InvalidArgumentError, match="step 5: integer division by zero"):
        sess.run_steps(
            v.assign_add(carried / divisor),
            step_feeds={x: [1, 1, 1, 1, 1, 0, 1]},
            feed_dict={carried: 1},
            carry={carried: carried * 2},
        )
    assert v.read_value() == 1 + 2 + 4 + 8 + 16


def test_steps_with_host_work_run_singly(sess, fused_calls, capsys):
    word, n = ts.placeholder("string", []), ts.placeholder("int32", [])
    assert sess.run_steps(word + "!", step_feeds={word: ["a", "b"]}).tolist() == ["a!", "b!"]
    assert [r.tolist() for r in sess.run_steps(ts.range(n), step_feeds={n: [1, 2]})] == [
        [0],
        [0, 1],
    ]
    sess.run_steps(n.print("n"), step_feeds={n: [1, 2]})
    assert capsys.readouterr().out == "n 1\nn 2\n"
    assert not fused_calls


def test_heavy_steps_and_convolutions_run_singly_on_the_cpu(fused_calls):
    sess, x = ts.session(devices="cpu"), ts.placeholder("float32")
    convolved = ts.nn.conv2d(x, ts.ones([2, 2, 1, 1]), [1, 1, 1, 1], "VALID")
    assert sess.run_steps(convolved, step_feeds={x: np.ones((2, 1, 2, 2, 1))}).sum() == 8
    assert sess.run_steps(x @ x, step_feeds={x: np.ones((2, 300, 300))}).max() == 300
    assert not fused_calls


def test_every_kind_of_convolution_is_marked_to_run_singly():
    marked = {name: op.slow_in_cpu_loops for name, op in OPS.items() if "conv2d" in name}
    assert len(marked) > 1
    assert marked == dict.fromkeys(marked, True)


def test_a_carried_value_may_change_shape(sess):
    x = ts.placeholder("int32")
    doubled = ts.concat([x, x], 0)
    sizes = sess.run_steps(ts.size(x), feed_dict={x: [1]}, carry={x: doubled}, steps=3)
    assert sizes.tolist() == [1, 2, 4]


def test_bad_arguments_are_refused_before_any_step(sess):
    a, b = ts.placeholder("int32", [], name="a"), ts.placeholder("int32", [], name="b")
    for arguments, cause in [
        ({"feed_dict": {a: 1, b: 1}}, "give steps or step_feeds"),
        ({"step_feeds": {a: [1], b: [1, 2]}}, "'a' has 1, 'b' has 2"),
        ({"step_feeds": {a: [1], b: [1]}, "steps": 2}, "hold only 1"),
        ({"step_feeds": {a: 1}}, "leading axis"),
        ({"step_feeds": {a: [[1]], b: [1]}}, r"shape \[1\] for shape \[\]"),
        ({"step_feeds": {a: [1]}, "carry": {b: a}}, "first value"),
        ({"step_feeds": {a: [1]}, "feed_dict": {a: 1}}, "fed twice"),
        ({"steps": 1, "feed_dict": {a: 1}, "carry": {a: ts.constant(1.0)}}, "cannot carry"),
    ]:
        with pytest.raises(ts.ValueError, match=cause):
            sess.run_steps(a + b, **arguments)


def test_a_first_carried_value_is_converted_as_any_feed(sess):
    text, x = ts.placeholder("string"), ts.placeholder("float32")
    same = ts.identity(text)
    carried = sess.run_steps(same, feed_dict={text: b"a\0"}, carry={text: same}, steps=2)
    assert carried.tolist() == [b"a\0", b"a\0"]
    with pytest.raises(ts.ValueError, match="differ in length"):
        sess.run_steps(x, feed_dict={x: [[1.0], [1.0, 2.0]]}, carry={x: x + 1}, steps=2)
