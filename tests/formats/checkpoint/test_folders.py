"""A folder's files belong together, whoever else saves to it."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._cli.main import main
from tensorstream_jax._formats.yaml_graph import constants, serializer


def model(sess, factor=2.0, start=3.0):
    ts.Graph.create_default()
    w = ts.variable(start, name="w")
    ts.multiply(w, factor, name="y")
    sess.run(w.initializer)
    return w


def frozen(folder, name="y", **options):
    ts.Freezer().convert(None, folder, folder / "frozen.yaml", **options)
    return ts.YamlLoader(ts.Graph()).load_from_file(folder / "frozen.yaml")[name].eval()


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_saver_without_variables_replaces_nothing(sess, tmp_path):
    early = ts.train.Saver(max_to_keep=1)
    sess.run(ts.variable(1.0).initializer)
    ts.train.Saver().save(sess, tmp_path, 1)
    before = contents_of(tmp_path)
    for saver in (early, ts.train.Saver([])):
        with pytest.raises(ts.FailedPreconditionError, match="no variables; make it after"):
            saver.save(sess, tmp_path, 2)
    ts.Graph.create_default()
    with pytest.raises(ts.FailedPreconditionError, match=r"would replace .*model-1-\.ckpt"):
        ts.train.Saver(max_to_keep=1).save(sess, tmp_path, 2)
    assert contents_of(tmp_path) == before


@pytest.mark.filterwarnings("ignore:saving the variables without")
@pytest.mark.parametrize("unwritable", [False, True])
def test_an_older_graph_is_not_used_with_newer_values(sess, tmp_path, capsys, unwritable):
    model(sess)
    ts.train.Saver().save(sess, tmp_path, 1)
    w = model(sess, factor=5.0, start=4.0)
    if unwritable:
        ts.negative(w, name="lone \udce9")
    ts.train.Saver().save(sess, tmp_path, 2, write_meta_graph=unwritable)
    graph_file = tmp_path / "model.yaml"
    graph_file.write_bytes(graph_file.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(ts.ValueError, match=r"model\.yaml is older than model-2-\.ckpt"):
        frozen(tmp_path)
    for command, *more in (["run", "--fetch=y"], ["convert", f"{tmp_path}/g.yaml"], ["inspect"]):
        assert main([command, str(tmp_path), *more]) == (command != "inspect")
        out, err = capsys.readouterr()
        assert "is older than" in err
        assert "mul" not in out
    assert main(["run", str(tmp_path / "model-1-.ckpt"), "--fetch=y"]) == 0
    assert capsys.readouterr().out == '{"y": 6.0}\n'
    assert ts.train.Saver().restore(sess, tmp_path)
    model(sess, factor=5.0)
    ts.train.Saver().save(sess, tmp_path, 3)
    assert frozen(tmp_path) == 15


def test_the_graph_need_not_be_written_again_while_it_computes_the_same(sess, tmp_path):
    model(sess)
    ts.global_variables_initializer()
    ts.train.Saver().save(sess, tmp_path)
    w = model(sess, start=4.0)
    ts.train.GradientDescentOptimizer(0.1).minimize(ts.get_default_graph()["y"])
    sess.run(w.assign(5.0))
    ts.train.Saver().save(sess, tmp_path, write_meta_graph=False)
    assert frozen(tmp_path) == 10


def test_a_save_that_stops_before_the_graph_is_in_place_shows_that(sess, tmp_path, monkeypatch):
    model(sess)
    ts.train.Saver().save(sess, tmp_path)
    model(sess, factor=5.0, start=4.0)
    replace = os.replace

    def stop_at_the_graph(draft, target):
        if target.name == "model.yaml":
            raise KeyboardInterrupt
        replace(draft, target)

    monkeypatch.setattr(os, "replace", stop_at_the_graph)
    with pytest.raises(KeyboardInterrupt):
        ts.train.Saver().save(sess, tmp_path)
    with pytest.raises(ts.ValueError, match="is older than"):
        frozen(tmp_path)


def test_a_save_waits_while_another_holds_the_folder(sess, tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    model(sess)
    other, flock, asked = os.open(tmp_path, os.O_RDONLY), fcntl.flock, threading.Event()
    flock(other, fcntl.LOCK_EX)  # A lock belongs to the open file, as if another process had it.
    draft = tmp_path / ".model-1-.ckpt.0.unfinished"
    draft.touch()
    monkeypatch.setattr(fcntl, "flock", lambda *arguments: (asked.set(), flock(*arguments)))
    saving = threading.Thread(target=ts.train.Saver().save, args=(sess, tmp_path))
    saving.start()
    try:
        assert asked.wait(60)
        saving.join(0.1)
        assert list(tmp_path.iterdir()) == [draft]
    finally:
        os.close(other)
        saving.join()
    assert set(contents_of(tmp_path)) == {"model-.ckpt", "model.meta", "model.yaml"}


@pytest.mark.parametrize("reader", ["restore", "latest", "freeze"])
def test_a_reader_outlives_the_pruning_of_what_it_found(sess, tmp_path, monkeypatch, reader):
    w, folder = model(sess), tmp_path / "model"
    saver, read_bytes = ts.train.Saver(max_to_keep=1), Path.read_bytes
    saver.save(sess, folder, 1)
    sess.run(w.assign(4.0))
    saver.save(sess, shutil.copytree(folder, tmp_path / "next"), 2)
    sess.run(w.assign(0.0))

    def read_and_be_overtaken(path):
        content = read_bytes(path)
        if (tmp_path / "next").exists():
            shutil.rmtree(folder)
            (tmp_path / "next").rename(folder)
        return content

    monkeypatch.setattr(Path, "read_bytes", read_and_be_overtaken)
    if reader == "freeze":
        assert frozen(folder) == 8
    else:
        saver.restore(sess, folder if reader == "restore" else ts.train.latest_checkpoint(folder))
        assert w.read_value() == 4


@pytest.mark.parametrize("odd", ["name", "key", "value"])
def test_what_could_not_be_read_is_not_saved(sess, tmp_path, odd):
    model(sess)
    ts.train.Saver().save(sess, tmp_path)
    before, half = contents_of(tmp_path), "caf\udce9"
    v = ts.variable(half if odd == "value" else "a", name=half if odd == "name" else "v")
    sess.run(v.initializer)
    saver = ts.train.Saver({half: v} if odd == "key" else None)
    with pytest.raises(ts.ValueError, match=r"cannot save the variable .*lone surrogate"):
        saver.save(sess, tmp_path, write_meta_graph=False)
    assert contents_of(tmp_path) == before


def test_odd_text_comes_back(sess, tmp_path):
    texts = ["<<", "\0", "\x85\u2028", "\ufeff\uffff", "é" * 400, " ", "? ", "x" * 1100, "\r\n"]
    items = np.array([*texts, np.str_("a"), np.bytes_(b"\xff"), b""], object)
    for _ in range(2):
        ts.Graph.create_default()
        variables = [ts.variable(text, name=text) for text in texts] + [ts.variable(items)]
        if not ts.train.latest_checkpoint(tmp_path):
            sess.run([variable.initializer for variable in variables])
            ts.train.Saver().save(sess, tmp_path)
    ts.train.Saver().restore(sess, tmp_path)
    assert [variable.read_value() for variable in variables[:-1]] == texts
    assert frozen(tmp_path, variables[-1].op.name).tolist() == items.tolist()
    with pytest.raises(ts.ValueError, match="two keys"):
        ts.train.Saver({1: variables[0], "1": variables[1]})


@pytest.mark.parametrize("packed", [False, True])
def test_freezing_reads_the_large_constants_that_it_needs(sess, tmp_path, monkeypatch, packed):
    if packed:
        monkeypatch.setattr(serializer, "_LARGEST_LISTED_INITIAL_VALUE", 100)
    values = np.linspace(0, 1, 2000, dtype=np.float32)
    w = ts.variable(ts.constant(values, name="start"))
    shared = ts.constant(values * 2)
    ts.add_n([w, ts.variable(shared), shared], name="y")
    ts.constant("a" * 90 + " :value: [" + "1 " * 3000, name="text")
    sess.run(ts.global_variables_initializer())
    ts.train.Saver().save(sess, tmp_path)
    assert ("!binary" in (tmp_path / "model.yaml").read_text()) == packed
    np.testing.assert_allclose(frozen(tmp_path), values * 5, rtol=1e-6)
    assert frozen(tmp_path, "text") == ts.get_default_graph()["text"].value
    assert frozen(tmp_path, "start", outputs="start:0").tolist() == values.tolist()


def test_a_constant_that_no_reader_would_take_is_not_written(sess, tmp_path, monkeypatch):
    sess.run(ts.variable(ts.zeros([11]), name="w").initializer)
    ts.train.Saver().save(sess, tmp_path)
    monkeypatch.setattr(constants, "MAX_ELEMENTS", 10)
    with pytest.raises(ts.ValueError, match=r"cannot write 'w', of shape \[11\].*\.pb"):
        frozen(tmp_path)
    with pytest.raises(ts.ValueError, match=r"cannot write 'c'.*\.pb"):
        ts.Yaml().get_string(ts.constant(np.zeros(11), name="c"))
    assert not (tmp_path / "frozen.yaml").exists()
