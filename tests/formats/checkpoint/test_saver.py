import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.variable import cell_of


def initialised(sess, **values):
    variables = [ts.variable(value, name=name) for name, value in values.items()]
    sess.run(ts.variables_initializer(variables))
    return variables


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_has_the_gems_layout(sess, tmp_path):
    initialised(sess, w=[1.0])
    saver, folder = ts.train.Saver(), tmp_path / "new" / "model"
    assert saver.save(sess, folder) is folder
    assert (folder / "model.meta").read_text() == '{"gs":null}'
    assert saver.save(sess, str(folder), global_step=7) == str(folder)
    assert (folder / "model.meta").read_text() == '{"gs":7}'
    assert names_in(folder) == ["model-.ckpt", "model-7-.ckpt", "model.meta", "model.yaml"]


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (300_001,)])
def test_every_number_type_comes_back_bit_for_bit(sess, tmp_path, shape):
    random, values = np.random.default_rng(0), {}
    for dtype in set(ts.Types) - {ts.string}:
        numpy = dtype.as_numpy_dtype
        if dtype.is_integer:
            limits = np.iinfo(numpy)
            values[dtype] = random.integers(limits.min, limits.max, shape, numpy, endpoint=True)
        else:
            values[dtype] = np.asarray(random.normal(size=shape)).round(1).astype(numpy)
    variables = {dtype: ts.get_variable(dtype, dtype, shape) for dtype in values}
    builder_of(ts.get_default_graph()).store.write(
        [cell_of(v) for v in variables.values()], values.values()
    )
    ts.train.Saver().save(sess, tmp_path)

    with ts.Graph().as_default():
        variables = {dtype: ts.get_variable(dtype, dtype, shape) for dtype in values}
        assert ts.train.Saver().restore(sess, tmp_path) is True
    for dtype, value in sess.run(variables).items():
        assert (value.dtype, value.shape) == (dtype.as_numpy_dtype, shape)
        assert value.tobytes() == values[dtype].tobytes()


def test_any_text_survives_as_a_name_or_a_value(sess, tmp_path):
    texts = ["on", "1", "~", ":a", "a: b", "#", "é😀", "a\nb", '"\\', "  data: " + "A" * 2000]
    variables = [ts.variable(float(i), name=text) for i, text in enumerate(texts)]
    strings = ts.variable(ts.constant([*texts, "", b"\xff\0"]))
    sess.run(ts.global_variables_initializer())
    ts.train.Saver().save(sess, tmp_path)
    sess.run([v.assign(-1.0) for v in variables], strings.assign([""] * 12))
    ts.train.Saver().restore(sess, tmp_path)
    assert sess.run(variables) == list(range(len(texts)))
    assert sess.run(strings).tolist() == [*texts, "", b"\xff\0"]


def test_resuming_equals_an_unbroken_run(sess, tmp_path):
    def build():
        w = ts.variable(np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3), name="w")
        loss = ts.reduce_sum(ts.tanh(ts.matmul([[1.0, 2.0]], w) - 0.3) ** 2)
        step = ts.train.get_or_create_global_step()
        rate = ts.train.exponential_decay(0.1, step, 2, 0.9)
        return ts.train.AdamOptimizer(rate).minimize(loss, global_step=step)

    def state_after(train, steps):
        for _ in range(steps):
            sess.run(train)
        return {v.name: v.read_value().tobytes() for v in train.graph.get_collection("variables")}

    train = build()
    sess.run(ts.global_variables_initializer())
    state_after(train, 3)
    ts.train.Saver().save(sess, tmp_path, global_step="global_step")
    unbroken = state_after(train, 4)

    with ts.Graph().as_default():
        rebuilt = build()
        ts.train.Saver().restore(sess, tmp_path)
    assert state_after(rebuilt, 4) == unbroken
    with ts.Graph().as_default():
        loaded = ts.YamlLoader().load_from_file(tmp_path / "model.yaml")
        ts.train.Saver().restore(sess, tmp_path)
    assert state_after(loaded[train.name], 4) == unbroken


def test_the_step_is_a_number_a_tensor_or_a_name(sess, tmp_path):
    (step,) = initialised(sess, step=5)
    saver = ts.train.Saver()
    for given, expected in [(0, 0), (np.int64(3), 3), (4.0, 4), (step + 1, 6), ("step", 5)]:
        saver.save(sess, tmp_path, global_step=given)
        assert ts.train.latest_checkpoint(tmp_path) == str(tmp_path / f"model-{expected}-.ckpt")
    for bad in (1.5, [1, 2], float("nan"), True):
        with pytest.raises(ts.ValueError, match="global_step must be one whole number"):
            saver.save(sess, tmp_path, global_step=bad)


