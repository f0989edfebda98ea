"""Savers, their folders and readers, and checkpoints that go from one side to the other."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import (
    assert_same,
    numbers,
    on_both,
    ours,
    raised,
    theirs,
)

NUMERIC = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
VALUES = {
    **{name: np.arange(6).reshape(2, 3).astype(name) for name in NUMERIC.split()},
    "scalar": np.float32(1.5),
    "empty": np.zeros((0, 3), np.float32),
    "größe/text": np.array([["", "é" * 200], ["a\0", "b"]], object),
    "word": np.array(b"\xff\xfe", object),
    "no_text": np.zeros(0, object),
}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Makes a side's own empty folder the working one."""

    def enter(tf):
        (tmp_path / tf.__name__).mkdir()
        monkeypatch.chdir(tmp_path / tf.__name__)

    return enter


def started(tf):
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def saved_model(tf, prefix="run/model"):
    with tf.Graph().as_default():
        with tf.variable_scope("old"):
            tf.get_variable("w", initializer=numbers(2, 3))
            tf.get_variable("inner/b", initializer=numbers(3))
        tf.Variable(7, name="count")
        return tf.train.Saver().save(started(tf), prefix)


def state_of(tf, folder, name=None):
    state = tf.train.get_checkpoint_state(folder, name)
    return state.model_checkpoint_path, list(state.all_model_checkpoint_paths)


@pytest.mark.parametrize(("writer", "reader"), [(ours, theirs), (theirs, ours)], ids=["out", "in"])
def test_all_dtypes_go_both_ways(writer, reader, tmp_path):
    results = []
    for tf in (writer, reader):
        with tf.Graph().as_default():
            dtypes = {k: tf.string if v.dtype == object else None for k, v in VALUES.items()}
            variables = {k: tf.Variable(tf.constant(v, dtypes[k])) for k, v in VALUES.items()}
            if tf is writer:
                tf.train.Saver(variables).save(sess := started(tf), str(tmp_path / "m"), 3)
            else:
                latest = tf.train.latest_checkpoint(str(tmp_path))
                tf.train.Saver(variables).restore(sess := tf.Session(), latest)
            results.append(sess.run(variables))
    assert_same(*results)


def test_the_data_file_and_the_list_are_tensorflows_byte_for_byte(enter):
    def files(tf):
        enter(tf)
        saved_model(tf)
        names = "run/checkpoint", "run/model.data-00000-of-00001"
        return list(map(Path.read_bytes, map(Path, names)))

    assert files(ours) == files(theirs)


def test_shards_parts_and_an_index_of_many_blocks_are_read(tmp_path):
    tf, prefix = theirs, str(tmp_path / "m")
    with tf.Graph().as_default():
        for axis, shape in enumerate([(20_000, 2), (3, 200)]):
            partitioner = tf.fixed_size_partitioner(3, axis)
            tf.get_variable(f"parts{axis}", shape, partitioner=partitioner)
        with tf.device("/cpu:1"):
            long = {f"{n}{'x' * 9000}": tf.Variable(n) for n in range(60)}
        parts = {f"parts{axis}": tf.trainable_variables(f"parts{axis}") for axis in range(2)}
        saver = tf.train.Saver({**parts, **long}, sharded=True)
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
            sess.run(tf.global_variables_initializer())
            saver.save(sess, prefix, write_meta_graph=False)
    assert os.path.exists(f"{prefix}.data-00001-of-00002")
    assert os.path.getsize(f"{prefix}.index") > 2 * 256 * 1024

    def contents(tf):
        return [(*v, tf.train.load_variable(prefix, v[0])) for v in tf.train.list_variables(prefix)]

    assert_same(contents(ours), contents(theirs), tolerance=0)


@on_both
def test_a_checkpoint_of_objects_restores_by_name(tf, tmp_path):
    with theirs.Graph().as_default():
        saved = theirs.train.Checkpoint(net=theirs.Variable([1.0, 2.0], name="kernel"))
        prefix = saved.write(str(tmp_path / "objects"), session=started(theirs))
    kernel = tf.Variable([0.0, 0.0], name="kernel")
    tf.train.Saver().restore(sess := tf.Session(), prefix)
    by_key = tf.train.load_variable(prefix, "net/.ATTRIBUTES/VARIABLE_VALUE")
    return sess.run(kernel), by_key, tf.train.list_variables(prefix)


