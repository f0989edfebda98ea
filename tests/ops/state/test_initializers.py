import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


def initial(initializer, shape, dtype=None):
    ts.reset_default_graph()
    return run(ts.get_variable("v", dtype, shape, initializer))


def test_the_variables_shape_and_dtype_win():
    assert_same(initial(ts.zeros_initializer("int32"), [2]), np.float32([0, 0]))
    assert_same(initial(ts.ones_initializer(), [1], "int64"), np.int64([1]))
    assert_same(initial(ts.constant_initializer(0.1), [1], "float64"), np.float64([0.1]), 1e-12)


def test_an_initializer_can_be_called():
    assert_same(run(ts.ones_initializer("int32")([2])), np.int32([1, 1]))
    check_error(lambda: ts.ones_initializer()([None]), match="needs a full shape")


def test_constant_initializer_fits_its_value_to_the_shape():
    assert_same(initial(ts.constant_initializer([1, 2, 3]), [2, 2]), np.float32([[1, 2], [3, 3]]))
    with pytest.raises(ts.ValueError, match=r"has shape \[1\], not \[2\]"):
        initial(ts.constant_initializer([1], verify_shape=True), [2])


@pytest.mark.parametrize(("shape", "fans"), [([30, 70], 100), ([900], 1800), ([3, 3, 10, 20], 270)])
def test_glorot_bound(shape, fans):
    values = initial(ts.glorot_uniform_initializer(seed=0), shape) / np.sqrt(6 / fans)
    assert -1 <= values.min() < -0.98
    assert 0.98 < values.max() <= 1


def test_random_uniform_initializer():
    values = initial(ts.random_uniform_initializer(-3, -1, seed=0), [500], "float64")
    assert values.dtype == np.float64
    assert -3 <= values.min() < -2.9
    assert -1.1 < values.max() < -1


def test_normal_initializers():
    normal = initial(ts.random_normal_initializer(5, 2, seed=0), [4000])
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.1)
    assert 3.8 < abs(initial(ts.truncated_normal_initializer(5, 2, seed=0), [4000]) - 5).max() <= 4
