"""What `tf.train.Saver` promises beyond TensorFlow's, and its messages."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._v1.saving import saver as saving


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def w():
    return tf.Variable([1.0, 2.0], name="w")


@pytest.fixture
def sess(w):
    with tf.Session() as session:
        session.run(w.initializer)
        yield session


def latest_w(folder):
    return tf.train.load_variable(folder, "w").tolist()


@pytest.mark.parametrize("prefix", ["a/b/c/m", "run[1]/m*?", "run/", Path("run/model")], ids=str)
def test_any_prefix_is_found_again_and_deleted_alone(sess, prefix):
    saver, folder = tf.train.Saver(max_to_keep=1), os.path.dirname(prefix)
    tf.train.Saver().save(sess, f"{folder}/model2", write_state=False)
    saver.save(sess, prefix, 1)
    assert saver.save(sess, prefix) == str(prefix)
    saver.restore(tf.Session(), tf.train.latest_checkpoint(folder))
    assert len(os.listdir(folder)) == 2 * 3 + 1
    assert ts.train.list_variables(folder) == [("w", [2])]


def test_a_folder_with_absolute_paths_may_be_moved(sess):
    tf.train.Saver().save(sess, os.path.abspath("run/m"))
    shutil.move("run", "moved")
    assert tf.train.latest_checkpoint("moved") == os.path.join("moved", "m")


def test_another_spelling_of_a_prefix_does_not_delete_it(sess):
    saver = tf.train.Saver(max_to_keep=1)
    saver.save(sess, "run/m"), saver.save(sess, "./run/m")
    assert latest_w("run") == [1, 2]


@pytest.mark.parametrize("numbered", [False, True])
def test_a_save_that_stops_at_any_point_leaves_a_checkpoint(sess, w, monkeypatch, numbered):
    saver, replace = tf.train.Saver(max_to_keep=1), os.replace
    saver.save(sess, "run/m")
    for allowed in itertools.count():
        before, renames = latest_w("run"), itertools.count()

        def stopping(*paths, renames=renames, allowed=allowed):
            if next(renames) == allowed:
                raise KeyboardInterrupt
            replace(*paths)

        w.load([allowed, 0])
        monkeypatch.setattr(os, "replace", stopping)
        try:
            saver.save(sess, "run/m", 1 if numbered else None)
            break
        except KeyboardInterrupt:
            assert latest_w("run") in (before, [allowed, 0])
    assert allowed >= 3
    assert latest_w("run") == [allowed, 0]
    assert len(os.listdir("run")) == 4


def test_the_drafts_of_a_killed_save_are_removed(sess):
    Path(".m-3.meta.0a1b2c3d.unfinished").touch(), Path(".other.0a1b2c3d.unfinished").touch()
    tf.train.Saver().save(sess, "m", 4)
    assert [path.name for path in Path().glob(".*")] == [".other.0a1b2c3d.unfinished"]


@pytest.mark.parametrize(
    ("key", "initial", "error", "message"),
    [
        ("gone", 0.0, tf.errors.NotFoundError, "no variable named 'gone'; it holds 'w', 'z'"),
        ("z", [0.0], tf.errors.InvalidArgumentError, r"'v', float32 of shape \[1\].*shape \[\]"),
        ("z", 0, tf.errors.InvalidArgumentError, "'v', int32 .* has 'z' as float32"),
        ("z", 0.0, tf.errors.DataLossError, "'z'.*m.data-00000-of-00001 is damaged: it is cut"),
    ],
)
def test_a_failed_restore_names_the_cause_and_changes_nothing(
    sess, w, key, initial, error, message
):
    sess.run(tf.Variable(3.0, name="z").initializer)
    tf.train.Saver().save(sess, "m")
    os.truncate("m.data-00000-of-00001", 10)
    w.load([8, 9])
    with pytest.raises(error, match=message):
        tf.train.Saver({"w": w, key: tf.Variable(initial, name="v")}).restore(sess, "m")
    assert w.eval().tolist() == [8, 9]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("run", "is a folder; give the prefix, run.m-3"),
        ("run/m", "the latest in that folder is run.m-3"),
        ("run/m-3.index", "give the prefix, run/m-3$"),
    ],
)
def test_a_wrong_path_is_told_the_right_one(sess, path, message):
    tf.train.Saver().save(sess, "run/m", 3)
    with pytest.raises(ts.TensorStreamError, match=message):
        tf.train.Saver().restore(sess, path)


def test_a_folder_of_the_other_namespace_restores(sess, w):
    with ts.Graph().as_default(), ts.session() as own:
        ts.variable([5.0, 6.0], name="w"), ts.variable("text")
        own.run(ts.global_variables_initializer())
        ts.train.Saver().save(own, "run", 3)
    unnamed = tf.Variable("")
    for path in ("run", tf.train.latest_checkpoint("run")):
        tf.train.Saver().restore(fresh := tf.Session(), path)
        assert (w.eval(fresh).tolist(), unnamed.eval(fresh)) == ([5, 6], b"text")
    assert tf.train.load_variable("run", "Variable:0") == b"text"
    tf.train.init_from_checkpoint("run", {"w": w})
    sess.run(w.initializer)
    assert w.eval().tolist() == [5, 6]


def test_a_graph_is_made_into_text_only_when_it_has_changed(sess, monkeypatch):
    texts, make = [], saving.meta_graph_text
    monkeypatch.setattr(saving, "meta_graph_text", lambda *a: texts.append(a) or make(*a))
    saver, x = tf.train.Saver(), tf.placeholder(tf.float32, name="x")
    changes = [int, int, lambda: x.set_shape([2]), lambda: tf.add_to_collection("xs", x), int]
    for step, change in enumerate(changes):
        change()
        saver.save(sess, "m", step)
    assert len(texts) == 3
    with tf.Graph().as_default():
        tf.train.import_meta_graph("m-4.meta")
        assert tf.get_collection("xs")[0].shape == [2]


def test_a_python_function_does_not_stop_a_save(sess, w):
    tf.identity(ts.from_jax(lambda x: 2 * x)(w), name="doubled")
    tf.train.Saver().save(sess, "m")
    with tf.Graph().as_default(), tf.Session() as fresh:
        tf.train.import_meta_graph("m.meta").restore(fresh, "m")
        assert fresh.run("w:0").tolist() == [1, 2]
        with pytest.raises(tf.errors.UnimplementedError, match="the node was not saved"):
            fresh.run("doubled:0")


def test_a_graph_that_no_file_can_hold_is_left_out(sess):
    tf.constant("\ud800")
    with pytest.warns(UserWarning, match="without their graph"):
        tf.train.Saver().save(sess, "m")
    assert (latest_w("."), os.path.exists("m.meta")) == ([1, 2], False)


def test_a_damaged_graph_file_adds_nothing(sess):
    tf.train.Saver().save(sess, "m")
    os.truncate("m.meta", os.path.getsize("m.meta") - 30)
    with tf.Graph().as_default() as graph, pytest.raises(OSError, match=r"m\.meta"):
        tf.train.import_meta_graph("m.meta")
    assert graph.get_operations() == []


def test_the_old_format_is_not_written(w):
    with pytest.raises(NotImplementedError, match="only supported format"):
        tf.train.Saver(write_version=tf.train.SaverDef.V1)


@pytest.mark.slow
@pytest.mark.second_process
def test_a_recurrent_model_trains_on_in_a_new_process(sess):
    x = tf.placeholder(tf.float32, [None, None, 2], "x")
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(3), x, dtype=tf.float32)
    loss = tf.reduce_sum(tf.layers.dense(outputs, 1) ** 2, name="loss")
    train, feed = tf.train.AdamOptimizer(0.1).minimize(loss), {"x:0": [[[1, 2], [3, 4]]]}
    sess.run(tf.global_variables_initializer())
    tf.train.Saver().save(sess, "m")
    program = f"""
import tensorstream_jax.compat.v1 as tf
tf.train.import_meta_graph("m.meta").restore(sess := tf.Session(), "m")
sess.run(tf.get_collection("train_op"), {feed})
print(sess.run("loss:0", {feed}))
"""
    printed = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    sess.run(train, feed)
    np.testing.assert_allclose(float(printed.stdout), sess.run(loss, feed), rtol=1e-5)
