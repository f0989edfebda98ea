import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run

RANDOM = np.random.default_rng(0)
IMAGES, FILTER = RANDOM.normal(size=(2, 5, 6, 2)), RANDOM.normal(size=(2, 3, 2, 3))


def conv(strides=(1, 1, 1, 1), padding="VALID"):
    return lambda images, filter: ts.nn.conv2d(images, filter, strides, padding)


@pytest.mark.parametrize(
    ("down", "across", "padding", "margins"),
    [
        (1, 1, "VALID", [(0, 0), (0, 0)]),
        (2, 3, "VALID", [(0, 0), (0, 0)]),
        (1, 1, "SAME", [(0, 1), (1, 1)]),
        (2, 2, "SAME", [(0, 1), (0, 1)]),
    ],
)
def test_against_sliding_windows(down, across, padding, margins):
    padded = np.pad(IMAGES, [(0, 0), *margins, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (1, 2))[:, ::down, ::across]
    function = conv([1, down, across, 1], padding)
    check_op(function, IMAGES, FILTER, expected=np.einsum("nhwcij,ijcf->nhwf", windows, FILTER))
    check_gradient(function, IMAGES, FILTER)


@pytest.mark.parametrize("strides", [(1, 1, 1, 1), (1, 2, 1, 1)])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_dilations_are_zeros_between_the_taps(strides, padding):
    def dilated(images, filter):
        return ts.nn.conv2d(images, filter, strides, padding, dilations=[3, 2])

    spaced = np.zeros((4, 5, 2, 3))
    spaced[::3, ::2] = FILTER
    check_op(dilated, IMAGES, FILTER, expected=run(conv(strides, padding)(IMAGES, spaced)))
    check_gradient(dilated, IMAGES, FILTER)


def test_an_empty_batch():
    check_op(conv(np.ones(4, int)), IMAGES[:0], FILTER, expected=np.zeros((0, 4, 4, 3)))


def test_errors():
    check_error(conv([2, 1, 1, 1]), IMAGES, FILTER, match="strides must be")
    check_error(conv([1, 1]), IMAGES, FILTER, match="strides must be")
    check_error(conv(padding="FULL"), IMAGES, FILTER, match="padding must be")
    check_error(lambda x: ts.nn.atrous_conv2d(x, FILTER, 0, "SAME"), IMAGES, match="rate must be")
    check_error(conv(), IMAGES[0], FILTER, match="must have rank 4")
    check_error(conv(), IMAGES[..., :1], FILTER, match="have 1 channels")
    check_error(conv(), IMAGES[:, :1], FILTER, match="does not fit in size 1")


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_conv2d_transpose_is_the_gradient_of_conv2d(padding):
    images = ts.constant(IMAGES)
    y = ts.nn.conv2d(images, FILTER, [1, 2, 1, 1], padding)
    value, (expected,) = run(y, ts.gradients(y * ts.stop_gradient(y), images))

    def spread(x, filter):
        return ts.nn.conv2d_transpose(x, filter, [ts.shape(x)[0], 5, 6, 2], [2, 1], padding)

    check_op(spread, value, FILTER, expected=expected)
    check_gradient(spread, value, FILTER)
    first = value.transpose(0, 3, 1, 2), FILTER, [2, 2, 5, 6], [1, 1, 2, 1], padding, "NCHW"
    assert_same(run(ts.nn.conv2d_transpose(*first)), expected.transpose(0, 3, 1, 2))


def test_conv2d_transpose_refuses_an_output_that_does_not_fit():
    with pytest.raises(ts.ValueError, match=r"gives \[2, 3, 3, 3\]"):
        ts.nn.conv2d_transpose(np.ones((2, 4, 4, 3)), FILTER, [2, 5, 6, 2], 2)


def test_depthwise_conv2d_convolves_each_channel_alone():
    def depthwise(x, filter):
        return ts.nn.depthwise_conv2d(x, filter, [1, 2, 2, 1], "SAME")

    alone = [
        ts.nn.conv2d(IMAGES[..., [c]], FILTER[:, :, [c]], [1, 2, 2, 1], "SAME") for c in (0, 1)
    ]
    check_op(depthwise, IMAGES, FILTER, expected=run(ts.concat(alone, 3)))
    check_gradient(depthwise, IMAGES, FILTER)


def test_separable_conv2d_is_a_convolution_with_the_product_of_its_filters():
    def separable(x, filter, mixing):
        return ts.nn.separable_conv2d(x, filter, mixing, [2, 1], "SAME")

    mixing = RANDOM.normal(size=(1, 1, 6, 4))
    product = np.einsum("hwcm,cmf->hwcf", FILTER, mixing.reshape(2, 3, 4))
    expected = run(conv([1, 2, 1, 1], "SAME")(IMAGES, product))
    check_op(separable, IMAGES, FILTER, mixing, expected=expected)
    with pytest.raises(ts.ValueError, match="must be 1 by 1"):
        separable(IMAGES, FILTER, mixing.repeat(2, 0))
