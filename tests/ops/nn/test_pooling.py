import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, check_op, run, sampled

IMAGE = np.float32([[-1, -5, -2], [-7, -3, -9], [-4, -8, -6]]).reshape(1, 3, 3, 1)


@pytest.mark.parametrize(
    ("pool", "padding", "expected"),
    [
        (ts.nn.max_pool, "VALID", [[-1]]),
        (ts.nn.max_pool, "SAME", [[-1, -2], [-4, -6]]),
        (ts.nn.avg_pool, "VALID", [[-4]]),
        (ts.nn.avg_pool, "SAME", [[-4, -5.5], [-6, -6]]),
    ],
)
def test_padding_does_not_count(pool, padding, expected):
    expected = np.float32(expected)[None, :, :, None]
    check_op(lambda x: pool(x, [1, 2, 2, 1], 2, padding), IMAGE, expected=expected)
    check_gradient(lambda x: pool(x, 2, [1, 2], padding), IMAGE)


def test_channels_first():
    pooled = ts.nn.max_pool(IMAGE.reshape(1, 1, 3, 3), [1, 1, 1, 3], 1, "VALID", "NCHW")
    assert_same(run(pooled), np.float32([-1, -3, -4]).reshape(1, 1, 3, 1))


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_max_pool_of_narrow_types(dtype):
    assert run(ts.nn.max_pool(ts.cast(IMAGE, dtype), 3, 1, "VALID")).item() == -1


@pytest.mark.parametrize(
    ("ksize", "padding", "message"),
    [([2, 2, 2, 1], "SAME", "ksize must be"), (4, "VALID", "does not fit"), (2, "FULL", "padding")],
)
def test_refuses(ksize, padding, message):
    with pytest.raises(ts.ValueError, match=message):
        ts.nn.max_pool(IMAGE, ksize, 1, padding)


WINDOWS = [
    (*window, padding)
    for window in [(2, 2), ([3, 2], [1, 3]), (5, 2), (3, 2), ([3, 2], [3, 2]), (3, 1), (1, 2)]
    for padding in ("SAME", "VALID")
]


def pooled_twice(pool, images, *window):
    """The value and two orders of derivative, from the CPU's form and from XLA's own."""
    x = ts.placeholder("float32", images.shape)
    y = pool(x, *window)
    (slope,) = ts.gradients(y**2 + y, x)
    fetches = [y, slope, *ts.gradients(slope**2, x)]
    untuned, _ = ts.to_jax(fetches, x)
    return run(fetches, feed_dict={x: images}), jax.device_get(jax.jit(untuned)({}, images))


@pytest.mark.parametrize("window", sampled(WINDOWS, 3), ids=str)
@pytest.mark.cpu_only("an accelerator uses XLA's own pooling")
def test_the_cpus_max_pool_equals_xlas_own_even_on_ties(window):
    images = np.random.default_rng(0).integers(-2, 1, (2, 5, 7, 2)).astype(np.float32)
    ours, plain = pooled_twice(ts.nn.max_pool, images, *window)
    # JAX's second derivative does not always pick the element that its first one does.
    assert_same(ours[:2], plain[:2])


@pytest.mark.parametrize("pool", [ts.nn.max_pool, ts.nn.avg_pool])
@pytest.mark.parametrize("window", sampled(WINDOWS, 7), ids=str)
@pytest.mark.cpu_only("an accelerator uses XLA's own pooling")
def test_the_cpus_pooling_has_the_derivatives_of_xlas_own(pool, window):
    images = np.random.default_rng(0).standard_normal((2, 5, 7, 2), np.float32)
    for ours, plain in zip(*pooled_twice(pool, images, *window)):
        np.testing.assert_allclose(ours, plain, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("pool", [ts.nn.max_pool, ts.nn.avg_pool])
@pytest.mark.parametrize("window", sampled(WINDOWS, 7), ids=str)
def test_nan_and_infinity_reach_only_their_own_windows(pool, window):
    images = np.random.default_rng(0).standard_normal((3, 5, 7, 2), np.float32)
    images[:, 2, 0, 0] = np.nan, np.inf, -np.inf
    x = ts.placeholder("float32", images.shape)
    y = pool(x, *window)
    expected = jax.jit(ts.to_jax(y, x)[0])({}, images)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(run(y, feed_dict={x: images}), expected, atol=1e-6)
