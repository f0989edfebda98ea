"""Tensors and sessions of the two namespaces in one graph."""

import copy
import pickle

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tests.differential.cases import CASES
from tests.differential.inputs import inputs
from tests.differential.running import build

X, Y = np.float32([[0], [1], [2], [3]]), np.float32([[1], [3], [5], [7]])


class Model:
    def __init__(self):
        self.x, self.y = (tf.placeholder(tf.float32, [None, 1], name) for name in "xy")
        self.w = tf.Variable([[0.0]], name="w")
        self.b = ts.variable(0.0, name="b")
        self.out = tf.add(ts.matmul(self.x, self.w), self.b, "out")
        self.loss = tf.reduce_mean((self.out - self.y) ** 2)
        self.data = {self.x: X, self.y: Y}


class Viewing:
    """`tensorstream_jax`, with the other namespace's placeholders and constants."""

    placeholder, constant = staticmethod(tf.placeholder), staticmethod(tf.constant)

    def __getattr__(self, name):
        return getattr(ts, name)


def test_every_op_of_the_engine_takes_views():
    def ops(namespace):
        with ts.graph().as_default() as graph:
            build(namespace, CASES, inputs("float32", "small"))
        return [(node.operation, node.dtype, node.shape) for node in graph.nodes.values()]

    assert ops(Viewing()) == ops(ts)


def test_each_namespace_keeps_its_meanings():
    seven = tf.constant(7)
    theirs, ours = seven / 2, ts.identity(seven) / 2
    assert (theirs.name, ours.name) == ("truediv:0", "div")
    assert ts.session().run(theirs, ours) == [3.5, 3]
    with tf.Session():
        assert (tf.identity(ours).eval(), ours.eval()) == (3, 3)
    assert seven.graph == ours.graph


@pytest.mark.parametrize("optimizers", [ts.train, tf.train])
@pytest.mark.parametrize("session", [ts.session, tf.Session])
def test_any_optimizer_trains_in_any_session(optimizers, session):
    model = Model()
    train = optimizers.AdamOptimizer(0.3).minimize(model.loss)
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run_steps(train, feed_dict=model.data, steps=200)
        assert sess.run(model.loss, model.data) < 1e-4
    assert (model.b.read_value() is None) == (session is tf.Session)


def test_fit_saves_and_restores_a_sessions_own_values(tmp_path):
    model = Model()
    train = tf.train.GradientDescentOptimizer(0.1).minimize(model.loss)
    metrics = {"loss": model.loss, "mean": ts.metrics.mean(model.out)}
    with tf.Session() as sess, tf.Session() as other:
        sess.run(tf.global_variables_initializer())
        best = ts.train.BestCheckpoint(tmp_path, "loss")
        options = {"metrics": metrics, "progress": False, "callbacks": [best]}
        ts.train.fit(sess, train, model.data, batch_size=4, epochs=100, **options)
        assert ts.train.Saver().restore(other, tmp_path)
        predicted = ts.train.predict(other, model.out, {model.x: X})
    np.testing.assert_allclose(predicted, Y, atol=0.02)


def test_the_engines_layers_follow_the_open_variable_scope():
    x = tf.placeholder(tf.float32, [None, 2])
    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse):
            ts.layers.dense(x, 3)
    with ts.variable_scope("net", reuse=True):
        assert tf.get_variable("dense/bias") is tf.global_variables()[1]
    assert [v.name for v in tf.global_variables()] == ["net/dense/kernel:0", "net/dense/bias:0"]


def test_the_engines_files_and_functions_take_views(tmp_path):
    model = Model()
    ts.session().run(ts.global_variables_initializer(), model.w.assign([[2.0]]))
    fn, variables = ts.to_jax(model.out, [model.x])
    np.testing.assert_array_equal(fn(variables, X), 2 * X)
    ts.summary.FileWriter(tmp_path, tf.get_default_graph()).close()
    ts.train.write_graph(tf.get_default_graph(), tmp_path, "model.yaml")
    assert "out" in ts.YamlLoader(ts.graph()).load_from_file(tmp_path / "model.yaml")
    assert "out" in ts.Yaml().get_string(model.out)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_model_is_copied_with_its_graph(clone):
    model = clone(Model())
    assert model.out.graph is not tf.get_default_graph()
    with tf.Session(graph=model.out.graph) as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(model.loss + 1, model.data) == 22
