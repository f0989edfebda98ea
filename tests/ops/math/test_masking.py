import numpy as np

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run, slope

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def test_band_part_drops_even_nan_and_may_be_wider_than_the_matrix():
    x = [[1, np.nan, np.inf], [4, 5, np.nan]]
    check_op(ts.band_part, x, 9, 0, expected=np.float32([[1, 0, 0], [4, 5, 0]]))
    assert_same(run(ts.band_part(GRID > 0, 0, -1)), np.triu(GRID > 0))


def test_band_part_refusals():
    check_error(lambda x: ts.band_part(x, 0, 0), [1.0], match="part of a matrix")
    check_error(lambda n: ts.band_part(GRID, n, 0), [1], match="num_lower must have rank 0")


def test_sequence_mask_is_as_long_as_the_longest():
    check_op(ts.sequence_mask, [2, -1], expected=np.array([[True, True], [False, False]]))
    assert run(ts.sequence_mask([])).shape == (0, 0)


def test_sequence_mask_may_outgrow_the_dtype_of_the_lengths():
    mask = ts.sequence_mask(np.uint8([200]), 300, "int32")
    assert mask.shape == [1, 300]
    assert run(mask).sum() == 200


def test_sequence_mask_refusals():
    check_error(lambda: ts.sequence_mask([1], -1), match="cannot be negative")
    check_error(lambda: ts.sequence_mask([1], [2]), match="maxlen must have rank 0")
    check_error(ts.sequence_mask, [1.5], match="integers")


def test_boolean_mask_of_inner_axes():
    mask = GRID[0] % 5 == 0
    check_op(lambda x, m: ts.boolean_mask(x, m, axis=1), GRID, mask, expected=GRID[:, mask])
    assert ts.boolean_mask(GRID, [True, False, True], axis=-2).shape == [2, None, 4]


def test_boolean_mask_passes_gradients_and_takes_strings():
    check_op(slope(ts.boolean_mask), [1.0, np.nan], [True, False], expected=[1.0, 0.0])
    assert run(ts.boolean_mask(["a", "b"], [False, True])).tolist() == ["b"]


def test_boolean_mask_refusals():
    check_error(ts.boolean_mask, GRID, [True] * 3, match=r"does not (fit|start)")
    check_error(ts.boolean_mask, [1, 2], [0, 1], match="must be boolean")
    check_error(lambda: ts.boolean_mask([1], True), match="have an axis")
