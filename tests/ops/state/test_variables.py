import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1, np.int32(1)),
        (1.5, np.float32(1.5)),
        ([1, 2], np.float32([1, 2])),
        ([], np.float32([])),
        ([True], np.array([True])),
        (np.int64([2**60]), np.int64([2**60])),
        (["a"], np.array(["a"], object)),
        (lambda: ts.ones([1], "int16"), np.int16([1])),
    ],
)
def test_the_initial_value_decides_shape_and_dtype(value, expected):
    assert_same(run(ts.variable(value)), expected)


def test_dtype_and_initializer_override_the_value():
    assert_same(run(ts.variable([1, 2], dtype="int64")), np.int64([1, 2]))
    assert_same(run(ts.variable([5.0, 6.0], initializer=ts.ones_initializer())), np.float32([1, 1]))
    assert_same(run(ts.variable(None, initializer=ts.constant([3]))), np.int32([3]))


def test_assignments_yield_the_new_value():
    v = ts.variable([1.0, 2.0])
    steps = ts.assign(v, [3, 4]), v.assign_add(1), v.assign_sub([1, 2]), v.assign([0, 9])
    assert_same(run(*steps), [[3, 4], [4, 5], [3, 3], [0, 9]])
    assert_same(v.read_value(), np.float32([0, 9]))


def test_strings_can_be_assigned():
    v = ts.variable("old")
    assert run(v.assign(v + "er")) == v.read_value() == "older"


def test_a_variable_initialised_from_another_sees_its_initial_value(sess):
    first = ts.variable(ts.random_uniform([3]))
    second, third = ts.variable(first * 2), ts.variable(first.initialized_value())
    for _ in range(2):
        sess.run(ts.global_variables_initializer())
        assert_same([second.read_value() / 2, third.read_value()], [first.read_value()] * 2)


def test_an_initializer_covers_the_variables_that_exist_when_it_is_made(sess):
    early, initializer, late = (
        ts.variable(1),
        ts.global_variables_initializer(),
        ts.variable(2, name="late"),
    )
    sess.run(initializer)
    assert (early.read_value(), late.read_value()) == (1, None)
    with pytest.raises(ts.FailedPreconditionError, match="late"):
        sess.run(late + 1)


def test_errors():
    v = ts.variable([1.0, 2.0])
    check_error(v.assign, [1.0], match=r"cannot store shape \[1\]")
    check_error(v.assign_add, [[1.0], [2.0]], match=r"cannot store shape \[2, 2\]")
    check_error(v.assign, [1, 2], match="must have one dtype")
    check_error(lambda x: ts.assign(x, 1), 1, match="expected a variable", error=ts.TypeError)
    check_error(lambda: ts.variable(None), match="needs an initial value")
    check_error(lambda: ts.variable(ts.zeros_initializer()), match="needs a shape")
