"""What `gradients` promises beyond each op's own derivative."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.session import prepare_run
from tests.checks import assert_same, check_gradient, run


def test_the_derivative_is_total_through_intermediate_sources():
    a = ts.constant(2.0)
    b = a * a
    y = a * b
    assert run(ts.gradients(y, [a, b, y, a])) == [12, 2, 1, 12]
    assert run(ts.gradients(y, [a, b], stop_gradients=[b])) == [4, 2]
    assert run(ts.gradients(y, [a], stop_gradients=[a, b])) == [4]


def test_an_unreachable_source_gets_zeros():
    x, other = ts.constant([1.0, 2.0]), ts.constant([[3]])
    for y in (ts.constant(1.0), ts.stop_gradient(x), ts.floor(x), ts.argmax(x), x > 1):
        assert_same(run(ts.gradients(y, [x, other])), [np.zeros(2, "f"), np.zeros((1, 1), "i")])


def test_gradients_nest_three_deep():
    x = ts.placeholder("float64", [])
    y, slopes = x**5, []
    for _ in range(3):
        (y,) = ts.gradients(y, [x])
        slopes.append(y)
    assert_same(run(slopes, feed_dict={x: 2.0}), [80, 160, 240], 1e-12)


@pytest.fixture(params=["plain", "cond", "scan", "while_loop"])
def within(request):
    """Gives `f(x)`, computed once, inside a construct that XLA runs as its own."""

    def within(f, x):
        if request.param == "cond":
            return ts.cond(x > 0, lambda: f(x), lambda: x)
        if request.param == "scan":
            return ts.scan(lambda _, row: f(row), x[None], 0.0)[0]
        if request.param == "while_loop":
            return ts.while_loop(lambda _: True, f, [x], maximum_iterations=1)
        return f(x)

    return within


@pytest.mark.parametrize("within", ["plain", "cond", "while_loop"], indirect=True)
def test_stop_gradients_bind_only_the_derivative_that_names_them(within):
    x, squares = ts.placeholder("float32", []), []

    def fifth_power(x):
        squares.append(h := x * x)
        return h * h * x

    y = within(fifth_power, x)

    def derivative(*stopping):
        result = y
        for stops in stopping:
            (result,) = ts.gradients(result, [x], stop_gradients=squares if stops else None)
        return run(result, feed_dict={x: 3.0})

    assert derivative(True) == 81  # h²
    assert derivative(True, False) == 108  # 4hx
    assert derivative(True, True) == 0
    assert derivative(False, True) == 216  # 8hx, from h² + 4hx²
    assert derivative(False, True, False) == 216  # 8h + 16x²
    assert derivative(False, False) == 540


def test_no_infinite_slope_comes_through_a_stopped_tensor(within):
    x, roots = ts.placeholder("float32", []), []

    def scaled_root(x):
        roots.append(ts.sqrt(x - 1))
        return (roots[0] + 2) * x

    slope = ts.gradients(within(scaled_root, x), [x], stop_gradients=roots)
    assert run(slope, feed_dict={x: 1.0}) == [2]


def test_a_penalty_on_the_gradient_in_an_intermediate_tensor():
    def penalty(w, x):
        hidden = ts.tanh(x * w)
        return ts.square(ts.gradients(ts.sin(hidden * w), [hidden])[0])

    check_gradient(penalty, [0.3, -0.8], [1.5, 0.4])


def test_integers_are_differentiated_in_their_own_dtype():
    x = ts.placeholder("int32", [2])
    (first,) = ts.gradients(x**3 + ts.gather(x, x - 1), [x])
    (second,) = ts.gradients(first, [x])
    assert_same(run(first, second, feed_dict={x: [1, 2]}), [np.int32([4, 13]), np.int32([6, 12])])


def test_an_integer_that_also_decides_a_shape():
    n = ts.placeholder("int32", [])
    y = ts.fill([n], ts.cast(n * n, "float32"))
    assert run(ts.gradients(y, [n]), feed_dict={n: 3}) == [18]


def test_gradients_cross_host_stages():
    def spread(x):
        low, high = ts.dynamic_partition(x * 2.0, ts.cast(x > 0, "int32"), 2)
        return [ts.sin(low), ts.gather(high * high, ts.where(high > 1)[:, 0])]

    check_gradient(spread, [-1.0, 2.0, 0.2, -3.0, 4.0])


def test_the_forward_pass_and_its_derivative_share_random_draws():
    x = ts.ones([50])
    y = ts.nn.dropout(x, 0.5)
    value, slope = run(y, *ts.gradients(y, [x]))
    assert set(value) == {0, 2}
    assert_same(slope, value)


def test_effects_in_the_forward_pass_happen_once(capsys):
    x, counter = ts.constant(3.0), ts.variable(0.0)
    y = x.print("x") * counter.assign_add(2.0)
    assert run(y, *ts.gradients(y, [x])) == [6, 2]
    assert capsys.readouterr().out == "x 3.0\n"


def test_the_forward_pass_is_computed_once(sess):
    x, w = ts.placeholder("float32", [4, 4]), ts.variable(np.eye(4, dtype="f"))
    loss = ts.reduce_sum(ts.tanh(x @ w))
    fetches = (loss, ts.train.GradientDescentOptimizer(0.1).minimize(loss))
    sess.run(w.initializer)
    binding = prepare_run(sess, fetches, [x])
    feeds, signature = binding.convert([np.ones((4, 4), "f")])
    binding.prepare(feeds)
    arguments = binding.arguments(feeds)
    stage = binding.program.stage(binding.first_path(signature), arguments, {}).stage
    assert jax.jit(stage.in_place).lower(*arguments).as_text().count("stablehlo.tanh") == 1


def test_strings_and_booleans_have_no_derivative():
    with pytest.raises(ts.ValueError, match="boolean"):
        ts.gradients(ts.constant(1.0), [ts.constant(True)])
