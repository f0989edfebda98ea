import copy
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.slots import slots_of
from tests.checks import assert_same, run

GEM_MODELS = Path(__file__).parents[2] / "compat_tests/recordings/models"
SAVED = {
    "body/w": np.random.default_rng(0).normal(size=(40, 40)).astype("float32"),
    "body/deep/b": np.float32([1, 2]),
    "b": np.float32([3, 4]),
    "count": np.int64(7),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    with ts.Graph().as_default(), ts.session() as sess:
        for name, value in SAVED.items():
            ts.variable(value, name=name)
        ts.variable("text")
        sess.run(ts.global_variables_initializer())
        return ts.train.Saver().save(sess, tmp_path_factory.mktemp("source"))


def blank(name, like):
    return ts.variable(np.zeros_like(SAVED[like]), name=name)


def test_looking_into_a_folder_or_a_file(source):
    shapes = [("Variable:0", []), *sorted((name, list(v.shape)) for name, v in SAVED.items())]
    for path in (source, ts.train.latest_checkpoint(source)):
        assert ts.train.list_variables(path) == shapes
        for name, value in SAVED.items():
            assert_same(ts.train.load_variable(path, f"{name}:0"), value, 0)
    assert ts.train.load_variable(source, "Variable") == "text"
    assert_same(ts.train.load_variable(source, "b", dtype="float64"), np.float64([3, 4]))
    with pytest.raises(ts.KeyError, match=r"no variable named 'w'; it holds 'body/w'"):
        ts.train.load_variable(source, "w")
    with pytest.raises(ts.OSError, match="no checkpoint"):
        ts.train.list_variables(source / "missing")


@pytest.mark.parametrize(
    ("mapping", "name", "key"),
    [
        ({"body/": "new/"}, "new/deep/b", "body/deep/b"),
        ({"/": "new/"}, "new/b", "b"),
        ({"body/deep/": "/"}, "b", "body/deep/b"),
        ({"/": "/"}, "count", "count"),
        ({"b": "other"}, "other", "b"),
        ({"body/deep/b": "b", "/": "/"}, "b", "body/deep/b"),
    ],
)
def test_the_forms_of_map(source, mapping, name, key):
    variable = blank(name, key)
    ts.train.init_from_checkpoint(source, mapping)
    assert variable.read_value() is None
    assert_same(run(variable), SAVED[key], 0)


def test_only_the_mapped_initializers_change_even_in_an_earlier_op(sess, source):
    first, second, rest = blank("new/b", "b"), blank("twin", "b"), blank("newer/b", "b")
    ema = ts.train.ExponentialMovingAverage(0.5)
    with ts.variable_scope("new"):
        inner = blank("deep/b", "b")
    ts.train.AdamOptimizer().minimize(inner)
    ema.apply([inner])
    init = ts.global_variables_initializer()
    sess.run(init)
    ts.train.init_from_checkpoint(source, {"body/deep/": "new/deep/"})
    ts.train.init_from_checkpoint(source, [("b", first), ("b", second)])
    sess.run(init)
    values = [v.read_value().tolist() for v in (first, second, rest, inner, ema.average(inner))]
    assert values == [[3, 4], [3, 4], [0, 0], [1, 2], [1, 2]]
    assert sess.run(copy.deepcopy(first).initializer).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("mapping", "error", "match"),
    [
        ({"body/": "new/"}, ts.KeyError, "no variable named 'body/b'"),
        ({"x/body/deep/": "new/"}, ts.KeyError, "no variable named 'x/body/deep/b'"),
        ({"body/w": "new/b"}, ts.ValueError, r"'new/b'.*shape \[40, 40\], but now has \[2\]"),
        ({"count": "scalar"}, ts.ValueError, "'scalar'.*saved as int64, but is now float32"),
        ({"body/": "nwe/"}, ts.ValueError, "no variable in 'nwe/'; it has 'first'"),
        ({"count": "nope"}, ts.ValueError, "the graph has no variable named 'nope'"),
        ({"body/": "new"}, ts.ValueError, "either both are scopes"),
        ({"count": 3}, ts.TypeError, "assignment_map maps"),
    ],
)
def test_a_map_that_does_not_fit_changes_nothing(source, mapping, error, match):
    first = blank("first", "b")
    blank("new/b", "b"), ts.variable(0.0, name="scalar")
    before = ts.Yaml().get_string(first)
    with pytest.raises(error, match=match):
        ts.train.init_from_checkpoint(source, {"b": first, **mapping})
    assert ts.Yaml().get_string(first) == before