@on_both
def test_training_goes_on_in_a_fresh_session(tf, enter):
    enter(tf)
    w, step = tf.Variable(numbers(3)), tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(w * w), step)
    saver, first, second = tf.train.Saver(), started(tf), tf.Session()
    first.run(train)
    steps = [None, 5, np.int64(6), step + 1, step]
    prefixes = [saver.save(first, "new/m.ckpt", global_step=item) for item in steps]
    saver.restore(second, tf.train.latest_checkpoint("new"))
    second.run(train)
    names = tf.train.list_variables("new")
    return prefixes, names, first.run([w, step]), second.run([w, step])


@on_both
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_to_keep": 2, "pad_step_number": True},
        {"max_to_keep": None},
        {"max_to_keep": 1, "keep_checkpoint_every_n_hours": 0},
        {"max_to_keep": 1, "sharded": True, "write_version": ours.train.SaverDef.V2},
    ],
    ids=str,
)
def test_old_checkpoints_are_deleted(tf, enter, options):
    enter(tf)
    tf.Variable(1.0)
    saver, sess = tf.train.Saver(**options), started(tf)
    os.mkdir("run")
    for step in [1, 2, 3, 4, 5, 6, 3]:
        saver.save(sess, "run/m", step)
    saver.save(sess, "run/aside", write_state=False, write_meta_graph=False)
    return saver.last_checkpoints, state_of(tf, "run"), sorted(os.listdir("run"))


@on_both
def test_a_new_saver_takes_over_the_old_checkpoints(tf, enter):
    enter(tf)
    tf.Variable(1.0)
    sess, saver = started(tf), tf.train.Saver(max_to_keep=2)
    old = [tf.train.Saver().save(sess, "run/m", step, "list", "graph") for step in range(2)]
    saver.recover_last_checkpoints([*old, "run/gone"])
    recovered = saver.last_checkpoints
    saver.save(sess, "run/m", 2, latest_filename="list", meta_graph_suffix="graph")
    saver.set_last_checkpoints(["a"])
    files = sorted(os.listdir("run"))
    return recovered, saver.last_checkpoints, state_of(tf, "run", "list"), files


@on_both
@pytest.mark.parametrize("prefix", ["m", "./m", "a/../b/m", '模型 "é"/it\'s', "./run/.m"])
def test_paths(tf, enter, prefix):
    enter(tf)
    os.mkdir("a")
    returned, folder = saved_model(tf, prefix), os.path.dirname(prefix)
    latest = tf.train.latest_checkpoint(folder)
    return returned, latest, state_of(tf, folder), tf.train.list_variables(latest)


@on_both
def test_a_folder_with_relative_paths_may_be_moved(tf, enter):
    enter(tf)
    tf.Variable(1.0)
    tf.train.Saver(save_relative_paths=True).save(started(tf), os.path.abspath("run/m"))
    tf.train.Saver().save(started(tf), os.path.abspath("fixed/m"))
    shutil.move("run", "moved")
    return state_of(tf, "moved"), tf.train.latest_checkpoint("fixed") == os.path.abspath("fixed/m")


@on_both
def test_the_list_of_checkpoints(tf, enter):
    enter(tf)
    first, second = saved_model(tf, "run/a"), saved_model(tf, "run/b")
    tf.train.update_checkpoint_state("run", first, [second], None, [1.0, 2.5], 0.5)
    seen = [str(tf.train.get_checkpoint_state("run")), tf.train.latest_checkpoint("run")]
    tf.train.remove_checkpoint(first)
    seen += [tf.train.latest_checkpoint(folder) for folder in ("run", ".", "nowhere", second)]
    seen += [tf.train.checkpoint_exists(prefix) for prefix in (first, second)]
    times = tf.train.get_checkpoint_mtimes([first, second])
    Path("run/checkpoint").write_text("nonsense")
    damaged = tf.train.get_checkpoint_state("run")
    return seen, len(times), sorted(os.listdir("run")), damaged


@on_both
def test_renamed_partial_and_reshaped_restores(tf, enter):
    enter(tf)
    prefix, w, flat = saved_model(tf), tf.Variable(tf.zeros([2, 3])), tf.Variable(tf.zeros([6]))
    deferred = tf.train.Saver(defer_build=True)
    count, sess = tf.Variable(0, name="count"), tf.Session()
    tf.train.Saver({"old/w": w}).restore(sess, prefix)
    tf.train.Saver({"old/w": flat}, reshape=True).restore(sess, prefix)
    tf.train.Saver([count]).restore(sess, prefix)
    early = raised(tf, deferred.save, sess, "all/m")
    deferred.build()
    nothing = tf.train.Saver([], allow_empty=True).save(sess, "./none", write_meta_graph=False)
    names = tf.train.list_variables(deferred.save(sess, "all/m"))
    return sess.run([w, flat, count]), early, names, nothing


