import itertools

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_op, sampled

RANDOM = np.random.default_rng(0)
X, W = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(2, 11, 3), (3, 3, 2)])


def convolved(x, stride, padding, rate):
    reach, width = (len(W) - 1) * rate + 1, x.shape[1]
    if padding == "SAME":
        total = max((-(-width // stride) - 1) * stride + reach - width, 0)
        x = np.pad(x, [(0, 0), (total // 2, total - total // 2), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, 1)[:, ::stride, :, ::rate]
    return np.einsum("bwck,kcf->bwf", windows, W)


@pytest.mark.parametrize(
    "case",
    sampled(itertools.product([3, 1, 8], ["SAME", "VALID"], [2, 1, 5]), 10),
)
def test_values_and_static_shape(case):
    stride, padding, rate = case

    def convolve(x, w):
        return ts.nn.conv1d(x, w, stride, padding, dilations=rate)

    expected = convolved(X, stride, padding, rate)
    check_op(convolve, X, W, expected=expected, tolerance=1e-4)
    assert convolve(ts.placeholder("float32", [None, 11, 3]), W).shape == [
        None,
        *expected.shape[1:],
    ]
    assert convolve(ts.placeholder("float32", [None, None, 3]), W).shape == [None, None, 2]


def test_channels_first():
    y = ts.nn.conv1d(input=X.mT, filters=W, stride=[1, 1, 2], padding="SAME", data_format="NCW")
    np.testing.assert_allclose(y.eval(), convolved(X, 2, "SAME", 1).mT, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"value": X[0]}, "the input must have rank 3"),
        ({"filters": W[None]}, "the filters must have rank 3"),
        ({"filters": W[:, :2]}, r"3 channels, but filters of shape \[3, 2, 2\] take 2"),
        ({"stride": [2, 1, 1]}, r"stride must be a positive number n, or \[1, n, 1\]"),
        ({"dilations": 0}, "dilations must be a positive"),
        ({"dilations": 6}, "a window of 13 does not fit in size 11"),
        ({"padding": "full"}, "'SAME' or 'VALID'"),
        ({"data_format": "CW"}, "'NWC' or 'NCW'"),
    ],
)
def test_refusals(options, cause):
    given = {"value": X, "filters": W, "padding": "VALID", **options}
    check_error(lambda: ts.nn.conv1d(**given), match=cause)
