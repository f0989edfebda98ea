"""Graphs that come back from a `.meta` file: each side's own, and TensorFlow's here."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import (
    Static,
    equal_weights,
    numbers,
    on_both,
    ours,
    theirs,
)

FEED = {"x:0": numbers(4, 3), "labels:0": [0, 1, 1, 0]}


def model(tf, resource=False):
    """Builds and trains a little, and returns the session."""
    x, labels = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.int32, [None], "labels")
    x.set_shape([None, 3])
    with tf.variable_scope("layer", use_resource=resource):
        w, b = tf.get_variable("w", [3, 2]), tf.get_variable("b", [2])
    tf.Variable(4, name="seen", trainable=False, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    tf.Variable(2.5, name="fixed", trainable=False)
    logits = tf.add(tf.matmul(x, w), b, name="logits")
    loss = tf.reduce_mean(tf.square(logits - tf.one_hot(labels, 2)), name="loss")
    tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step(), name="train")
    halves = tf.split(logits, 2, axis=1, name="halves")
    for key, member in [("out", logits), ("out", halves[1]), ("out", w), ("n", 3)]:
        tf.add_to_collection(key, member)
    equal_weights(tf, sess := tf.Session())
    sess.run(tf.get_collection("train_op"), FEED)
    return sess


def saved(tf, folder, resource=False, **options):
    with tf.Graph().as_default():
        sess = model(tf, resource)
        saver = tf.train.Saver(**options)
        return saver.save(sess, str(folder / tf.__name__))


def overview(tf):
    lists = tf.global_variables(), tf.trainable_variables(), tf.local_variables()
    return (
        [[(v.name, v.trainable) for v in variables] for variables in lists],
        Static(tf.get_collection("out")),
        tf.get_collection("n"),
    )


@on_both
@pytest.mark.parametrize("writer", [None, theirs], ids=["own", "tensorflow's"])
@pytest.mark.parametrize("scope", [None, "copy"])
def test_an_imported_graph_goes_on_training(tf, tmp_path, writer, scope):
    prefix, start = saved(writer or tf, tmp_path), f"{scope}/" if scope else ""
    saver = tf.train.import_meta_graph(f"{prefix}.meta", import_scope=scope)
    saver.restore(sess := tf.Session(), prefix)
    sess.run(tf.local_variables_initializer())
    feed, losses = {start + name: value for name, value in FEED.items()}, []
    for _ in range(3):
        losses.append(sess.run(f"{start}loss:0", feed))
        sess.run(tf.get_collection("train_op"), feed)
    x = tf.get_default_graph().get_tensor_by_name(f"{start}x:0")
    again = tf.train.list_variables(saver.save(sess, f"{prefix}-again"))
    values = sess.run([tf.train.get_global_step(), tf.local_variables()])
    return overview(tf), Static(x), losses, values, again


@on_both
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("resource", [False, True])
def test_tensorflows_other_forms_run_forwards(tf, tmp_path, resource, as_text):
    with theirs.Graph().as_default():
        sess = model(theirs, resource)
        keys = {f"key{n}": v for n, v in enumerate(theirs.trainable_variables())}
        saver = theirs.train.Saver(keys, sharded=resource, reshape=not resource, max_to_keep=1)
        prefix = saver.save(sess, str(tmp_path / "m"))
        saver.export_meta_graph(f"{prefix}.meta", as_text=as_text)
    saver = tf.train.import_meta_graph(f"{prefix}.meta")
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    saver.restore(sess, prefix)
    for step in range(2):
        saver.save(sess, prefix, step)
    return sess.run(["logits:0", "halves:1", "fixed:0"], FEED), saver.last_checkpoints


@on_both
@pytest.mark.parametrize("writer", [None, theirs], ids=["own", "tensorflow's"])
def test_an_import_into_the_same_model_restores_that_model(tf, tmp_path, writer):
    prefix = saved(writer or tf, tmp_path)
    model(tf), tf.train.Saver()
    tf.train.import_meta_graph(f"{prefix}.meta").restore(sess := tf.Session(), prefix)
    return sess.run(["loss:0", tf.get_collection("out")], FEED)


@on_both
def test_an_export_without_a_saver(tf, tmp_path):
    file = str(tmp_path / f"{tf.__name__}.meta")
    with tf.Graph().as_default() as graph:
        with tf.device("/gpu:7"):
            w = tf.Variable(numbers(40, 40), name="w")
        rows = tf.gather(w, tf.placeholder(tf.int32, name="i"), name="rows")
        rows.set_shape([None, 40])
        tf.add_to_collection("left out", tf.reduce_sum(rows, 0, name="sum"))
        exported = tf.train.export_meta_graph(clear_devices=True, collection_list=["variables"])
    tf.train.export_meta_graph(file, graph=graph)
    savers = [
        tf.train.import_meta_graph(exported, import_scope="a"),
        tf.train.import_meta_graph(file, clear_devices=True, import_scope="a"),
    ]
    tensors = [tf.get_default_graph().get_tensor_by_name(n) for n in ("a/rows:0", "a_1/sum:0")]
    kinds = [isinstance(saver, tf.train.Saver) for saver in savers]
    return kinds, Static([tensors, tf.get_collection("left out")]), tf.global_variables()


@on_both
def test_a_savers_export_keeps_its_keys(tf, tmp_path):
    with tf.Graph().as_default():
        saver = tf.train.Saver({"key": tf.Variable(np.float32(2), name="v")})
        exports = (
            saver.export_meta_graph(),
            tf.train.export_meta_graph(None, None, None, saver.as_saver_def()),
        )
    found = []
    for exported in exports:
        with tf.Graph().as_default(), tf.Session() as sess:
            saver = tf.train.import_meta_graph(exported)
            sess.run(tf.global_variables_initializer())
            found.append(tf.train.list_variables(saver.save(sess, str(tmp_path / "m"))))
    return found


@on_both
def test_a_graph_without_variables_has_no_saver(tf):
    with tf.Graph().as_default():
        tf.constant(1, name="one")
        tf.add_to_collection("words", "text"), tf.add_to_collection("rates", 0.5)
        exported = tf.train.export_meta_graph()
    saver = tf.train.import_meta_graph(exported)
    return saver, tf.Session().run("one:0"), tf.get_collection("words"), tf.get_collection("rates")


@on_both
def test_files_that_cannot_be_imported(tf, tmp_path):
    (tmp_path / "text").write_text("nonsense")
    for name in ("text", "missing"):
        with pytest.raises(OSError, match=name):
            tf.train.import_meta_graph(str(tmp_path / name))
    return tf.get_default_graph().get_operations()


def test_what_cannot_be_imported_fails_only_when_asked_for():
    with theirs.Graph().as_default():
        w = theirs.Variable(2.0, name="w")
        theirs.add(theirs.py_func(np.sin, [w], theirs.float32), 1, name="needs_python")
        exported = theirs.train.Saver().export_meta_graph()
        theirs.get_variable("parts", [4], partitioner=theirs.fixed_size_partitioner(2))
        partitioned = theirs.train.Saver().export_meta_graph()
    with ours.Graph().as_default(), ours.Session() as sess:
        ours.train.import_meta_graph(exported)
        sess.run(ours.global_variables_initializer())
        assert sess.run("w:0") == 2
        with pytest.raises(ours.errors.UnimplementedError, match="cannot run 'PyFunc'"):
            sess.run("needs_python:0")
        with pytest.raises(NotImplementedError, match="a partitioned variable, 'parts'"):
            ours.train.import_meta_graph(partitioned)
