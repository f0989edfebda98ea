"""Fetches, feeds, errors, and what a run leaves of JAX's settings."""

import collections
import subprocess
import sys
import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same


def test_results_have_the_structure_of_the_fetches(sess):
    a, b, pair = ts.constant(1), ts.constant("b", name="b"), collections.namedtuple("pair", "x y")
    for _ in range(2):  # A repeated run takes another path.
        assert sess.run(a) == 1
        assert sess.run([a]) == [1]
        assert sess.run(a, b) == sess.run([a, b]) == sess.run(a, "b") == [1, "b"]
        assert sess.run((a, b)) == (1, "b")
        assert sess.run({"z": [a, (b,)], "a": ts.no_op()}, []) == [
            {"z": [1, ("b",)], "a": None},
            [],
        ]
        assert sess.run(pair(a, b)).y == "b"
    with pytest.raises(ts.TypeError, match="cannot fetch 3"):
        sess.run(a, 3)


@pytest.mark.parametrize(
    "value",
    [[1, 2], (1.0, 2.0), np.array([1, 2]), np.array([1, 0, 2], "f")[::2], range(1, 3), "jax"],
)
def test_a_fed_value_is_cast_to_the_placeholder(sess, value):
    x = ts.placeholder("float64", [None], name="x")
    value = jnp.array([1, 2]) if isinstance(value, str) else value
    for key in (x, "x", "x:0"):
        assert_same(sess.run(x * 2, feed_dict={key: value}), np.array([2.0, 4.0]))


def test_a_fed_tensor_is_computed_in_the_same_run(sess):
    x, noise = ts.placeholder("float32", [2]), ts.random_uniform([2])
    y = x - noise
    assert sess.run(y, {x: [5, 5]}).min() > 4
    assert sess.run(y, {x: noise}).tolist() == [0, 0]
    for fed, cause in [(y, "itself"), (ts.zeros([3]), "differ"), (ts.constant([1, 2]), "dtype")]:
        with pytest.raises(ts.ValueError, match=cause):
            sess.run(y, {x: fed})


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([[1, 2]], r"shape \[1, 2\] for shape \[None\]"),
        (1, r"shape \[\] for shape \[None\]"),
        ([[1], [2, 3]], "differ in length"),
        ([None], "cannot make a tensor of None"),
        (["1"], "not of type int32"),
        ([2**40], "does not fit in int32"),
    ],
)
def test_a_bad_feed_names_the_placeholder(sess, value, cause):
    x = ts.placeholder("int32", [None], name="x")
    sess.run(x, {x: [1]})
    with pytest.raises(ts.ValueError, match=f"{cause}.*placeholder 'x'"):
        sess.run(x, {x: value})


def test_bad_feed_keys(sess):
    x = ts.placeholder("int32", name="x")
    with pytest.raises(ts.ValueError, match="a key of the feed"):
        sess.run(x, feed_dict={3: 1})
    with pytest.raises(ts.KeyError, match="'y'"):
        sess.run(x, feed_dict={"y": 1})
    with pytest.raises(ts.ValueError, match="fed twice"):
        sess.run(x, feed_dict={x: 1, "x": 2})
    with pytest.raises(ts.ValueError, match="another graph"), ts.graph().as_default():
        sess.run(x, ts.constant(1), feed_dict={x: 1})


def test_an_error_names_the_node_the_shapes_and_the_line_without_a_jax_traceback(sess):
    x = ts.placeholder("float32")
    line = sys._getframe().f_lineno + 1
    y = ts.matmul(x, x, name="logits")
    with pytest.raises(ts.ValueError, match=r"\[2, 3\] and \[2, 3\]") as caught:
        sess.run(ts.gradients(y, [x]), {x: np.ones((2, 3))})
    assert f"mat_mul 'logits', made at {__file__}:{line}" in str(caught.value)
    assert "/jax/" not in "".join(traceback.format_exception(caught.value))


def test_an_uninitialised_variable_is_named(sess):
    with pytest.raises(ts.FailedPreconditionError, match=r"not initialised.*'weights'"):
        sess.run(ts.variable(1.0, name="weights") + 1.0)


