import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, check_op, run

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


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("ksize", "strides"), [(2, 2), ([3, 2], [1, 3]), (5, 2)])
def test_the_cpus_max_pool_equals_xlas_own_even_on_ties(ksize, strides, padding):
    images = np.random.default_rng(0).integers(-2, 1, (2, 5, 7, 2)).astype(np.float32)
    x = ts.placeholder("float32", images.shape)
    y = ts.nn.max_pool(x, ksize, strides, padding)
    fetches = [y, *ts.gradients(y, x)]
    untuned, _ = ts.to_jax(fetches, x)
    expected = [np.asarray(value) for value in jax.jit(untuned)({}, images)]
    assert_same(run(fetches, feed_dict={x: images}), expected)
