import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_gradient, check_op, run

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)


def test_map_fn_stacks_results_of_any_dtype_and_nesting():
    def ends(rows):
        return ts.map_fn(lambda row: [ts.reduce_sum(row), ts.cast(row, "int32")], rows)

    check_op(ends, ROWS, expected=[np.float32([1, 5, 9]), ROWS.astype(np.int32)])


def test_map_fn_is_one_scan():
    ts.map_fn(lambda pair: pair["a"] * pair["b"], {"a": ROWS, "b": [1.0, 2.0, 3.0]})
    operations = [node.operation for node in ts.get_default_graph().nodes.values()]
    assert (operations.count("scan"), operations.count("mul")) == (1, 1)


def test_gradient_of_map_fn():
    check_gradient(lambda rows, w: ts.map_fn(lambda row: ts.sin(row * w), rows), ROWS, [1, 2])


def test_map_fn_eagerly():
    ts.enable_eager_execution()
    assert_same(np.asarray(ts.map_fn(ts.square, ROWS)), ROWS**2)


def test_map_fn_over_no_strings():
    words = ts.placeholder("string", [None, 2])
    firsts = ts.map_fn(lambda row: row[:1], words)
    assert run(firsts, feed_dict={words: np.empty((0, 2), object)}).shape == (0, 1)


def test_map_fn_refuses():
    check_error(lambda x: ts.map_fn(ts.square, x), 1.0, match="of one length")
    with pytest.raises(ts.ValueError, match="at least one tensor"):
        ts.map_fn(lambda _: None, ROWS)
