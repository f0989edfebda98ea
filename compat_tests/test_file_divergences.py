"""The part of `test_divergences.py` that is about checkpoints and graph files."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run


def saved(folder, **options):
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        return ts.train.Saver().save(sess, str(folder), **options)


def reloaded(tensor):
    """The same tensor in a new default graph, by way of YAML."""
    text = ts.Yaml().get_string(tensor)
    ts.Graph.create_default()
    return ts.YamlLoader().load_from_string(text).get_tensor_by_name(tensor.op.name)


@pytest.mark.parametrize(
    "value", [np.int32([-1]), np.uint32([4000000000]), np.array(["é"], object)]
)
def test_a_checkpoint_restores_what_was_saved(sess, tmp_path, value):
    v = ts.variable(value)
    saved(tmp_path)
    sess.run(v.assign(ts.zeros_like(v)))
    assert ts.train.Saver().restore(sess, str(tmp_path))
    assert_same(v.read_value(), value)


def test_save_takes_a_tensor_as_the_step_and_returns_the_folder(tmp_path):
    assert saved(tmp_path, global_step=ts.variable(7)) == str(tmp_path)
    assert [path.name for path in tmp_path.glob("*.ckpt")] == ["model-7-.ckpt"]


def test_restoring_some_variables_leaves_the_collection_alone(sess, tmp_path):
    variables = [ts.variable(1.0), ts.variable(2.0)]
    ts.train.Saver(variables[:1]).restore(sess, saved(tmp_path))
    assert ts.global_variables() == variables


def test_restoring_from_a_missing_folder_warns(sess, tmp_path):
    ts.variable(1.0)
    with pytest.warns(UserWarning, match="checkpoint"):
        assert ts.train.Saver().restore(sess, str(tmp_path / "missing")) is False


@pytest.mark.parametrize(("name", "value"), [("other", [1.0]), ("stored", [1.0, 2.0])])
def test_restoring_a_missing_variable_or_another_shape_is_an_error(sess, tmp_path, name, value):
    ts.variable([1.0], name="stored")
    saved(tmp_path)
    ts.reset_default_graph()
    ts.variable(value, name=name)
    with pytest.raises(ts.TensorStreamError, match=name):
        ts.train.Saver().restore(sess, str(tmp_path))


def test_graph_ml(sess, tmp_path):
    total = ts.add(1, 2, name="total")
    sess.run(total)
    sess.graph_ml(total, str(tmp_path / "graph.graphml"))
    assert "total" in (tmp_path / "graph.graphml").read_text()


@pytest.mark.parametrize(
    "build",
    [
        lambda: ts.argmax([1, 3]),
        lambda: ts.transpose([[1, 2]]),
        lambda: ts.slice([1, 2], [0], ts.constant([1])),
        lambda: ts.get_variable("v", shape=[2], initializer=ts.constant_initializer(3)),
        lambda: ts.get_variable("v", shape=[2], initializer=ts.ones_initializer()),
    ],
)
def test_graphs_that_the_gem_cannot_write_or_initialise(build):
    tensor = build()
    expected = run(tensor)
    assert_same(run(reloaded(tensor)), expected)


def test_a_loaded_graph_trains_with_adagrad():
    w = ts.variable(1.0, name="w")
    run(reloaded(ts.train.AdagradOptimizer(0.1).minimize(w * w)))
    assert_same(ts.get_default_graph().get_tensor_by_name("w").read_value(), 0.901227)


def test_a_loaded_placeholder_checks_its_feed(sess):
    x = reloaded(ts.placeholder("float32", [2]))
    with pytest.raises(ts.ValueError, match="cannot feed"):
        sess.run(x, {x: [1, 2, 3]})


def test_loaded_nodes_keep_their_edges_when_renamed():
    text = ts.Yaml().get_string(ts.constant(1) + ts.constant(2))
    ts.Graph.create_default()
    ts.constant(100)
    assert run(ts.YamlLoader().load_from_string(text)["add"]) == 3


def test_a_graph_def_is_text_that_reads_back():
    text = ts.add(1, 2, name="total").graph.as_graph_def()
    assert isinstance(text, str)
    assert ts.session().run(ts.Graph.parse_from_string(text)["total"]) == 3
