import numpy as np

import tensorstream_jax as ts
from tests.checks import assert_same, check_error


def test_check_if_dense():
    for value in (1.0, [], [[1, 2], [3, 4]], [ts.constant(1), 2]):
        assert ts.check_if_dense(value) is None
    assert ts.check_if_dense([[1, 2]], [1, 2]) is None
    check_error(lambda: ts.check_if_dense([[1], [2, 3]]), match="must be dense")
    check_error(lambda: ts.check_if_dense([1, 2], [3]), match=r"expected shape \[3\], not \[2\]")


def test_check_data_types():
    assert ts.check_data_types(1, 2.0) is None
    assert ts.check_data_types(1.5, ts.constant(1), ts.constant(2)) == "int32"
    check_error(ts.check_data_types, 1, 1.0, match="one dtype")


def test_check_allowed_types():
    assert ts.check_allowed_types(3, ["float32"]) == 3
    assert ts.check_allowed_types(ts.constant(1.0), ["int32", "float"]) is None
    check_error(lambda x: ts.check_allowed_types(x, [ts.float32]), 1, match="is int32, not one of")


def test_apply_data_type_coercion():
    x = ts.constant(1.0, "float64")
    literal, same = ts.apply_data_type_coercion(2, x)
    assert same is x
    assert_same(literal.value, np.float64(2))


def test_shape_eval():
    assert [ts.shape_eval(value) for value in (1, [], [[1, 2, 3]], [[ts.constant(1)]])] == [
        [],
        [0],
        [1, 3],
        [1, 1],
    ]


def test_kinds_of_dtype():
    assert [ts.fp_type(dtype) for dtype in ("float", "float16", "int32", None)] == [
        True,
        True,
        False,
        False,
    ]
    assert [ts.int_type(dtype) for dtype in ("int", "uint8", "boolean", "string")] == [
        True,
        True,
        False,
        False,
    ]
