import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_op, run

IMAGE = np.float32([[[1], [2], [np.inf]], [[4], [5], [6]]])


def test_an_image_and_a_batch():
    check_op(ts.image.flip_left_right, IMAGE, expected=IMAGE[:, ::-1])
    assert_same(run(ts.image.flip_up_down(IMAGE[None])), IMAGE[None, ::-1])


def test_each_image_of_a_batch_has_its_own_draw():
    batch = ts.placeholder("float32", [None, 2, 3, 1])
    result = ts.image.random_flip_left_right(batch, seed=1)
    assert result.shape == batch.shape
    images = run(result, feed_dict={batch: [IMAGE] * 400})
    flipped, kept = ((images == image).all((1, 2, 3)).sum() for image in (IMAGE[:, ::-1], IMAGE))
    assert flipped + kept == 400
    assert 160 < flipped < 240


def test_one_image_is_flipped_whole_in_some_runs(sess):
    result = ts.image.random_flip_up_down(IMAGE, seed=1)
    assert {sess.run(result).tobytes() for _ in range(20)} == {
        image.tobytes() for image in (IMAGE, IMAGE[::-1])
    }


def test_a_matrix_is_not_an_image():
    with pytest.raises(ts.ValueError, match="an image has rank 3"):
        ts.image.flip_left_right(IMAGE[0])
    x = ts.placeholder("float32")
    with pytest.raises(ts.InvalidArgumentError, match="an image has rank 3"):
        run(ts.image.flip_left_right(x), feed_dict={x: IMAGE[0]})
