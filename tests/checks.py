"""The comparisons that the tests share, so that a new op's test costs one line."""

import numpy as np
import pytest

import tensorstream_jax as ts


def sampled(values, every):
    """Parameters of which one in `every` is among the quick tests, and the rest are slow."""
    return [
        pytest.param(value, marks=[pytest.mark.slow] * (position % every != 0))
        for position, value in enumerate(values)
    ]


def run(*fetches, feed_dict=None):
    """Initialise the variables, then run, in a new session."""
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        return sess.run(*fetches, feed_dict=feed_dict)


def assert_same(actual, expected, tolerance=1e-5):
    """Equal shapes and values; equal dtypes too if `expected` is a NumPy value."""
    if isinstance(actual, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair, tolerance)
        return
    assert np.shape(actual) == np.shape(expected)
    if hasattr(expected, "dtype"):
        assert actual.dtype == expected.dtype
    if np.asarray(actual).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 10)
    else:
        assert np.asarray(actual).tolist() == np.asarray(expected).tolist()


def check_op(function, *inputs, expected, tolerance=1e-5):
    """`function` gives `expected` on constants, on fed values, and on fed values of unknown rank.

    The three take different paths through the compiler. Static shapes and dtypes must never
    contradict the result.
    """
    constants = [ts.constant(value) for value in inputs]
    shaped = [ts.placeholder(c.dtype, c.shape) for c in constants]
    unshaped = [ts.placeholder(c.dtype) for c in constants]
    feed = {p: c.value for group in (shaped, unshaped) for p, c in zip(group, constants)}
    tensors = [function(*group) for group in (constants, shaped, unshaped)]
    for tensor, value in zip(tensors, run(tensors, feed_dict=feed)):
        assert_same(value, expected, tolerance)
        for part, array in zip(tensor, value) if isinstance(tensor, list) else [(tensor, value)]:
            assert part.shape.compatible_with(np.shape(array))
            assert part.dtype == "string" or part.dtype.as_numpy_dtype == array.dtype


def check_error(function, *inputs, match, error=ts.ValueError):
    """`function` raises, when built or else when run, on each of the paths of `check_op`."""
    constants = [ts.constant(value) for value in inputs]
    shaped = [ts.placeholder(c.dtype, c.shape) for c in constants]
    unshaped = [ts.placeholder(c.dtype) for c in constants]
    feed = {p: c.value for group in (shaped, unshaped) for p, c in zip(group, constants)}
    for group in (constants, shaped, unshaped):
        with pytest.raises(error, match=match):
            run(function(*group), feed_dict=feed)


def slope(function):
    """The gradient of `function` in its first argument, as a function for `check_op`."""
    return lambda x, *others: ts.gradients(function(x, *others), [x])[0]


def check_gradient(function, *inputs, step=1e-6, tolerance=1e-5):
    """The gradient of `function`, in float64, agrees with central differences."""
    random = np.random.default_rng(0)
    values = [np.asarray(value, np.float64) for value in inputs]
    xs = [ts.placeholder("float64", value.shape) for value in values]
    ys = function(*xs)
    ys = ys if isinstance(ys, list) else [ys]

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        weights = [random.uniform(1, 2, np.shape(y)) for y in sess.run(ys, dict(zip(xs, values)))]
        total = ts.add_n([ts.reduce_sum(y * weight) for y, weight in zip(ys, weights)])
        slopes = sess.run(ts.gradients(total, xs), dict(zip(xs, values)))
        for _ in range(3):
            directions = [random.uniform(-1, 1, value.shape) for value in values]
            above, below = (
                sess.run(total, {x: v + shift * d for x, v, d in zip(xs, values, directions)})
                for shift in (step, -step)
            )
            predicted = sum(np.sum(slope * d) for slope, d in zip(slopes, directions))
            measured = (above - below) / (2 * step)
            np.testing.assert_allclose(predicted, measured, rtol=tolerance, atol=tolerance)
