"""Each optimizer against its formula, written out in NumPy. `s` holds the state."""

from types import SimpleNamespace

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run

RATE = 0.1


def descent(g, s):
    return RATE * g


def momentum(g, s):
    s.momentum = 0.8 * s.momentum + g
    return RATE * s.momentum


def nesterov(g, s):
    return RATE * g + 0.8 * momentum(g, s)


def adagrad(g, s):
    s.accumulator = s.accumulator + g**2
    return RATE * g / np.sqrt(s.accumulator)


def adadelta(g, s):
    s.accum = 0.7 * s.accum + 0.3 * g**2
    update = g * np.sqrt((s.accum_update + 0.01) / (s.accum + 0.01))
    s.accum_update = 0.7 * s.accum_update + 0.3 * update**2
    return RATE * update


def adam(g, s):
    s.m, s.v = 0.8 * s.m + 0.2 * g, 0.9 * s.v + 0.1 * g**2
    return RATE * np.sqrt(1 - 0.9**s.step) / (1 - 0.8**s.step) * s.m / (np.sqrt(s.v) + 0.01)


def rms_prop(g, s, mean=0):
    s.rms = 0.7 * s.rms + 0.3 * g**2
    s.momentum = 0.5 * s.momentum + RATE * g / np.sqrt(s.rms - mean**2 + 0.01)
    return s.momentum


def centered_rms_prop(g, s):
    s.mg = 0.7 * s.mg + 0.3 * g
    return rms_prop(g, s, s.mg)


# The formula, the optimizer, its default name, and its slots' initial values in creation order.
CASES = [
    (descent, lambda: ts.train.GradientDescentOptimizer(RATE), "GradientDescent", {}),
    (momentum, lambda: ts.train.MomentumOptimizer(RATE, 0.8), "momentum", {"momentum": 0}),
    (nesterov, lambda: ts.train.MomentumOptimizer(RATE, 0.8, True), "momentum", {"momentum": 0}),
    (adagrad, lambda: ts.train.AdagradOptimizer(RATE, 0.5), "Adagrad", {"accumulator": 0.5}),
    (
        adadelta,
        lambda: ts.train.AdadeltaOptimizer(RATE, 0.7, 0.01),
        "Adadelta",
        {"accum": 0, "accum_update": 0},
    ),
    (adam, lambda: ts.train.AdamOptimizer(RATE, 0.8, 0.9, 0.01), "Adam", {"m": 0, "v": 0}),
    (
        rms_prop,
        lambda: ts.train.RMSPropOptimizer(RATE, 0.7, 0.5, 0.01),
        "RMSProp",
        {"rms": 1, "momentum": 0},
    ),
    (
        centered_rms_prop,
        lambda: ts.train.RMSPropOptimizer(RATE, 0.7, 0.5, 0.01, centered=True),
        "RMSProp",
        {"rms": 1, "mg": 0, "momentum": 0},
    ),
]
each_optimizer = pytest.mark.parametrize(
    ("formula", "make", "name", "slots"), CASES, ids=[case[0].__name__ for case in CASES]
)


@each_optimizer
@pytest.mark.parametrize("by_rows", [False, True], ids=["dense", "rows"])
def test_steps_follow_the_formula(sess, formula, make, name, slots, by_rows):
    expected = np.float64([[1, -2], [0.5, 3], [2, 1]])
    w, ids, optimizer = ts.variable(expected), ts.placeholder("int32", [3]), make()
    step = optimizer.minimize(ts.gather(w, ids) ** 2 if by_rows else ts.gather(w**2, ids))
    sess.run(ts.global_variables_initializer())
    state = SimpleNamespace(**slots)
    for state.step, rows in enumerate([[0, 0, 1], [2, 1, 2], [0, 1, 2]], start=1):
        assert sess.run(step, {ids: rows}) is None
        gradient = 2 * expected * np.bincount(rows, minlength=3)[:, None]
        expected = expected - formula(gradient, state)
        assert_same(w.read_value(), expected, 1e-6)
    for slot in slots:
        assert_same(optimizer.get_slot(w, slot).read_value(), getattr(state, slot), 1e-6)


@each_optimizer
def test_slot_names_are_checkpoint_keys_whatever_scope_is_open(formula, make, name, slots):
    first, second, optimizer = ts.variable(1.0), ts.variable([1.0, 2.0]), make()
    with ts.variable_scope("ignored"):
        optimizer.minimize(first * second)
    made = [optimizer.get_slot(second, slot) for slot in slots]
    assert [v.name for v in made] == [f"variable_v2_1/{name}{n}" for n in ("", "_1", "_2")][
        : len(slots)
    ]
    assert all(v.shape == [2] and v in ts.global_variables() for v in made)
    assert ts.trainable_variables() == [first, second]
    assert (optimizer.name, optimizer.learning_rate) == (name, RATE)
    assert (optimizer.get_slot_names(), optimizer.get_slot(first, "nope")) == (sorted(slots), None)


def test_adams_powers_come_before_its_slots_and_start_at_the_betas():
    ts.train.AdamOptimizer().minimize(ts.variable(np.float64(1)))
    powers = ts.global_variables()[1:3]
    assert [v.name for v in powers] == ["beta1_power", "beta2_power"]
    assert_same(run(powers), [np.float32(0.9), np.float32(0.999)])


def test_adagrad_needs_a_positive_accumulator():
    check_error(lambda: ts.train.AdagradOptimizer(RATE, 0), match="must be positive")
