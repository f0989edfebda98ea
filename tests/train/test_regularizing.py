"""One step from `[1, -1, 0.1]` with the gradient `[2, 0, 0.3]`, worked out from the formulas."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same

START, G = np.array([1, -1, 0.1]), np.array([2, 0, 0.3])
ROOT = np.sqrt(0.25 + G**2)


def shrunk(x, by):
    return np.sign(x) * np.maximum(np.abs(x) - by, 0)


CASES = {
    "proximal": (
        lambda: ts.train.ProximalGradientDescentOptimizer(0.1, 1.0, 2.0),
        shrunk(START - 0.1 * G, 0.1) / 1.2,
    ),
    "proximal adagrad": (
        lambda: ts.train.ProximalAdagradOptimizer(0.1, 0.25, 1.0, 2.0),
        shrunk(START - 0.1 * G / ROOT, 0.1 / ROOT) / (1 + 0.2 / ROOT),
    ),
    "dual averaging": (
        lambda: ts.train.AdagradDAOptimizer(0.1, ts.variable(1), 0.25, 0.5, 2.0),
        -0.1 * shrunk(G, 2 * 0.5) / (2 * 2 * 0.1 + ROOT),
    ),
    "ftrl": (
        lambda: ts.train.FtrlOptimizer(0.1, -0.5, 0.25, 1.0, 2.0),
        -shrunk(G - (ROOT - 0.5) / 0.1 * START, 1) / (ROOT / 0.1 + 4),
    ),
}


@pytest.mark.parametrize(("make", "expected"), CASES.values(), ids=CASES)
def test_a_step_in_a_graph_and_from_its_file(sess, make, expected):
    w = ts.variable(START, name="w")
    make().apply_gradients([(G, w)], name="step")
    loaded = ts.YamlLoader(ts.graph()).load_from_string(ts.Yaml().get_string(w.graph))
    for graph in (w.graph, loaded):
        sess.run(ts.variables_initializer(graph.get_collection("variables")))
        sess.run(graph["step"])
        assert_same(sess.run(graph.get_tensor_by_name("w")), expected, 1e-6)
    assert sess.run(w)[2] == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ts.train.FtrlOptimizer(0.1, 0.5), "learning_rate_power must be 0 or less"),
        (lambda: ts.train.FtrlOptimizer(0.1, l1_regularization_strength=-1), "l1_reg.* 0 or more"),
        (lambda: ts.train.ProximalAdagradOptimizer(0.1, 0), "accumulator_value must be positive"),
    ],
)
def test_bad_settings(make, cause):
    with pytest.raises(ts.ValueError, match=cause):
        make()
