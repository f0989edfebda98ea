"""Files that a release wrote must open, and give the same results, in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from compat_tests.releases.record import FEED, losses
from compat_tests.releases.record_interrupted import history

RELEASES = Path(__file__).parent / "releases"


@pytest.fixture(params=sorted(path.parent.name for path in RELEASES.glob("*/expected.json")))
def release(request):
    return RELEASES / request.param


def check(actual, release, key):
    expected = json.loads((release / "expected.json").read_text())[key]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_this_release_has_its_files():
    assert (RELEASES / ts.__version__).is_dir(), "CONTRIBUTING.md says how to record them"


def test_a_graph_trains_from_its_initial_values(sess, release):
    graph = ts.YamlLoader().load_from_file(release / "graph.yaml")
    assert graph.random_seed == 11
    assert graph.get_collection("losses") == [graph["loss"]]
    assert [(v.name, v.device) for v in ts.trainable_variables()] == [("hidden/w", "/cpu:0")]
    sess.run(ts.global_variables_initializer())
    check(losses(sess), release, "first_losses")


def test_a_saver_folder_goes_on_training(sess, release):
    ts.YamlLoader().load_from_file(release / "saved/model.yaml")
    assert ts.train.Saver().restore(sess, release / "saved")
    check(losses(sess), release, "later_losses")
    assert sess.run(ts.train.get_global_step()) == 6
    assert sess.run("classes").tolist() == ["no", "yes"]


def test_a_frozen_graph_predicts(sess, release):
    ts.YamlLoader().load_from_file(release / "frozen.yaml")
    check(sess.run("y", feed_dict={"x": FEED["x"]}), release, "y")


def test_slots_follow_a_variable_that_is_made_at_another_time(sess, release):
    graph = ts.YamlLoader(ts.Graph()).load_from_file(release / "saved/model.yaml")
    ts.train.Saver(graph.get_collection("variables")).restore(sess, release / "saved")
    w, optimizer = ts.get_variable("hidden/w", shape=[3, 4]), ts.train.AdamOptimizer()
    optimizer.apply_gradients([(w, w)])
    ts.train.Saver().restore(sess, release / "saved")
    saved = graph.get_tensor_by_name("hidden/variable_v2/Adam_1")
    assert optimizer.get_slot(w, "v").name != saved.name
    assert optimizer.get_slot(w, "v").read_value().tolist() == saved.read_value().tolist()


@pytest.mark.parametrize("folder", sorted(RELEASES.glob("*/outdated")), ids=lambda f: f.parent.name)
def test_an_outdated_graph_file_stays_known_as_such(tmp_path, folder):
    with pytest.raises(ts.ValueError, match="is older than"):
        ts.Freezer().convert(None, folder, tmp_path / "frozen.yaml")


@pytest.mark.parametrize(
    "folder", sorted(RELEASES.glob("*/interrupted")), ids=lambda f: f.parent.name
)
def test_an_interrupted_fit_goes_on_with_its_own_draws_and_order(tmp_path, folder):
    resumed = history(checkpoint_dir=shutil.copytree(folder, tmp_path / "run"))
    unbroken = json.loads((folder / "history.json").read_text())
    assert resumed == {name: pytest.approx(own, rel=1e-4) for name, own in unbroken.items()}


@pytest.mark.parametrize("folder", sorted(RELEASES.glob("*/prefix")), ids=lambda f: f.parent.name)
def test_a_meta_graph_and_its_checkpoint_go_on_training(folder):
    prefix, feed = tf.train.latest_checkpoint(folder), {"ids:0": [1, 2]}
    tf.train.import_meta_graph(f"{prefix}.meta").restore(sess := tf.Session(), prefix)
    sess.run(tf.get_collection("train_op"), feed)
    assert sess.run(tf.get_collection("losses"), feed) == [0.25**2 + 0.5**2]
    assert sess.graph.get_tensor_by_name("rows:0").shape == [2]
    assert sess.run(tf.global_variables()[0].initial_value).tolist() == [1] * 1100