def test_an_earlier_checkpoint_restores_by_its_path_from_a_moved_folder(sess, tmp_path):
    (w,) = initialised(sess, w=1.0)
    saver = ts.train.Saver()
    saver.save(sess, tmp_path / "a", global_step=1)
    sess.run(w.assign(2.0))
    saver.save(sess, tmp_path / "a", global_step=2)
    moved = (tmp_path / "a").rename(tmp_path / "mon modèle [1]")
    saver.restore(sess, moved / "model-1-.ckpt")
    assert sess.run(w) == 1
    saver.restore(sess, ts.train.latest_checkpoint(moved))
    assert sess.run(w) == 2


def test_max_to_keep_leaves_the_most_recently_written(sess, tmp_path):
    initialised(sess, w=1.0)
    ts.train.Saver().save(sess, tmp_path, write_meta_graph=False)
    (tmp_path / "best.ckpt").touch()
    for age, step in enumerate([100, 8, 9, 10]):
        ts.train.Saver(max_to_keep=2).save(sess, tmp_path, step, write_meta_graph=False)
        os.utime(tmp_path / f"model-{step}-.ckpt", (age, age))
    kept = ["best.ckpt", "model-.ckpt", "model-10-.ckpt", "model-9-.ckpt", "model.meta"]
    assert names_in(tmp_path) == kept


def test_no_checkpoint_is_a_warning(sess, tmp_path):
    initialised(sess, w=1.0)
    for folder in (tmp_path, tmp_path / "absent"):
        assert ts.train.latest_checkpoint(folder) is None
        with pytest.warns(UserWarning, match="nothing restored") as caught:
            assert ts.train.Saver().restore(sess, folder) is False
        assert caught[0].filename == __file__
    (tmp_path / "model-3-.ckpt").touch()
    with pytest.warns(UserWarning, match=r"no model\.meta.*model-3-\.ckpt"):
        ts.train.Saver().restore(sess, tmp_path)


@pytest.mark.parametrize(
    ("meta", "error", "message"),
    [
        ("", ts.ValueError, r"model\.meta: it is damaged"),
        ("[]", ts.ValueError, r"model\.meta: it is damaged"),
        ('{"gs":"/../x"}', ts.ValueError, "is not a step"),
        ('{"gs":9}', ts.OSError, r"cannot read .*model-9-\.ckpt"),
    ],
)
def test_a_bad_meta_file_raises(sess, tmp_path, meta, error, message):
    (tmp_path / "model.meta").write_text(meta)
    with pytest.raises(error, match=message):
        ts.train.Saver().restore(sess, tmp_path)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"b": [0.0] * 3}, r"model-\.ckpt: variable 'b': .*shape \[2\].*\[3\]"),
        ({"b": np.zeros(2, np.int32)}, "variable 'b': it was saved as float32, but is now int32"),
        ({"c": 0.0, "d": 0.0}, "no variable named 'c', 'd'; it holds 'a', 'b'"),
    ],
)
def test_a_restore_that_raises_changes_nothing(sess, tmp_path, others, message):
    initialised(sess, a=1.0, b=[2.0, 3.0])
    ts.train.Saver().save(sess, tmp_path)
    with ts.Graph().as_default():
        a, *_ = initialised(sess, a=0.0, **others)
        with pytest.raises(ts.ValueError, match=message):
            ts.train.Saver().restore(sess, tmp_path)
    assert sess.run(a) == 0


def test_var_list_picks_and_renames_variables(sess, tmp_path):
    a, b = initialised(sess, a=1.0, b=2.0)
    ts.train.Saver().save(sess, tmp_path)
    sess.run(a.assign(0.0), b.assign(0.0))
    ts.train.Saver([a]).restore(sess, tmp_path)
    assert sess.run(a, b) == [1, 0]
    ts.train.Saver({"a": b}).restore(sess, tmp_path)
    assert sess.run(b) == 1


def test_misuse_is_explained(sess, tmp_path):
    w = ts.variable(1.0, name="w")
    with pytest.raises(ts.FailedPreconditionError, match="not initialised: 'w'"):
        ts.train.Saver().save(sess, tmp_path)
    assert names_in(tmp_path) == []
    with pytest.raises(ts.TypeError, match="list or dict of variables"):
        ts.train.Saver(w)
    with pytest.raises(ts.ValueError, match="max_to_keep"):
        ts.train.Saver(max_to_keep=-1)
    with pytest.raises(ts.TypeError, match="must be a session"):
        ts.train.Saver().save(tmp_path, sess)
    with pytest.raises(ts.TypeError, match="expected a path, not None"):
        ts.train.Saver().restore(sess, None)
    sess.run(w.initializer)
    (tmp_path / "file").touch()
    with pytest.raises(ts.OSError, match=r"cannot save to .*file"):
        ts.train.Saver().save(sess, tmp_path / "file")


