import numpy as np
import pytest
import yaml

import tensorstream_jax as ts
from tests.checks import assert_same

VALUES = {"w": np.float32([1.5, 2]), "n": np.int64(2**40 + 1), "s": np.array(["a"], object)}


def node(op, name, *inputs, **attrs):
    keyed = {f":{key}": value for key, value in attrs.items()}
    return {":op": op, ":name": name, ":inputs": list(inputs), ":attrs": keyed}


def gem_graph(filename=None):
    """A graph that has been through the gem's Saver."""
    dtypes = {"w": ":float32", "n": ":int64", "s": ":string"}
    nodes = [
        filename or node("placeholder", "ts_filename", data_type=":string"),
        *(node("variable_v2", f"v_{v}", var_name=v, data_type=dtypes[v]) for v in VALUES),
        *(node("const", f"name_{v}", value=v, data_type=":string") for v in VALUES),
        node("save_ts", "save_ts", "ts_filename", *(f"v_{v}" for v in VALUES)),
        node("restore_ts", "restore_ts", "ts_filename", *(f"name_{v}" for v in VALUES)),
    ]
    return load(yaml.safe_dump(nodes))


def load(text):
    return ts.YamlLoader(ts.Graph()).load_from_string(text)


@pytest.fixture
def checkpoint(sess, tmp_path):
    for name, value in VALUES.items():
        ts.variable(value, name=name)
    sess.run(ts.global_variables_initializer())
    return ts.train.latest_checkpoint(ts.train.Saver().save(sess, tmp_path))


@pytest.mark.parametrize("rewritten", [False, True])
def test_the_ops_restore_and_save_the_fed_file(sess, tmp_path, checkpoint, rewritten):
    graph = load(ts.Yaml().get_string(gem_graph())) if rewritten else gem_graph()
    assert graph.node_keys == gem_graph().node_keys
    assert sess.run(graph["restore_ts"], feed_dict={"ts_filename": checkpoint}) is None
    assert_same(sess.run([graph[f"v_{name}"] for name in VALUES]), list(VALUES.values()))

    copy = tmp_path / "copy.ckpt"
    assert sess.run(graph["save_ts"], feed_dict={"ts_filename": str(copy)}) is None
    assert copy.read_bytes() == (tmp_path / "model-.ckpt").read_bytes()


def test_restore_ts_reads_the_file_afresh_in_each_run(sess, tmp_path, checkpoint):
    graph, w = gem_graph(), ts.get_default_graph().get_tensor_by_name("w")
    for value in (3.0, 4.0, 5.0):
        sess.run(w.assign([value, value]))
        ts.train.Saver().save(sess, tmp_path)
        sess.run(graph["restore_ts"], feed_dict={"ts_filename": checkpoint})
        assert sess.run(graph["v_w"]).tolist() == [value, value]


def test_restore_ts_is_written_as_the_gem_writes_it():
    nodes = {item[":name"]: item for item in yaml.safe_load(ts.Yaml().get_string(gem_graph()))}
    filename, *names = nodes["restore_ts"][":inputs"]
    assert filename == "ts_filename"
    assert [nodes[name][":attrs"][":value"] for name in names] == list(VALUES)


def test_a_failed_restore_ts_changes_nothing(sess, tmp_path, checkpoint):
    graph = gem_graph()
    ts.train.Saver(ts.global_variables()[:2]).save(sess, tmp_path)
    with pytest.raises(ts.KeyError, match="no variable named 's'"):
        sess.run(graph["restore_ts"], feed_dict={"ts_filename": checkpoint})
    assert graph.get_tensor_by_name("w").read_value() is None


@pytest.mark.parametrize("op", ["save_ts", "restore_ts"])
def test_a_file_cannot_choose_the_filename(sess, tmp_path, checkpoint, op):
    target = tmp_path / "chosen"
    graph = gem_graph(node("const", "ts_filename", value=str(target), data_type=":string"))
    ts.train.Saver(graph.get_collection("variables")).restore(sess, checkpoint)
    with pytest.raises(ts.ValueError, match="filename must be fed"):
        sess.run(graph[op])
    assert not target.exists()
