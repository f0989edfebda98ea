"""The ops that the gem lacks come back from a YAML file as they were."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run
from tests.ops.added_ops import CASES, MATRIX

WITH_STATE = {
    "scatter_add": (lambda _, x: ts.scatter_add(ts.variable(MATRIX), [1, 1], x), MATRIX[:2]),
    "scatter_update": (lambda _, x: ts.scatter_update(ts.variable(MATRIX), 1, x), MATRIX[0]),
    "multinomial": (lambda _, x: ts.multinomial(x, 5, output_dtype="int32"), MATRIX),
    "random_shuffle": (lambda _, x: ts.random_shuffle(x, seed=3), MATRIX),
    "nce_loss": (lambda _, x: ts.nn.nce_loss(x, x[:, 0], [[1], [3]], x[:2], 2, 4), MATRIX),
    "layers": (
        lambda _, x: ts.layers.batch_normalization(ts.layers.dense(x, 2), training=x[0, 0] < 9),
        MATRIX,
    ),
}


@pytest.mark.parametrize("name", [*CASES, *WITH_STATE])
def test_round_trip(name):
    function, *inputs = {**CASES, **WITH_STATE}[name]
    ts.set_random_seed(1)
    xs = [ts.placeholder(x.dtype, x.shape) for x in inputs]
    ys = function(ts, *xs)
    ys = ys if isinstance(ys, list) else [ys]
    if name in ("scan", "while_loop"):
        ys += ts.gradients(ys, xs)
    text = ts.Yaml().get_string(ts.get_default_graph())
    fetches, feed = [y.name for y in ys], {x.name: value for x, value in zip(xs, inputs)}
    expected = run(fetches, feed_dict=feed)
    for y, value in zip(ys, expected):
        assert y.shape == list(value.shape) or name == "placeholder_with_default"

    ts.YamlLoader(ts.Graph.create_default()).load_from_string(text)
    assert_same(run(fetches, feed_dict=feed), expected, 0)


def test_a_default_can_still_be_fed_after_loading():
    text = ts.Yaml().get_string(ts.placeholder_with_default([1], [None], name="x"))
    ts.YamlLoader(ts.Graph.create_default()).load_from_string(text)
    assert_same([run("x"), run("x", feed_dict={"x": [2, 3]})], [np.int32([1]), np.int32([2, 3])])
