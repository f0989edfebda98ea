"""Three steps of every op that updates a variable, with edge values as gradients."""

from itertools import repeat

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import sampled
from tests.differential.inputs import DTYPES, assert_none, disagreement, inputs, working_dtype


def by(optimizer, *settings, **options):
    return lambda w, g: optimizer(0.5, *settings, **options).apply_gradients([(g, w)])


def momentum(g):
    velocity = 0
    while True:
        velocity = 0.5 * velocity + g
        yield 0.5 * velocity


def adagrad(g):
    squares = 0.1
    while True:
        squares = squares + g * g
        yield 0.5 * g / np.sqrt(squares)


def adadelta(g):
    squares = moves = 0
    while True:
        squares = 0.5 * squares + 0.5 * g * g
        move = g * np.sqrt(moves + g.dtype.type(1e-8)) / np.sqrt(squares + 1e-8)
        moves = 0.5 * moves + 0.5 * move * move
        yield 0.5 * move


def adam(g):
    m = v = 0
    for t in (1, 2, 3):
        m, v = m + 0.5 * (g - m), v + 0.25 * (g * g - v)
        yield 0.5 * (1 - 0.75**t) ** 0.5 / (1 - 0.5**t) * m / (np.sqrt(v) + 1e-8)


def rms_prop(g, centered=False):
    mean, square, velocity = 0, 1, 0
    while True:
        mean, square = mean + 0.5 * (g - mean), square + 0.5 * (g * g - square)
        variance = square - mean * mean if centered else square
        velocity = 0 * velocity + 0.5 * g / np.sqrt(variance + 1e-10)
        yield velocity


# By name, how to build the update, and what NumPy subtracts in each step.
RULES = {
    "assign_add": (ts.assign_add, lambda g: repeat(-g)),
    "assign_sub": (ts.assign_sub, repeat),
    "scatter_add": (lambda w, g: ts.scatter_add(w, ts.range(ts.size(g)), g), lambda g: repeat(-g)),
    "descent": (by(ts.train.GradientDescentOptimizer), lambda g: repeat(0.5 * g)),
    "momentum": (by(ts.train.MomentumOptimizer, 0.5), momentum),
    "adagrad": (by(ts.train.AdagradOptimizer), adagrad),
    "adadelta": (by(ts.train.AdadeltaOptimizer, 0.5), adadelta),
    "adam": (by(ts.train.AdamOptimizer, 0.5, 0.75), adam),
    "rms_prop": (by(ts.train.RMSPropOptimizer, 0.5), rms_prop),
    "centered": (by(ts.train.RMSPropOptimizer, 0.5, centered=True), lambda g: rms_prop(g, True)),
}


@pytest.mark.parametrize("dtype", sampled(DTYPES, 4))
def test_steps_are_numpys(dtype, sess):
    gradient = inputs(dtype, "large").x
    g = ts.placeholder(dtype, gradient.shape)
    variables = {name: ts.variable(ts.ones(gradient.shape, dtype)) for name in RULES}
    updates = [update(variables[name], g) for name, (update, _) in RULES.items()]
    sess.run(ts.global_variables_initializer())
    for _ in range(3):
        sess.run(updates, {g: gradient})
    found = {}
    for name, (_, changes) in RULES.items():
        expected, wide = np.ones_like(gradient), gradient.astype(working_dtype(dtype))
        with np.errstate(all="ignore"):
            for _, change in zip(range(3), changes(wide)):
                expected = (expected - change).astype(gradient.dtype)
        found[name] = disagreement(variables[name].read_value(), expected, 32, 1)
    assert_none(found)
