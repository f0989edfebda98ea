import numpy as np

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op

X = np.arange(8.0).reshape(4, 2)


def partition(data, numbers):
    return ts.dynamic_partition(data, numbers, 3)


def stitch(*tensors):
    return ts.dynamic_stitch(tensors[0::2], tensors[1::2])


def test_dynamic_partition():
    check_op(partition, X, [2, 0, 2, 0], expected=[X[1::2], X[:0], X[0::2]])
    check_op(partition, X, 1, expected=[X[None][:0], X[None], X[None][:0]])
    check_op(partition, ["a", "b", "c"], [2, 1, 0], expected=[["c"], ["b"], ["a"]])
    check_gradient(lambda x: partition(x, [2, 0, 2, 1]), X)
    check_error(partition, [1], [3], match="partition 3", error=ts.InvalidArgumentError)
    check_error(partition, X, [0, 1], match="does not start with")


def test_dynamic_stitch():
    check_op(stitch, [2, 0], X[:2], 1, X[3], expected=X[[1, 3, 0]])
    check_op(stitch, [0, 2], ["a", "b"], [2], ["c"], expected=["a", "", "c"])
    check_gradient(lambda a, b: stitch([0, 1], a, [1, 3], b), X[:2], X[2:])
    check_error(stitch, [-1], [1], match="negative", error=ts.InvalidArgumentError)
    check_error(stitch, [0], [1], [0], match="2 index tensors for 1 data")


def test_one_graph_serves_results_of_changing_size(sess):
    x = ts.placeholder("float32", [None])
    positive = ts.dynamic_partition(x, ts.cast(x > 0, "int32"), 2)[1]
    fetches = [ts.reduce_sum(positive), ts.gradients(positive * positive, [x])[0]]
    assert_same(sess.run(fetches, {x: [1, -2, 3]}), [4, [2, 0, 6]])
    assert_same(sess.run(fetches, {x: [-1, 2, -3]}), [2, [0, 4, 0]])


def test_setdiff1d():
    check_op(ts.setdiff1d, [5, 1, 5, 2], [1], expected=[np.int32([5, 5, 2]), np.int32([0, 2, 3])])
    check_op(lambda x, y: ts.setdiff1d(x, y, "int64"), [1.0], [], expected=[[1], np.int64([0])])
    check_op(ts.setdiff1d, ["a", "b"], [b"a"], expected=[["b"], [1]])
    check_error(ts.setdiff1d, [[1]], [1], match="rank 1")


def test_unique_keeps_the_order_of_first_use():
    check_op(ts.unique, [7, 2, 7, 5], expected=[np.int32([7, 2, 5]), np.int32([0, 1, 0, 2])])
