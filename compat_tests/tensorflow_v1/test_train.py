"""Optimizers, schedules and moving averages."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

OPTIMIZERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.1),
    "momentum": lambda train: train.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda train: train.MomentumOptimizer(0.1, 0.9, False, "Mine", True),
    "adam": lambda train: train.AdamOptimizer(0.1),
    "adadelta": lambda train: train.AdadeltaOptimizer(1.0, 0.9, 0.01),
    "adagrad": lambda train: train.AdagradOptimizer(0.1),
    "rms": lambda train: train.RMSPropOptimizer(0.1, 0.8, 0.5),
    "centered": lambda train: train.RMSPropOptimizer(0.1, 0.8, 0.5, 0.01, False, True),
    "proximal": lambda train: train.ProximalGradientDescentOptimizer(0.1, 1.0, 0.5),
    "proximal adagrad": lambda train: train.ProximalAdagradOptimizer(0.1, 0.2, 1.0, 0.5),
    "dual": lambda train: train.AdagradDAOptimizer(0.1, train.get_global_step(), 0.2, 0.1, 0.5),
    "ftrl": lambda train: train.FtrlOptimizer(0.1),
    "ftrl with all": lambda train: train.FtrlOptimizer(
        0.1, -0.3, 0.2, 0.5, 0.2, l2_shrinkage_regularization_strength=0.1, beta=0.3
    ),
}


@pytest.mark.parametrize("kind", OPTIMIZERS)
@on_both(tolerance=1e-4)
def test_steps(tf, kind):
    """Few of the rows of `wide` are looked up, and most of those of `narrow`."""
    step, ids = tf.train.get_or_create_global_step(), tf.placeholder(tf.int32, [3])
    shapes = {"wide": (30, 2), "narrow": (4, 2), "w": (2, 2), "unused": (1,)}
    wide, narrow, w, _ = (tf.Variable(numbers(*s), name=name) for name, s in shapes.items())
    loss = tf.reduce_sum(((tf.gather(wide, ids) + tf.gather(narrow, ids)) @ w - 1) ** 2) / 4
    optimizer = OPTIMIZERS[kind](tf.train)
    train = optimizer.minimize(loss, step)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        steps = [sess.run([train, loss], {ids: rows}) for rows in ([0, 1, 1], [2, 3, 0], [3] * 3)]
        state = {variable.name: sess.run(variable) for variable in tf.global_variables()}
    slots = [optimizer.get_slot(w, name) for name in optimizer.get_slot_names()]
    facts = optimizer.get_name(), isinstance(optimizer, tf.train.Optimizer)
    return steps, state, train, Static([slots, optimizer.variables()]), facts


@on_both
def test_state_is_named_under_the_open_scopes(tf):
    w = tf.Variable(1.0, name="w")
    with tf.name_scope("train"):
        first = tf.train.AdamOptimizer().minimize(w * w)
    with tf.variable_scope("again"):
        second = tf.train.AdamOptimizer().minimize(w * w, name="step")
    third = [tf.train.AdamOptimizer().minimize(w * w) for _ in range(2)]
    return first, second, third, tf.global_variables(), tf.get_collection(tf.GraphKeys.TRAIN_OP)


@on_both
def test_two_losses_that_share_an_optimizer_move_their_own_variables(tf):
    a, b, count = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(0)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    steps = [optimizer.minimize(a * a, count), optimizer.minimize(b * b, global_step=count)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for step in steps * 2:
            step.run()
        return sess.run([a, b]), tf.train.global_step(sess, count)


@on_both
def test_gradients_are_changed_before_they_are_applied(tf):
    table = tf.Variable(numbers(4, 2))
    w = tf.Variable([3.0, -4.0], constraint=lambda value: tf.maximum(value, -1.0))
    unused, ids = tf.Variable(1.0), tf.placeholder(tf.int32, [1])
    optimizer = tf.train.MomentumOptimizer(tf.placeholder_with_default(0.5, []), 0.9)
    loss = tf.reduce_sum(tf.gather(table, ids) * w * w)
    pairs = optimizer.compute_gradients(loss, [table, [w, unused]], optimizer.GATE_NONE)
    clipped, _ = tf.clip_by_global_norm([gradient for gradient, _ in pairs], 1.0)
    train = optimizer.apply_gradients(zip(clipped, [table, w, unused]))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for row in range(3):
            sess.run(train, {ids: [row]})
        values = sess.run([table, w])
    refused = [raised(tf, optimizer.minimize, loss, var_list=given) for given in ([unused], [])]
    return values, pairs[2], refused


@on_both
def test_schedules(tf):
    step, train = tf.train.create_global_step(), tf.train
    named = [
        train.exponential_decay(0.1, step, 4, 0.5),
        train.exponential_decay(0.1, step, 4, 0.5, staircase=True, name="rate"),
        train.natural_exp_decay(0.1, step, 4, 0.5),
        train.inverse_time_decay(0.1, step, 4, 0.5, True),
        train.polynomial_decay(0.1, step, 4, 0.01, 2.0, cycle=True),
        train.linear_cosine_decay(0.1, step, 8, 1.5, 0.1),
        train.noisy_linear_cosine_decay(0.1, step, 8, initial_variance=0.0),
        train.cosine_decay_restarts(0.1, step, 3, m_mul=0.5, alpha=0.1),
        train.cosine_decay_restarts(0.1, step, 4, 1.0),
        train.cosine_decay(0.1, step, 8, 0.2),
    ]
    pieces = [train.piecewise_constant(step, [2, 5], [1.0, 0.5, 0.1])]
    pieces.append(train.piecewise_constant_decay(step, [2], [1.0, 0.5]))
    with tf.Session() as sess:
        rates = [(step.load(count), sess.run([named, pieces])) for count in (0, 2, 5, 11)]
    return rates, named, Unnamed(pieces), step, raised(tf, train.create_global_step)


@on_both
def test_moving_averages(tf):
    w, step = tf.Variable([1.0, 2.0], name="w"), tf.Variable(0, trainable=False)
    x = tf.placeholder(tf.float32, [2], "x")
    average = tf.train.ExponentialMovingAverage(0.5, step)
    debiased = tf.train.ExponentialMovingAverage(0.9, zero_debias=True, name="Debiased")
    with tf.variable_scope("scope"):
        updates = [average.apply([w, x])]
    names = [v.name for v in tf.global_variables()], sorted(average.variables_to_restore())
    updates.append(debiased.apply([x]))
    averages = [average.average(w), average.average(x), debiased.average(x)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for value in np.float32([[3, 4], [5, 0]]):
            w.load(value)
            sess.run(updates, {x: value})
        values = sess.run(averages)
    found = average.average_name(w), debiased.average_name(w), average.average(step)
    return values, updates, names, found, tf.moving_average_variables()


@on_both
def test_var_list_is_any_nesting(tf):
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    named, own = {"b": b, "a": a}, tf.get_collection_ref(tf.GraphKeys.TRAINABLE_VARIABLES)
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    spellings = [a, [[b], (a,)], named, named.values(), own]
    return Unnamed([optimizer.compute_gradients(a * b, given) for given in spellings])
