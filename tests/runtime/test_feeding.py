"""Feeding tensors that are no placeholders."""

import numpy as np
import pytest

import tensorstream_jax as ts


def test_a_fed_tensor_is_not_computed(sess):
    x, count = ts.placeholder("float32", [None]), ts.variable(0.0)
    h = x * count.assign_add(1.0)
    sess.run(count.initializer)
    assert sess.run(h + 1, feed_dict={h: [1, 2]}).tolist() == [2, 3]
    assert sess.run(count) == 0
    assert sess.run(h + 1, feed_dict={x: [5]}).tolist() == [6]


def test_constants_variables_and_outputs_are_fed(sess):
    c, v = ts.constant(2.0, name="c"), ts.variable(3.0, name="v")
    first, second = ts.split(ts.constant([1.0, 10.0]), 2)
    total = c * v + first + second
    for value in (4.0, 5.0):
        feed = {"c": value, v: 100.0, second: [0.5]}
        assert sess.run(total, feed_dict=feed) == [value * 100 + 1.5]


def test_a_fed_size_decides_the_shape(sess):
    size = ts.constant(2)
    ones = ts.ones([size + 1])
    assert sess.run(ts.shape(ones * 2), feed_dict={size: 2}).tolist() == [3]
    assert sess.run(ones, feed_dict={size: 4}).shape == (5,)


def test_a_tensor_stands_in_for_any_other(sess):
    h = ts.constant([1.0]) * 2
    assert sess.run(h + 1, feed_dict={h: ts.constant([7.0])}) == [8]


def test_gradients_go_on_through_a_fed_tensor(sess):
    x, w = ts.placeholder("float32"), ts.variable(3.0)
    h = x * w
    by_w, by_h = ts.gradients(h * h, [w, h])
    sess.run(w.initializer)
    assert sess.run([by_w, by_h], feed_dict={h: 5.0, x: 2.0}) == [20, 10]
    assert sess.run(ts.gradients(h * h, [h]), feed_dict={h: 5.0}) == [10]
    assert sess.run(by_w, feed_dict={h: ts.constant(5.0), x: 2.0}) == 20


def test_steps_carry_into_a_state_that_is_no_placeholder(sess):
    state = ts.zeros([2])
    after = state + 1
    rows = sess.run_steps(after, feed_dict={state: [0, 5]}, carry={state: after}, steps=3)
    np.testing.assert_array_equal(rows, [[1, 6], [2, 7], [3, 8]])


def test_a_value_that_the_graph_was_built_on_is_not_fed(sess):
    limit = ts.constant(2)
    last = ts.while_loop(lambda i: i < 9, lambda i: i + 1, [0], maximum_iterations=limit + 1)
    with pytest.raises(ts.ValueError, match=r"its value was used to build the op at .*test_feed"):
        sess.run(last, feed_dict={limit: 5})


def test_what_a_loop_computes_is_not_fed(sess):
    inside = []
    last = ts.while_loop(lambda i: i < 9, lambda i: inside.append(i + 1) or inside[0], [0])
    with pytest.raises(ts.ValueError, match="within a loop"):
        sess.run(last, feed_dict={inside[0]: 5})


def test_a_variable_made_in_a_loop_can_be_fed_its_first_value(sess):
    made = []

    def body(x):
        made.append(ts.variable(1.0))
        return x + made[0]

    last = ts.while_loop(lambda x: x < 9, body, [0.0])
    sess.run(made[0].initializer, feed_dict={made[0].initialized_value(): 5.0})
    assert sess.run(last) == 10


def test_a_fed_variable_is_not_written(sess):
    v = ts.variable(1.0)
    with pytest.raises(ts.ValueError, match="cannot write a variable that it is fed"):
        sess.run(v.assign_add(1.0), feed_dict={v: 2.0})


def test_a_fed_value_must_fit_the_static_shape(sess):
    h = ts.zeros([2]) + 1
    with pytest.raises(ts.ValueError, match=r"shape \[3\] for shape \[2\]"):
        sess.run(h * 2, feed_dict={h: [1, 2, 3]})
