"""A run that raises changes nothing, and users' arrays are never ours."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.variable import cell_of

FAILURES = {
    "index 9 is not in": lambda n: ts.gather([1, 2], n * -9 + 9),
    "label 9 is not in": lambda n: ts.nn.sparse_softmax_cross_entropy_with_logits(
        [n * -9 + 9], [[1.0, 2.0]]
    ),
    "division by zero": lambda n: 1 / n,
    "holds inf": lambda n: ts.check_numerics(1.0 / ts.cast(n, "float32"), "inverse"),
    "0 is not 1": lambda n: ts.assert_equal(n, 1),
}


@pytest.mark.parametrize("cause", FAILURES)
@pytest.mark.parametrize("good_runs", [0, 2])
def test_a_failed_check_changes_no_variable(sess, cause, good_runs):
    v, n = ts.variable([0.0]), ts.placeholder("int32", [])
    fetches = [v.assign_add(1.0), FAILURES[cause](n)]
    sess.run(v.initializer)
    for _ in range(good_runs):
        sess.run(fetches, {n: 1})
    with pytest.raises(ts.InvalidArgumentError, match=cause):
        sess.run(fetches, {n: 0})
    assert sess.run(fetches, {n: 1})[0] == [good_runs + 1]


def test_a_failed_initialisation_leaves_variables_uninitialised(sess):
    good = ts.variable(1.0)
    ts.variable(ts.check_numerics(ts.log(-1.0), "bad"))
    with pytest.raises(ts.InvalidArgumentError):
        sess.run(ts.global_variables_initializer())
    assert good.read_value() is None


def test_a_callback_that_raises_changes_no_variable(sess):
    v = ts.variable(0)
    sess.run(v.initializer)
    with pytest.raises(ZeroDivisionError):
        sess.run(v.assign_add(1).breakpoint(lambda *_: 1 / 0))
    assert v.read_value() == 0


def aligned(size):
    """An array that JAX can use on the CPU without copying it."""
    buffer = np.zeros(size + 16, "f")
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size]


@pytest.mark.parametrize(
    "options", [{}, {"profile_enabled": True}, {"devices": ["cpu:0", "cpu:1"]}]
)
@pytest.mark.parametrize("slow", [False, True])
def test_editing_a_fed_array_changes_nothing(options, slow):
    sess = ts.session(**options)
    v, x, data = (
        ts.variable(np.zeros(90000, "f")),
        ts.placeholder("float32", [None]),
        aligned(90000),
    )
    square = ts.reshape(x, [300, 300])
    delay = ts.reduce_sum(square @ square @ square) * 0.0
    store = ts.group([v.assign(x + delay if slow else x)])
    for value in range(1, 8):
        data[:] = value
        sess.run(store, {x: data})
        data[:] = -1
        assert (v.read_value() == value).all()


def test_editing_a_result_changes_nothing(sess):
    source = np.zeros(3, "f")
    c, v, x = ts.constant(source), ts.variable(source), ts.placeholder("float32")
    source[:] = 7
    sess.run(v.initializer)
    fed = np.zeros(3, "f")
    for _ in range(3):
        for array in [
            *sess.run(c, v, x, ts.identity(v), feed_dict={x: fed}),
            v.read_value(),
            c.value,
        ]:
            assert (array == 0).all()
            array[:] = 9
    assert (fed == 0).all()


def test_variables_given_one_value_stay_apart_and_a_fed_jax_array_lives_on(sess):
    a, b, x = ts.variable([0.0]), ts.variable([0.0]), ts.placeholder("float32", [1])
    fed, share, bump = jnp.ones(1), [a.assign(x), b.assign(x)], a.assign_add(1.0)
    for _ in range(3):
        sess.run(share, {x: fed})
        sess.run(bump)
        assert [*a.read_value(), *b.read_value(), *np.asarray(fed)] == [2, 1, 1]


def test_variables_are_updated_in_place(sess):
    v = ts.variable(np.zeros(1000, "f"))
    step = v.assign_add(1.0)
    sess.run(v.initializer)
    sess.run(step)
    before = cell_of(v).value
    sess.run(step)
    assert isinstance(before, jax.Array)
    assert before.is_deleted()


def test_running_out_of_memory_says_what_became_of_the_variables(sess):
    v, n = ts.variable(0.0, name="total"), ts.placeholder("int32", [])
    sess.run(v.initializer)
    huge = ts.top_k(ts.random_uniform([n, 2**20, 2**20]), 1)[0]
    with pytest.raises(ts.ResourceExhaustedError, match="out of memory") as caught:
        sess.run(v.assign_add(ts.reduce_sum(huge)), {n: 2**7})
    if v.read_value() is None:
        assert "could not be kept: total" in str(caught.value)
    else:
        assert "No variable was lost" in str(caught.value)
        assert v.read_value() == 0
    assert sess.run(v.initializer) == 0


@pytest.mark.parametrize("good_runs", [0, 2])
@pytest.mark.parametrize("kind", ["update", "steps", "initialise", "read", "feed", "eager"])
def test_a_run_inside_a_jax_transformation_is_refused_and_loses_nothing(sess, kind, good_runs):
    v, x = ts.variable(0.0), ts.placeholder("float32", [])
    step, double = ts.group([v.assign_add(1.0)]), v * 2
    sess.run(v.initializer)

    def eagerly(_):
        with ts.eager.Context.default().as_default():
            v.assign_add(1.0)

    call = {
        "update": lambda _: sess.run(step),
        "steps": lambda _: sess.run_steps(step, steps=2),
        "initialise": lambda _: sess.run(ts.variable(1.0).initializer),
        "read": lambda _: sess.run(double),
        "feed": lambda value: sess.run(x + 1, feed_dict={x: value}),
        "eager": eagerly,
    }[kind]
    for _ in range(good_runs):
        call(1.0)
    before = sess.run(v)
    with pytest.raises(ts.FailedPreconditionError, match="to_jax"):
        jax.jit(call)(1.0)
    sess.run(step)
    assert sess.run(v) == before + 1


@pytest.mark.parametrize("array", [np.array, jnp.array])
def test_a_fed_integer_must_fit_wherever_it_is(sess, array):
    x = ts.placeholder("uint8")
    assert sess.run(x, feed_dict={x: array(200)}) == 200
    with pytest.raises(ts.ValueError, match="300 does not fit"):
        sess.run(x, feed_dict={x: array(300)})
