"""A variable that the loss does not use is left alone, whatever the optimizer would do to it."""

import optax
import pytest

import tensorstream_jax as ts


def decaying():
    return ts.train.OptaxOptimizer(optax.adamw(0.1, weight_decay=0.5))


CHANGES = {
    "none": list,
    "global norm": lambda grads: ts.clip_by_global_norm(grads, 1.0)[0],
    "each": lambda grads: [ts.clip_by_value(ts.clip_by_norm(g, 1.0), -1, 1) for g in grads],
}


@pytest.mark.parametrize("change", CHANGES)
def test_weight_decay_spares_what_no_gradient_can_reach(sess, change):
    used, flat, frozen, unused = variables = [ts.variable(1.0) for _ in range(4)]
    grads = ts.gradients(used * ts.stop_gradient(frozen) + ts.nn.relu(-flat), variables)
    step = decaying().apply_gradients(zip(CHANGES[change](grads), variables))
    sess.run(ts.global_variables_initializer())
    sess.run(step)
    assert sess.run(used, flat, frozen, unused) == pytest.approx([0.85, 0.95, 1, 1], 1e-4)


def test_a_gradient_with_something_added_is_applied(sess):
    used, unused = ts.variable(1.0), ts.variable(1.0)
    step = decaying().apply_gradients([(ts.gradients(used * 2, [unused])[0] + 1, unused)])
    sess.run(ts.global_variables_initializer())
    sess.run(step)
    assert sess.run(unused) == pytest.approx(0.85, 1e-4)


@pytest.mark.parametrize("wrap", [lambda step: step, ts.function], ids=["eager", "function"])
def test_the_same_holds_under_a_tape(wrap):
    ts.enable_eager_execution()
    used, unused, optimizer = ts.variable(1.0), ts.variable(1.0), decaying()
    wrap(lambda: optimizer.minimize(lambda: used * 2, [used, unused]))()
    assert [float(used), float(unused)] == pytest.approx([0.85, 1], 1e-4)
