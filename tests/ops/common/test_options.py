import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_op

X = np.float32([[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ts.add_n(1.0), "inputs must be a list"),
        (lambda: ts.concat(None, 0), "values must be a list"),
        (lambda: ts.stack("ab"), "values must be a list"),
        (lambda: ts.stack([X], axis=0.5), "axis must be a whole number"),
        (lambda: ts.unstack(X, num="2"), "num must be a whole number"),
        (lambda: ts.cumprod(X, ts.placeholder("int32")), "axis must be a whole number"),
        (lambda: ts.gather(X, [0], axis=[0]), "axis must be a whole number"),
        (lambda: ts.squeeze(X, [[0]]), "each of axis must be a whole number"),
        (lambda: ts.slice(X, [0, 0], [1, 1.5]), "each of size must be a whole number"),
        (lambda: ts.constant(X)[:1.5], "bound must be a whole number"),
        (lambda: ts.dynamic_partition(X, [0, 1], None), "num_partitions must be a whole number"),
        (lambda: ts.dynamic_stitch(0, [X]), "indices must be a list"),
        (lambda: ts.case(True), "pred_fn_pairs must be a list"),
        (lambda: ts.shape_n(None), "inputs must be a list"),
        (lambda: ts.assert_equal(1, 1, summarize="all"), "summarize must be a whole number"),
        (lambda: ts.nn.softmax(X, "last"), "axis must be a whole number"),
        (lambda: ts.nn.dropout(X, None), "keep_prob must be a number"),
        (lambda: ts.random_normal([1], mean="0"), "mean must be a number"),
        (lambda: ts.random_uniform([1], seed=0.5), "seed must be a whole number"),
        (lambda: ts.variable(1.0, graph="default"), "graph must be a Graph"),
        (lambda: ts.variables_initializer(None), "var_list must be a list"),
        (lambda: ts.train.exponential_decay(0.1, 1, None, 0.5), "decay_steps must be a number"),
    ],
)
def test_a_wrong_type_of_argument_is_named(call, cause):
    with pytest.raises(ts.TypeError, match=cause):
        call()


@pytest.mark.parametrize("spell", [np.int64, np.array, ts.constant])
def test_numpy_scalars_and_constants_serve_as_numbers(spell):
    check_op(lambda x: ts.cumprod(x, spell(1)), X, expected=X.cumprod(1))
    check_op(lambda x: ts.unstack(x, spell(2), spell(1)), X, expected=list(X.T))
    check_op(lambda x: ts.squeeze(ts.stack([x], spell(1)), spell(1)), X, expected=X)
