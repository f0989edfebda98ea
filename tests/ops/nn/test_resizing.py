import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run, slope

RAMP = np.uint8([0, 12, 24]).reshape(1, 1, 3, 1)


@pytest.mark.parametrize(
    ("option", "interpolated", "nearest"),
    [
        ({}, [0, 9, 18, 24], [0, 0, 12, 24]),
        ({"align_corners": True}, [0, 8, 16, 24], [0, 12, 12, 24]),
        ({"half_pixel_centers": True}, [0, 7.5, 16.5, 24], [0, 12, 12, 24]),
    ],
)
def test_where_the_new_pixels_lie(option, interpolated, nearest):
    functions = ts.image.resize_bilinear, ts.image.resize_nearest_neighbor
    results = run([resize(RAMP, [1, 4], **option)[0, 0, :, 0] for resize in functions])
    assert_same(results, [np.float32(interpolated), np.uint8(nearest)])


def test_a_flat_image_stays_exactly_flat():
    white = np.full((5, 7, 1), 255, np.uint8)
    results = run([ts.image.resize(white, [11, 3], method) for method in ts.image.ResizeMethod])
    assert [np.unique(result).tolist() for result in results] == [[255]] * 4


def test_a_fed_size_and_the_gradient():
    expected = np.float32([1.5, 2, 2.5]).reshape(RAMP.shape)
    check_op(slope(ts.image.resize_bilinear), np.float32(RAMP), [1, 6], expected=expected)


def test_the_gradient_of_an_area_is_each_pixels_share():
    x = ts.constant(np.float32(RAMP))
    y = ts.image.resize(x, [1, 2], "area")[0, 0, 0, 0]
    assert_same(run(ts.gradients(y, x)[0]).ravel(), np.float32([2 / 3, 1 / 3, 0]))


def test_preserving_the_aspect_ratio():
    known, open = (ts.placeholder("uint8", [None, side, 6, 1]) for side in (3, None))
    results = [ts.image.resize_images(x, [4, 4], "nearest", False, True) for x in (known, open)]
    assert [y.shape for y in results] == [[None, 2, 4, 1], [None, None, None, 1]]
    assert run(results[1], feed_dict={open: np.zeros((2, 12, 6, 1))}).shape == (2, 4, 2, 1)


def test_refusals():
    check_error(lambda size: ts.image.resize(RAMP, size), [0, 2], match="must be positive")
    check_error(lambda size: ts.image.resize(RAMP, size), 2, match=r"\[height, width\]")
    check_error(lambda x: ts.image.resize(x, [2, 2]), RAMP[0, 0], match="rank 3 or 4")
    check_error(lambda: ts.image.resize(RAMP[:, :0], [2, 2]), match="no pixels")
    check_error(lambda: ts.image.resize(RAMP, [2, 2], "lanczos3"), match="BILINEAR, NEAREST")
    check_error(lambda: ts.image.resize_bilinear(RAMP, [2, 2], True, None, True), match="exclude")
