import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, check_op, run

X = np.float32([[1, 2], [3, 4], [5, 6]])


def test_unsorted_segment_sum():
    expected = np.float32([[0, 0], [6, 8]])
    check_op(ts.unsorted_segment_sum, X, [1, -1, 1], 2, expected=expected)
    check_op(ts.unsorted_segment_sum, X, [[0, 1]] * 3, 2, expected=X.sum(0))
    check_gradient(lambda x: ts.unsorted_segment_sum(x, [1, -1, 1], 2), X)
    with pytest.raises(ts.InvalidArgumentError, match="segment id 2 is not"):
        run(ts.unsorted_segment_sum(X, [0, 1, 2], 2))


@pytest.mark.parametrize(
    ("scatter", "indices", "updates", "expected"),
    [
        (ts.scatter_update, [2, 0], [[7, 8], [9, 0]], [[9, 0], [3, 4], [7, 8]]),
        (ts.scatter_update, 1, 0, [[1, 2], [0, 0], [5, 6]]),
        (ts.scatter_add, [[2, 2]], [[[1, 0], [1, 1]]], [[1, 2], [3, 4], [7, 7]]),
        (ts.scatter_add, [], 1, X),
    ],
)
def test_scatter(scatter, indices, updates, expected):
    variable = ts.variable(X)
    result = run(scatter(variable, indices, updates))
    assert_same([result, variable.read_value()], [np.float32(expected)] * 2)


def test_whole_numbers_add_up_exactly():
    counts = ts.variable(np.int32([0, 2**24]))
    assert run(ts.scatter_add(counts, [1, 0, 0], [1, 2**24, 1])).tolist() == [2**24 + 1] * 2


@pytest.mark.parametrize("scatter", [ts.scatter_update, ts.scatter_add])
def test_a_bad_index_changes_no_row(sess, scatter):
    variable, indices = ts.variable(X), ts.placeholder("int32", [2])
    sess.run(variable.initializer)
    with pytest.raises(ts.InvalidArgumentError, match="index -1 is not"):
        sess.run(scatter(variable, indices, 9), {indices: [0, -1]})
    assert_same(variable.read_value(), X)
    with pytest.raises(ts.ValueError, match=r"of shape \[2, 2\]"):
        scatter(variable, indices, [1, 2])
