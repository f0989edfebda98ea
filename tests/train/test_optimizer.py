import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run

Descent = ts.train.GradientDescentOptimizer


def test_all_gradients_of_a_step_see_the_old_weights():
    a, b = ts.variable(1.0), ts.variable(2.0)
    loss = a * b
    assert run(Descent(1).minimize(loss), loss, a) == [None, 2, 1]
    assert (a.read_value(), b.read_value()) == (-1, 1)


def test_which_variables_are_trained():
    a, b, frozen, unused = (
        ts.variable(1.0),
        ts.variable(1.0),
        ts.variable(1.0, trainable=False),
        ts.variable([1.0]),
    )
    ts.variable("not a number")
    pairs = Descent(1).compute_gradients(2 * a + 3 * b + frozen)
    assert [variable for _, variable in pairs] == [a, b, unused]
    assert_same(run([gradient for gradient, _ in pairs]), [2, 3, [0]])
    run(Descent(1).minimize(a + b + frozen, var_list=[frozen, frozen]))
    assert (a.read_value(), frozen.read_value()) == (1, 0)


def test_a_tensor_grad_loss_weights_the_loss():
    w = ts.variable([1.0, 1.0])
    run(Descent(1).minimize(w * w, grad_loss=w * [1, 10]))
    assert_same(w.read_value(), np.float32([-1, -19]))


def test_apply_gradients_takes_plain_values_and_skips_none():
    a, b = ts.variable([1.0, 2.0]), ts.variable(1.0)
    run(Descent(0.5).apply_gradients(zip([[2, 4], None], [a, b])))
    assert_same([a.read_value(), b.read_value()], [[0, 0], 1])


@pytest.mark.parametrize(
    "spell",
    [
        np.float64,
        ts.constant,
        lambda rate: ts.variable(rate, trainable=False),
        lambda rate: lambda: rate,
    ],
)
def test_a_hyperparameter_is_a_number_a_tensor_or_a_callable(spell):
    w = ts.variable(np.float64(1))
    run(ts.train.AdamOptimizer(spell(0.25), beta1=spell(0.5), use_locking=True).minimize(w))
    assert w.read_value() == pytest.approx(0.75, abs=1e-4)


def test_a_fed_learning_rate_needs_no_feed_to_initialise():
    w, rate = ts.variable(1.0), ts.placeholder("float32")
    run(ts.train.MomentumOptimizer(rate, 0.9).minimize(w), feed_dict={rate: 0.25})
    assert w.read_value() == 0.75


def test_one_optimizer_shares_its_slots_between_steps():
    w, optimizer = ts.variable(0.0), ts.train.MomentumOptimizer(1, 1)
    run(optimizer.minimize(w), optimizer.minimize(2 * w))
    assert (optimizer.get_slot(w, "momentum").read_value(), w.read_value()) == (3, -4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int32"])
def test_a_variable_keeps_its_dtype(dtype):
    w = ts.variable([4, 8], dtype=dtype)
    run(Descent(0.25).minimize(w * w))
    assert_same(w.read_value(), np.array([2, 4], w.dtype.as_numpy_dtype))


def test_half_precision_does_not_round_epsilon_to_zero():
    w = ts.variable([1, 2], dtype="float16")
    run(ts.train.AdamOptimizer(0.25).minimize(w[0]))
    assert_same(w.read_value(), np.float16([0.75, 2]), 1e-3)


def test_the_graph_of_the_loss_counts(sess):
    with ts.graph().as_default():
        w, counter = ts.variable(1.0), ts.train.create_global_step()
    step = ts.train.AdamOptimizer(0.5).minimize(w * w, global_step=counter)
    assert not ts.get_default_graph().nodes
    with w.graph.as_default():
        assert run(step) == 1
    assert w.read_value() == pytest.approx(0.5, abs=1e-4)


def test_errors():
    check_error(lambda: Descent(1).minimize(ts.constant(1.0)), match="no variables")
    w = ts.variable([1.0])
    check_error(lambda: Descent(1).minimize(1.0), match="must be a tensor", error=ts.TypeError)
    check_error(lambda: Descent(1).minimize(w, w), match="list of variables", error=ts.TypeError)
    check_error(
        lambda: Descent(1).minimize(w, [w + 1]), match="expected a variable", error=ts.TypeError
    )
    check_error(lambda: Descent(1).apply_gradients([w]), match="pairs", error=ts.TypeError)
    check_error(lambda: Descent(1).apply_gradients([(None, w)]), match="no gradients")
    check_error(lambda: Descent(1).minimize(w, grad_loss=[w, w]), match="2 gradients for 1")
    check_error(
        lambda g: Descent(1).apply_gradients([(g, w)]), [1.0, 2.0], match="cannot store shape"
    )
    check_error(lambda: Descent("fast").minimize(w), match="'fast' is not of type float32")


def test_an_initializer_made_before_the_optimizer_is_pointed_out(sess):
    w = ts.variable(1.0)
    sess.run(ts.global_variables_initializer())
    with pytest.raises(ts.FailedPreconditionError, match="initializer that was made after it"):
        sess.run(ts.train.MomentumOptimizer(0.1, 0.9).minimize(w * w))


def test_a_var_list_that_the_loss_does_not_use_is_logged(caplog):
    used, unused = ts.variable(1.0), ts.variable(1.0)
    loss = ts.scan(lambda total, x: total + used * x, ts.ones([2]))[-1]
    Descent(1).minimize(loss, var_list=[used, unused])
    assert not caplog.text
    Descent(1).minimize(loss, var_list=[unused])
    assert "depends on none of the variables" in caplog.text


@pytest.mark.parametrize("listed", [True, False])
def test_a_loss_function_may_use_nodes_that_were_built_before_it(sess, listed):
    w, _ = ts.variable(1.0), ts.variable(1.0)
    square, optimizer = w * w, ts.train.GradientDescentOptimizer(0.25)
    ((gradient, variable),) = optimizer.compute_gradients(
        lambda: square + w, [w] if listed else None
    )
    sess.run(w.initializer)
    assert variable is w
    assert sess.run(gradient) == 3


def test_the_base_class_says_that_it_has_no_rule():
    with pytest.raises(ts.NotImplementedError, match="override apply_gradients"):
        ts.train.Optimizer(0.1, "Mine").minimize(ts.variable(1.0) * 2)
