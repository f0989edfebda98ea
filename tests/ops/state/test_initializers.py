import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run, sampled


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


@pytest.mark.parametrize(
    ("initializer", "variance", "reach"),
    [
        (ts.he_normal_initializer(0), 2 / 90, 2.274),
        (ts.he_uniform_initializer(0), 2 / 90, 3**0.5),
        (ts.variance_scaling_initializer(3, "fan_out", "uniform", 0), 3 / 360, 3**0.5),
        (ts.variance_scaling_initializer(1, "fan_avg", "untruncated_normal", 0), 1 / 225, 3.7),
    ],
)
def test_scaled_variance(initializer, variance, reach):
    values = initial(initializer, [3, 3, 10, 40]) / variance**0.5
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.05)
    assert abs(values).max() == pytest.approx(reach, rel=0.2 if reach > 3 else 0.01)


@pytest.mark.parametrize(
    "case",
    sampled([([2, 3, 9], "float32"), ([5, 3], "float64"), ([4, 4], "float16")], 3),
)
def test_orthogonal_initializer(case):
    shape, dtype = case
    values = initial(ts.orthogonal_initializer(2, seed=0), shape, dtype)
    assert (list(values.shape), values.dtype) == (shape, dtype)
    lengths = np.linalg.svdvals(np.float64(values).reshape(-1, shape[-1]))
    np.testing.assert_allclose(lengths, 2, 10 * np.finfo(dtype).eps)


def test_orthogonal_matrices_favour_no_sign():
    diagonal = initial(ts.orthogonal_initializer(seed=0), [100, 100]).diagonal()
    assert 35 < (diagonal > 0).sum() < 65


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ts.variance_scaling_initializer(0), "scale must be positive"),
        (lambda: ts.variance_scaling_initializer(mode="in"), "fan_in, fan_out, fan_avg"),
        (lambda: ts.variance_scaling_initializer(distribution="flat"), "distribution is one of"),
        (lambda: ts.he_uniform_initializer()([2], "int32"), "floating-point"),
        (lambda: ts.orthogonal_initializer()([2, 2], "int32"), "floating-point"),
        (lambda: ts.orthogonal_initializer()([2]), "two axes or more"),
    ],
)
def test_refusals(call, cause):
    check_error(call, match=cause)
