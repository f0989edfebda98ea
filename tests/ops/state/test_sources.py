import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


def test_a_shape_is_filled_with_the_constants_elements():
    assert_same(ts.constant(7, shape=[2, 1]).value, np.int32([[7], [7]]))
    assert_same(ts.constant([1.0, 2.0, 3.0], shape=[2, 2]).value, np.float32([[1, 2], [3, 3]]))
    assert_same(ts.constant("a", shape=2).value, ["a", "a"])
    check_error(lambda: ts.constant([1, 2, 3], shape=[2]), match="3 values do not fit")
    check_error(lambda: ts.constant(1, shape=[None]), match="needs a full shape")


def test_a_constant_is_cut_off_from_its_source_and_its_results():
    source = np.float32([1, 2])
    constant = ts.constant(source)
    source[0] = constant.value[1] = run(constant)[1] = 9
    assert_same(run(constant), np.float32([1, 2]))


def test_a_constant_of_tensors():
    assert_same(run(ts.constant([ts.constant(1), 2], "float64")), np.float64([1, 2]))


def test_the_static_shape_of_a_placeholder():
    assert ts.placeholder("float32").shape.shape is None
    assert ts.placeholder("float32", []).shape.scalar
    assert ts.placeholder("float32", (None, np.int64(3))).shape == [None, 3]
    check_error(lambda: ts.placeholder("float32", [-1]), match="None means any size")
    check_error(lambda: ts.placeholder("float32", [1.5]), match="whole numbers")


def test_feeds_are_cast_and_may_be_named_or_be_tensors(sess):
    x = ts.placeholder("float32", [None], name="x")
    assert_same(sess.run(x, feed_dict={x: np.int64([1])}), np.float32([1]))
    assert_same(sess.run(x, feed_dict={"x": []}), np.float32([]))
    assert_same(sess.run(x, feed_dict={x: ts.ones([2]) * 2}), np.float32([2, 2]))


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        (lambda x: {}, "must be fed"),
        (lambda x: {x: [[1.0]]}, "cannot feed a value of shape"),
        (lambda x: {x: ["one"]}, "is not of type float32"),
        (lambda x: {x: ts.constant([1])}, "int32"),
        (lambda x: {x: [1.0], ts.no_op(): [1.0]}, "no value of its own"),
    ],
)
def test_bad_feeds(sess, feed, cause):
    x = ts.placeholder("float32", [None])
    with pytest.raises(ts.ValueError, match=cause):
        sess.run(x, feed_dict=feed(x))


def test_a_constant_may_mix_bytes_and_text():
    assert ts.constant([b"\xff", "a"]).value.tolist() == [b"\xff", "a"]


def test_a_default_is_computed_only_when_nothing_is_fed(sess):
    calls = ts.variable(0)
    x = ts.placeholder_with_default([calls.assign_add(1)], [None], name="x")
    sess.run(calls.initializer)
    feeds = [{}, {x: [7, 8]}, {"x": ts.constant([9])}, {}]
    assert [sess.run(x * 2, feed_dict=feed).tolist() for feed in feeds] == [
        [2],
        [14, 16],
        [18],
        [4],
    ]


def test_a_default_does_not_fix_a_shape_and_passes_gradients(sess):
    size, y = ts.placeholder_with_default(2, []), ts.constant(3.0)
    assert sess.run(ts.zeros([size]), {size: 3}).shape == (3,)
    assert sess.run(ts.gradients(ts.placeholder_with_default(y * y, []), y)) == [6]
    with pytest.raises(ts.ValueError, match="differ"):
        ts.placeholder_with_default([1, 2], [3])
