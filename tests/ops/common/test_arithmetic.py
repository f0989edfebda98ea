"""Values that XLA's rewrites, or JAX's own derivatives, would get wrong."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, slope

NAN, INF = np.nan, np.inf
TWOS = [0] + [2] * 999


def guarded(function):
    return lambda x: ts.where(x > 0, function(x), x)


def softmax_by_hand(x):
    powers = ts.exp(x - ts.reduce_max(x))
    return powers / ts.reduce_sum(powers)


def cross_entropy(x):
    return ts.nn.softmax_cross_entropy_with_logits([0, 1, 0], x)


# By name, a function, the values of its inputs, and its exact result.
CASES = {
    "floor_div": (lambda x: ts.floor_div(x, 41.0), [[41, 82]], [1, 2]),
    "floor": (lambda x, y: ts.floor(x / y), [[41, 82], 41], [1, 2]),
    "filling": (lambda y: ts.floor(ts.fill([2000], 41.0) / y), [41], [1] * 2000),
    "huge divisor": (lambda x: x / 2e38, [[1e38, 2e38]], [0.5, 1]),
    "mean": (ts.reduce_mean, [[1] * 41], 1),
    "constants": (lambda x: (x + 1e10) - 1e10, [[1, 2]], [0, 0]),
    "log of exp": (lambda x: ts.log(ts.exp(x)), [[100]], [INF]),
    "softmax": (lambda x: ts.nn.softmax(x * 0.3), [[1e10, 0]], [1, 0]),
    "masked softmax": (lambda x: ts.nn.softmax(x / 0.07), [[-1e9, -1e9]], [0.5, 0.5]),
    "softmax by hand": (lambda x: softmax_by_hand(x * 0.3), [[1e10, 0]], [1, 0]),
    "logsumexp": (lambda x: ts.reduce_logsumexp(x * 0.3), [[1e10, 0]], np.float32(1e10) * 0.3),
    "squares": (lambda x, y: ts.sqrt(x * x - y * y), [[0.1, 0.3, 0.7]] * 2, [0, 0, 0]),
    "maximum": (ts.reduce_max, [[1] * 4095 + [NAN]], NAN),
    "minimum": (ts.reduce_min, [[NAN] * 4096], NAN),
    "cumprod": (ts.cumprod, [TWOS], [0] * 1000),
    "prod": (ts.reduce_prod, [[0] + [1e30] * 63], 0),
    "slope of cumprod": (slope(ts.cumprod), [TWOS], [INF] + [0] * 999),
    "slope of prod": (slope(ts.reduce_prod), [[0, 1e30, 1e30, 1e30]], [INF, 0, 0, 0]),
    "slope of guarded sqrt": (slope(guarded(ts.sqrt)), [[-1, 0, 4]], [1, 1, 0.25]),
    "slope of sqrt": (slope(ts.sqrt), [[-1, 0]], [NAN, INF]),
    "curvature of guarded sqrt": (slope(slope(guarded(ts.sqrt))), [[-1, 0, 1]], [0, 0, -0.25]),
    "slope of norm": (slope(ts.norm), [[0, 0]], [0, 0]),
    "slope of norm 3": (slope(lambda x: ts.norm(x, 3)), [[0, 0]], [0, 0]),
    "slope of norm 1/2": (slope(lambda x: ts.norm(x, 0.5)), [[0, 1]], [0, 1]),
    "slope of clipping": (slope(lambda x: ts.clip_by_global_norm([x], 1.0)[0]), [[0]], [1]),
    "clipping to 0": (lambda x: ts.clip_by_norm(x, 0.0), [[0, 0]], [0, 0]),
    "slope in a divisor": (slope(lambda y, x: x / y), [2**-70, 2**-70], -(2**70)),
    "slope in a modulus": (slope(lambda y, x: x % y), [0.1, -1], 10),
    "slope of 0 ** 0": (slope(ts.pow), [0, 0], 0),
    "cross-entropy": (cross_entropy, [[-INF, 0, 0]], np.log(2)),
    "cross-entropy of a product": (lambda x: cross_entropy(x * 0.3), [[0, 1e10, 0]], 0),
    "cross-entropy of an outer product": (
        lambda x, y: cross_entropy(x @ y),
        [[[0.3]], [[0, 1e10, 0]]],
        [0],
    ),
    "slope of cross-entropy": (slope(cross_entropy), [[-INF, 0, 0]], [0, -0.5, 0.5]),
}


@pytest.fixture
def program():
    """The cases' results, and the feed."""
    results, feed = [], {}
    for function, values, _ in CASES.values():
        fed = [ts.placeholder("float32", np.shape(value)) for value in values]
        results.append(function(*fed))
        feed.update(zip(fed, map(np.float32, values)))
    return results, feed


def assert_right(results):
    for (name, (*_, expected)), result in zip(CASES.items(), results, strict=True):
        np.testing.assert_array_equal(result, np.float32(expected), name)


@pytest.mark.cpu_only("an accelerator's division and functions round differently")
def test_in_a_session(program, sess):
    results, feed = program
    assert_right(sess.run(results, feed_dict=feed))


@pytest.mark.slow
@pytest.mark.cpu_only("an accelerator's division and functions round differently")
def test_under_vmap(program):
    results, feed = program
    function, _ = ts.to_jax(results, list(feed))
    twice = [np.stack([value, value]) for value in feed.values()]
    batched = jax.jit(jax.vmap(lambda *inputs: function({}, *inputs)))(*twice)
    assert_right([result[1] for result in batched])


@pytest.mark.slow
@pytest.mark.cpu_only("an accelerator's division and functions round differently")
def test_in_fused_steps(program, sess):
    results, feed = program
    twice = {key: np.stack([value, value]) for key, value in feed.items()}
    assert_right([result[1] for result in sess.run_steps(*results, step_feeds=twice)])


def test_derivatives_of_either_mode_and_any_order():
    x = ts.placeholder("float32", [2])
    y = ts.reduce_sum(guarded(ts.sqrt)(x) + 8 / x) + ts.reduce_prod(x) + ts.reduce_max(x * x)
    function, _ = ts.to_jax(y, [x])
    hessian = jax.jit(jax.hessian(lambda x: function({}, x)))(np.float32([4, -1]))
    assert_same(np.asarray(hessian), np.float32([[2 + 1 / 4 - 1 / 32, 1], [1, -16]]))


def test_a_zero_gradient_still_has_a_derivative(sess):
    x, weight = ts.placeholder("float32", []), ts.placeholder("float32", [])
    (mixed,) = ts.gradients(ts.gradients(ts.sqrt(x) * weight, x), weight)
    assert sess.run(mixed, {x: 4, weight: 0}) == 0.25