def test_what_is_no_map(source):
    with pytest.raises(ts.ValueError, match="is empty"):
        ts.train.init_from_checkpoint(source, {})
    with pytest.raises(ts.TypeError, match="assignment_map maps"):
        ts.train.init_from_checkpoint(source, "body/")
    with ts.Graph().as_default():
        foreign = blank("b", "b")
    with pytest.raises(ts.ValueError, match="another graph"):
        ts.train.init_from_checkpoint(source, [("b", blank("b", "b")), ("b", foreign)])


def test_the_saved_graph_holds_neither_the_weights_nor_their_source(sess, source, tmp_path):
    w = ts.get_variable("w", shape=[40, 40], initializer=ts.ones_initializer())
    ts.reduce_sum(w, name="total")
    init, saver = ts.global_variables_initializer(), ts.train.Saver()
    sess.run(init)
    saver.save(sess, tmp_path / "plain")
    for _ in range(2):
        ts.train.init_from_checkpoint(shutil.copytree(source, tmp_path / "gone"), {"body/": "/"})
        shutil.rmtree(tmp_path / "gone")
    sess.run(init)
    saver.save(sess, tmp_path / "tuned")
    texts = [(tmp_path / name / "model.yaml").read_text() for name in ("plain", "tuned")]
    assert texts[0] == texts[1]
    ts.Freezer().convert(None, tmp_path / "tuned", tmp_path / "frozen.yaml")
    frozen = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")
    assert_same(sess.run(frozen["total"]), SAVED["body/w"].sum(), 1e-4)


def test_a_pretrained_value_that_the_model_uses_stays_in_the_saved_graph(sess, source, tmp_path):
    b = blank("b", "b")
    ts.train.init_from_checkpoint(source, {"b": b})
    ts.identity(b.initialized_value(), name="anchor")
    sess.run(b.initializer)
    ts.train.Saver().save(sess, tmp_path)
    loaded = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "model.yaml")
    assert sess.run(loaded["anchor"]).tolist() == [3, 4]


def test_a_graph_that_is_written_by_itself_keeps_the_values(sess, source):
    b = blank("b", "b")
    ts.train.init_from_checkpoint(source, {"b": b})
    loaded = ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(b))
    assert sess.run(loaded.get_tensor_by_name("b").initializer).tolist() == [3, 4]


def test_a_variable_without_an_initializer_gains_one(sess, source):
    b = blank("b", "b")
    with ts.Graph().as_default():
        ts.YamlLoader().load_from_string(ts.Yaml().get_string(b, graph_keys=["b"]))
        ts.train.init_from_checkpoint(source, {"/": "/"})
        assert run(*ts.global_variables()).tolist() == [3, 4]


def test_an_eager_variable_takes_its_value_at_once(source):
    ts.enable_eager_execution()
    b = blank("new/b", "b")
    ts.train.init_from_checkpoint(source, {"/": "new/"})
    assert b.read_value().tolist() == [3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["iris", "linear-regression", "embedding"])
def test_the_gems_folders_give_what_a_restore_does(sess, model):
    folder = GEM_MODELS / model
    ts.YamlLoader().load_from_file(folder / "model.yaml")
    ts.train.Saver().restore(sess, folder)
    restored = {v.name: v.read_value() for v in ts.global_variables()}
    assert dict(ts.train.list_variables(folder)) == {k: list(v.shape) for k, v in restored.items()}
    for name, value in restored.items():
        assert_same(ts.train.load_variable(folder, name), value, 0)
    ts.train.init_from_checkpoint(folder, {"/": "/"})
    sess.run(ts.global_variables_initializer())
    slots = slots_of(ts.get_default_graph())
    for variable in [v for v in ts.global_variables() if v.name not in slots]:
        assert_same(variable.read_value(), restored[variable.name], 0)


def test_a_lone_file_of_the_gem_has_short_names_and_no_dtypes(tmp_path):
    path = tmp_path / "gem.ckpt"
    path.write_text("variables:\n  b/v:\n    shape: [1, 2]\n    data: eJxjYGiwZ2BgcAAABIMBAA==\n")
    with pytest.raises(ts.ValueError, match="give load_variable a dtype"):
        ts.train.load_variable(path, "b/v")
    assert ts.train.load_variable(path, "b/v", dtype="float32").tolist() == [[1, 2]]
    v = ts.variable([[0.0, 0.0]], name="a/b/v")
    ts.train.init_from_checkpoint(path, {"/": "/"})
    assert run(v).tolist() == [[1, 2]]
    path.write_text('{"variables": {"v": [1.5, 2]}}')
    assert ts.train.load_variable(path, "v").tolist() == [1.5, 2]
