import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_op, slope


def to(dtype):
    return lambda x: ts.cast(x, dtype)


def test_numbers():
    check_op(to("int32"), [1.9, -1.9], expected=np.int32([1, -1]))
    check_op(to("float64"), [True, False], expected=np.float64([1, 0]))
    check_op(to("boolean"), [0.0, 0.5, np.nan], expected=np.array([False, True, True]))
    check_op(to("int8"), [127, 128], expected=np.int8([127, -128]))
    check_op(to(np.uint64), 2**62 + 1, expected=np.uint64(2**62 + 1))


@pytest.mark.parametrize("dtype", [ts.bfloat16, ts.float32, ts.float64])
def test_floats_out_of_range_saturate(dtype):
    x = np.array([1e20, -1e20, np.nan], dtype.as_numpy_dtype)
    check_op(to("int32"), x, expected=np.int32([2**31 - 1, -(2**31), 0]))


def test_strings():
    check_op(to("string"), [1.5, 2.0], expected=["1.5", "2.0"])
    check_op(to("string"), True, expected="true")
    check_op(to("float32"), ["1e2", b"-3"], expected=np.float32([100, -3]))
    check_op(to("int64"), ["9007199254740993", "2.5"], expected=np.int64([2**53 + 1, 2]))
    check_op(to("boolean"), ["true", b"false", "0"], expected=np.array([True, False, False]))
    check_error(to("int32"), "two", match="cannot read 'two'", error=ts.InvalidArgumentError)


def test_the_same_dtype_gives_the_tensor_itself():
    x = ts.constant(1.0)
    assert ts.cast(x, "float") is x


def test_the_gradient_comes_back_in_the_inputs_dtype():
    check_op(slope(lambda x: ts.cast(x, "float64") * 3), [1.0], expected=np.float32([3]))
    check_op(slope(to("int32")), [1.5], expected=np.float32([0]))


def test_errors():
    check_error(to("complex"), 1, match="unknown dtype 'complex'")
    check_error(lambda: ts.cast(ts.no_op(), "int32"), match="has no value")