def test_the_graph_is_written_again_only_after_a_change(sess, tmp_path, monkeypatch):
    (w,) = initialised(sess, w=1.0)
    saver, graph_file = ts.train.Saver(), tmp_path / "model.yaml"
    saver.save(sess, tmp_path)
    first = graph_file.stat()
    with monkeypatch.context() as patch:
        patch.delattr(ts.Yaml, "get_string")
        saver.save(sess, tmp_path)
    assert os.path.samestat(graph_file.stat(), first)
    for change in (
        lambda: ts.negative(w),
        lambda: ts.set_random_seed(1),
        lambda: ts.add_to_collection("mine", w),
        graph_file.unlink,
    ):
        change()
        saver.save(sess, tmp_path)
        assert graph_file.read_text() == ts.Yaml().get_string(w)


def test_a_graph_that_cannot_be_written_still_has_its_variables_saved(sess, tmp_path):
    ts.negative(*initialised(sess, w=1.0), name="lone \udce9")
    with pytest.warns(UserWarning, match=r"saving the variables without model\.yaml: cannot write"):
        ts.train.Saver().save(sess, tmp_path)
    assert names_in(tmp_path) == ["model-.ckpt", "model.meta"]


def test_only_process_0_writes(sess, tmp_path, monkeypatch):
    initialised(sess, w=1.0)
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    assert ts.train.Saver().save(sess, tmp_path) == tmp_path
    assert names_in(tmp_path) == []


@pytest.mark.parametrize("step", [1, 2])
def test_a_full_disk_leaves_the_folder_as_it_was(sess, tmp_path, step):
    resource = pytest.importorskip("resource")
    w = ts.variable(ts.random_normal([5000]))
    sess.run(w.initializer)
    saver = ts.train.Saver(max_to_keep=1)
    saver.save(sess, tmp_path, global_step=1)
    sess.run(w.initializer)
    before, limits = contents_of(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(ts.OSError, match=rf"cannot write .*model-{step}-\.ckpt"):
            saver.save(sess, tmp_path, global_step=step)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents_of(tmp_path) == before


def test_the_folder_restores_at_every_moment_of_a_save(sess, tmp_path, monkeypatch):
    (w,) = initialised(sess, w=1.0)
    saver, folder, copies = ts.train.Saver(max_to_keep=1), tmp_path / "model", []
    saver.save(sess, folder, global_step=1)
    sess.run(w.assign(2.0))

    def after_a_copy(call):
        def wrapped(*args, **kwargs):
            copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
            return call(*args, **kwargs)

        return wrapped

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        saver.save(sess, folder, global_step=2)
    seen = set()
    for copy in copies:
        saver.restore(sess, copy)
        seen.add((json.loads((copy / "model.meta").read_text())["gs"], w.read_value()))
    assert seen == {(1, 1.0), (2, 2.0)}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
def test_a_killed_save_loses_nothing_and_the_next_tidies_up(sess, tmp_path):
    (w,) = initialised(sess, w=1.0)
    ts.train.Saver().save(sess, tmp_path)
    clean = names_in(tmp_path)
    script = f"""
        import os, signal
        import tensorstream_jax as ts
        sess, w = ts.session(), ts.variable(2.0, name="w")
        sess.run(w.initializer)
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        ts.train.Saver().save(sess, {str(tmp_path)!r})
    """
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    child = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=environment)
    assert child.returncode == -signal.SIGKILL
    assert names_in(tmp_path) != clean
    sess.run(w.assign(0.0))
    ts.train.Saver().restore(sess, tmp_path)
    assert sess.run(w) == 1
    ts.train.Saver().save(sess, tmp_path)
    assert names_in(tmp_path) == clean


def test_a_saver_made_before_the_model_warns(sess, tmp_path):
    early = ts.train.Saver()
    initialised(sess, w=[1.0])
    ts.train.Saver().save(sess, tmp_path)
    with pytest.warns(UserWarning, match="this Saver has no variables"):
        early.restore(sess, tmp_path)


def test_a_saver_from_before_a_reset_does_not_pretend_to_restore(sess, tmp_path):
    sess.run(ts.variable(1.0, name="w").initializer)
    saver = ts.train.Saver()
    saver.save(sess, tmp_path)
    ts.reset_default_graph()
    ts.variable(2.0, name="w")
    with pytest.raises(ts.FailedPreconditionError, match="before the graph was reset"):
        saver.restore(sess, tmp_path)
