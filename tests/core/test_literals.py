import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.0, "float32"),
        (1, "int32"),
        (-(2**31), "int32"),
        (2**31, "int64"),
        (True, "boolean"),
        ("a", "string"),
        (b"a", "string"),
        ([], "float32"),
        ([[1], [2.5]], "float32"),
        ((1, 2), "int32"),
        (np.float64(1), "float64"),
        (np.uint16([1]), "uint16"),
        ([np.int8(1)], "int8"),
        (np.array(["a"]), "string"),
        (np.array([1], ">i2"), "int16"),
    ],
)
def test_the_dtype_of_a_value(value, dtype):
    assert (
        ts.constant(value).dtype
        == ts.convert_to_tensor(value).dtype
        == ts.Tensor.detect_type(value)
        == dtype
    )


@pytest.mark.parametrize("dtype", ts.Types)
def test_each_dtype_has_a_name_and_survives_a_run(dtype):
    assert getattr(ts, dtype) is dtype
    x = ts.placeholder(str(dtype))
    assert run(x, feed_dict={x: ["1" if dtype == "string" else 1]}).dtype == dtype.as_numpy_dtype


def test_other_spellings_of_dtypes():
    spellings = "float", "int", np.float64, np.dtype("uint8"), bool
    assert [ts.placeholder(s).dtype for s in spellings] == [
        "float32",
        "int32",
        "float64",
        "uint8",
        "boolean",
    ]


def test_no_digit_or_byte_is_lost():
    assert ts.constant(0.1, "float64").value == 0.1
    assert run(ts.constant(0.0, "float64") + 0.1) == 0.1
    assert ts.constant([2**64 - 1, 1], "uint64").to_a() == [2**64 - 1, 1]
    assert ts.constant([b"a\x00", "é"]).to_a() == [b"a\x00", "é"]


def test_a_literal_takes_the_dtype_of_the_tensor_beside_it():
    small = ts.constant(1, "int16")
    assert {(small + other).dtype for other in (1, 2.0, np.int64(1), np.ones(2))} == {"int16"}
    assert (np.ones(2) - small).dtype == "int16"


@pytest.mark.parametrize(
    ("a", "b", "promoted"),
    [
        ("int64", "float16", "float16"),
        ("float32", "float64", "float64"),
        ("int16", "int64", "int64"),
        ("uint8", "int8", "int16"),
    ],
)
def test_operators_promote_where_named_functions_refuse(a, b, promoted):
    a, b = ts.constant(3, a), ts.constant(2, b)
    assert_same(run(a * b, ts.squared_difference(a, b)), list(np.array([6, 1], promoted)))
    for refused in (lambda: ts.mul(a, b), lambda: a % b, lambda: a == b):
        check_error(refused, match="must have one dtype")


def test_convert_to_tensor():
    x = ts.constant(1)
    assert ts.convert_to_tensor(x, "float32") is ts.convert_to_tensor(lambda: x) is x
    assert_same(run(ts.convert_to_tensor([[x, 2], [3, x]])), np.int32([[1, 2], [3, 1]]))
    named = ts.convert_to_tensor([1, 2], name="n", dtype="int64")
    assert (named.name, named.dtype) == ("n", "int64")


@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        ([[1], [1, 2]], None, "must be dense"),
        (None, None, "of None"),
        ({}, None, "cannot make a tensor"),
        ([1, "a"], None, "mix of text and numbers"),
        ("1", "int32", "use cast"),
        (256, "uint8", "does not fit"),
        (np.nan, "int32", "does not fit"),
        (1j, None, "unknown dtype"),
    ],
)
def test_values_that_make_no_tensor(value, dtype, cause):
    with pytest.raises(ts.ValueError, match=cause):
        ts.constant(value, dtype)