def test_a_closed_session_refuses_even_a_repeated_run():
    one = ts.constant(1)
    with ts.session() as sess:
        sess.run(one)
    with pytest.raises(ts.FailedPreconditionError, match="closed"):
        sess.run(one)


def test_the_default_session_outlives_being_closed():
    ts.Session.default_session().close()
    assert ts.constant(1).eval() == 1


def test_a_session_survives_a_reset(sess):
    v = ts.variable(1)
    sess.run(v.initializer)
    ts.reset_default_graph()
    assert v.read_value() is None
    assert sess.run(ts.variable(2).initializer) == 2


def test_make_callable_feeds_by_position(sess):
    a, b = ts.placeholder("int32"), ts.placeholder("int32", name="b")
    call = sess.make_callable({"difference": a - b}, [a, "b"])
    assert call(5, 3) == {"difference": 2}
    with pytest.raises(ts.TypeError, match="expected 2"):
        call(5)


def test_64_bit_values_are_exact_and_jax_stays_in_32_bits(sess):
    count, x = ts.variable(np.int64(2**60)), ts.placeholder("float64", [])
    narrow = ts.random_normal([2]) * 2
    sess.run(count.initializer)
    for step in (1, 2, 3):
        total, tiny, small = sess.run(count.assign_add(1), x + 1 - 1, narrow, feed_dict={x: 2**-40})
        assert (total, tiny, small.dtype) == (2**60 + step, 2**-40, np.float32)
    assert jnp.ones(1).dtype == np.float32


def test_the_users_strict_jax_settings_do_not_reach_our_ops(sess):
    x = ts.placeholder("float32")
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        y = ts.cond(ts.reduce_sum(x) > 0, x + [1.0, 2.0], x)  # noqa: RUF005
        assert sess.run(y, {x: [[1, 1]]}).tolist() == [[2, 3]]


@pytest.mark.parametrize(("precision", "exact"), [("float32", True), ("bfloat16", False)])
def test_precision_of_products(precision, exact):
    x = ts.placeholder("float32", [64, 64])
    data = np.eye(64, dtype="f") * (1 + 2**-15)
    product = ts.session(precision=precision).run(x @ np.eye(64, dtype="f"), {x: data})
    assert product.dtype == np.float32
    assert (product == data).all() == exact


@pytest.mark.second_process
def test_importing_and_building_start_no_backend():
    # JAX refuses this setting once a backend is up.
    code = (
        "import jax, tensorstream_jax as ts\n"
        "ts.train.AdamOptimizer().minimize(ts.get_variable('w', shape=[2]) * 2)\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"
        "assert len(jax.devices('cpu')) == 3 and not jax.config.jax_enable_x64"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_feed_by_position_may_be_keyed_by_names_or_empty(sess):
    y = 2 * ts.placeholder("float32", name="x")
    assert sess.run(y, {"x:0": 3}) == sess.run(y, {"x": [np.float32(3)]}) == 6
    assert sess.run(ts.constant(1), {}) == 1
    assert sess.run(y, {"again": [y.name]}, {"x": 3}) == [6, {"again": [6]}]


def test_a_fetched_function_is_named_in_full(sess):
    with pytest.raises(ts.TypeError, match="cannot fetch <function global_variables_initializer"):
        sess.run(ts.global_variables_initializer)


def test_a_session_given_a_graph_looks_names_up_there_and_makes_it_the_default():
    ts.constant(1, name="c")
    with ts.graph().as_default() as graph:
        ts.constant(2, name="c")
        v = ts.variable(3)
    assert ts.Session(graph).run("c") == 2
    with ts.Session(graph) as sess:
        sess.run(ts.global_variables_initializer())
        assert sess.run(v) == 3
    assert ts.get_default_graph() is not graph


@pytest.mark.parametrize("fed", [1.5, [1, 2.5], np.float16([0.5])])
def test_fractions_fed_as_integers_draw_a_warning(sess, fed):
    n = ts.placeholder("int32", name="n")
    with pytest.warns(UserWarning, match="'n' is int32, so the fractions") as caught:
        assert_same(sess.run(n, {n: fed}), np.int32(fed))
    assert caught[0].filename == __file__
    assert sess.run(n, {n: 2.0}) == 2
