import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_error, check_gradient, check_op, sampled

ODD = [1, np.nan, 0.0, -0.0, 1, -np.nan, -np.inf, np.inf]


def both(x, *options):
    return [ts.sort(x, *options), ts.argsort(x, *options)]


@pytest.mark.parametrize("dtype", sampled(["float32", "float16", "bfloat16", "float64"], 4))
@pytest.mark.parametrize(
    ("direction", "order"),
    [("ASCENDING", [6, 2, 3, 0, 4, 7, 1, 5]), ("DESCENDING", [1, 5, 7, 0, 4, 2, 3, 6])],
)
def test_nan_is_the_largest_and_ties_keep_their_order(dtype, direction, order):
    def arranged(x):
        values, positions = both(ts.cast(x, dtype), -1, direction)
        return [ts.cast(values, "float32"), positions]

    check_op(arranged, np.float32(ODD), expected=[np.float32(ODD)[order], np.int32(order)])


def test_the_ends_of_an_integer_dtype():
    x = np.int8([[-128, 127], [127, -128], [0, 0]])
    expected = [np.int8([[127, 127], [0, 0], [-128, -128]]), [[1, 0], [2, 2], [0, 1]]]
    check_op(lambda x: both(x, 0, "DESCENDING"), x, expected=expected)


def test_gradient():
    check_gradient(lambda x: ts.sort(x, 0, "DESCENDING"), [[3, 1], [1, 2], [2, 3]])


def test_refusals():
    check_error(lambda x: ts.sort(x, 1), [1, 2], match="axis 1 is out of range")
    check_error(ts.argsort, 1, match="out of range for rank 0")
    check_error(ts.sort, ["a"], match="numeric")
    check_error(lambda x: ts.sort(x, direction="up"), [1], match="'ASCENDING' or 'DESCENDING'")
