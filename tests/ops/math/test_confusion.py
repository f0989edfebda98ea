import numpy as np

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run


def test_labels_are_rows_and_the_largest_class_sets_the_size():
    expected = np.int32([[0, 0, 2], [1, 0, 0], [0, 0, 0]])
    check_op(ts.math.confusion_matrix, [0, 1, 0], np.int64([2, 0, 2]), expected=expected)


def test_a_column_of_labels_and_one_weight_for_all():
    counts = ts.confusion_matrix([[1.0], [1.0]], [True, False], 2, "float32", weights=0.5)
    assert counts.shape == [2, 2]
    assert_same(run(counts), np.float32([[0, 0], [0.5, 0.5]]))


def test_no_examples():
    none = np.int32([])
    results = run([ts.confusion_matrix(none, none), ts.confusion_matrix(none, none, 1)])
    assert_same(results, [np.zeros((0, 0), np.int32), np.int32([[0]])])


def test_refusals():
    stray = {"match": r"2 is not in \[0, 2\)", "error": ts.InvalidArgumentError}
    check_error(lambda: ts.confusion_matrix([0], [2], 2), **stray)
    check_error(lambda: ts.confusion_matrix([0, 1], np.eye(2)), match="both are class numbers")
    check_error(lambda: ts.confusion_matrix([0], [0], weights=[1, 2]), match="cannot broadcast")