@on_both
def test_mistakes(tf, enter):
    enter(tf)
    prefix, Saver = saved_model(tf), tf.train.Saver
    seen = {"no variables": raised(tf, Saver)}
    v, sess = tf.Variable([1.0, 2.0, 3.0], name="v"), tf.Session()
    seen["uninitialised"] = raised(tf, Saver().save, sess, "run/m")
    sess.run(v.initializer)
    fits = Saver({"old/inner/b": v})
    with tf.Graph().as_default():
        stranger = started(tf)
    calls = {
        "key": (Saver().restore, sess, prefix),
        "shape": (Saver({"old/w": v}).restore, sess, prefix),
        "size": (Saver({"old/w": v}, reshape=True).restore, sess, prefix),
        "dtype": (Saver({"count": tf.Variable(0.0)}).restore, sess, prefix),
        "none": (fits.restore, sess, None),
        "no file": (fits.restore, sess, "run/other"),
        "folder": (fits.restore, sess, "run"),
        "index": (fits.restore, sess, f"{prefix}.index"),
        "data": (fits.restore, sess, f"{prefix}.data-00000-of-00001"),
        "meta": (fits.restore, sess, f"{prefix}.meta"),
        "no session": (fits.save, None, "run/m"),
        "another graph": (fits.save, stranger, "run/m"),
        "list's name": (fits.save, sess, "x/checkpoint"),
        "list's path": (fits.save, sess, "run/m", None, "a/b"),
        "file in the way": (fits.save, sess, f"{prefix}.index/m"),
        "two keys": (Saver, {"a": v, "b": v}),
        "tensor": (Saver, [v + 1]),
        "not a list": (Saver, v),
        "reader": (tf.train.NewCheckpointReader, "run/other"),
        "empty folder": (tf.train.load_checkpoint, "."),
        "no such tensor": (tf.train.load_variable, prefix, "other"),
    }
    return seen | {case: raised(tf, *call) for case, call in calls.items()}, sess.run(v)


@on_both
@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("damage", ["flipped", "lost"])
def test_damaged_files(tf, enter, suffix, damage):
    enter(tf)
    file = Path(f"{saved_model(tf)}.{suffix}")
    content = file.read_bytes()
    file.unlink()
    if damage == "flipped":
        file.write_bytes(content[:20] + bytes([content[20] ^ 1]) + content[21:])
    saver = tf.train.Saver({"old/w": tf.Variable(tf.zeros([2, 3]))})
    return raised(tf, saver.restore, tf.Session(), "run/model")


@on_both
def test_a_reader(tf, enter):
    enter(tf)
    tf.Variable(["a", "b"], name="words"), tf.Variable("c", name="word")
    texts = tf.train.Saver().save(started(tf), "texts/m")
    reader = tf.train.NewCheckpointReader(saved_model(tf))
    return [
        sorted(reader.get_variable_to_shape_map().items()),
        sorted((key, dtype.name) for key, dtype in reader.get_variable_to_dtype_map().items()),
        [reader.has_tensor(name) for name in ("count", "old")],
        reader.get_tensor("old/w"),
        reader.debug_string(),
        tf.train.load_checkpoint(Path("run")).get_tensor("count"),
        tf.train.load_variable("run", "old/inner/b:0"),
        [tf.train.load_variable(texts, name) for name in ("words", "word")],
    ]


@on_both
def test_init_from_checkpoint(tf, enter):
    enter(tf)
    prefix, start = saved_model(tf), tf.train.init_from_checkpoint
    for scope in ("new", "old"):
        with tf.variable_scope(scope):
            tf.get_variable("w", [2, 3]), tf.get_variable("inner/b", [3])
    named, count = tf.get_variable("named", [3]), tf.Variable(0)
    tf.Variable(5, name="new/unshared")
    start("run", {"old/": "new/", "old/inner/b": "named", "count": count})
    start(prefix, [("old/", "old/")])
    maps = [{"gone": named}, {"old/w": named}, {"/": "/"}, {"old/w": "gone"}]
    mistakes = [raised(tf, start, prefix, item) for item in maps]
    return mistakes, started(tf).run(tf.global_variables())
