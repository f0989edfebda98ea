"""The gem's hand-built gradient and optimizer graphs run compiled, and its folders freeze."""

import json
import shutil
from pathlib import Path

import pytest

import tensorstream_jax as ts
from compat_tests.replay import check_array

RECORDINGS = Path(__file__).parent / "recordings"
RECORDS = map(json.loads, (RECORDINGS / "graphs.jsonl").read_text(encoding="utf-8").splitlines())
UPDATES = ("apply_", "assign_add")
SAVED = [record for record in RECORDS if record.get("restore") and "folder" in record]


@pytest.mark.parametrize("record", SAVED, ids=lambda record: record["id"])
def test_a_training_step_is_one_program(sess, compilations, record):
    folder = RECORDINGS / record["folder"]
    graph = ts.YamlLoader().load_from_file(folder / "model.yaml")
    ts.train.Saver().restore(sess, folder)
    updates = [node for node in graph.nodes.values() if node.operation.startswith(UPDATES)]
    feed = max((run.get("feed", {}) for run in record["runs"]), key=len)
    before = [variable.read_value().tolist() for variable in ts.global_variables()]
    compilations.clear()
    for _ in range(3):
        sess.run(updates, feed_dict=feed)
    assert len(compilations) == 1
    assert [variable.read_value().tolist() for variable in ts.global_variables()] != before


@pytest.mark.parametrize("record", SAVED, ids=lambda record: record["id"])
def test_a_folder_freezes_for_the_gem(sess, tmp_path, record):
    ts.Freezer().convert(sess, RECORDINGS / record["folder"], tmp_path / "g.yaml", portable=True)
    ts.YamlLoader().load_from_file(tmp_path / "g.yaml")
    run = record["runs"][0]
    assert not ts.global_variables()
    for value, expected in zip(sess.run(run["fetch"], feed_dict=run.get("feed")), run["expect"]):
        check_array(value, expected)


def test_the_gems_slots_follow_their_variables(sess):
    folder = RECORDINGS / "models/iris"
    graph = ts.YamlLoader(ts.Graph()).load_from_file(folder / "model.yaml")
    ts.train.Saver(graph.get_collection("variables")).restore(sess, folder)
    saved = {v.name: v.read_value() for v in graph.get_collection("variables")}
    w2, w1 = (ts.variable(saved[name], name=name) for name in ("w2", "w1"))
    optimizer = ts.train.AdamOptimizer()
    optimizer.apply_gradients([(w2, w2), (w1, w1)])
    ts.train.Saver().restore(sess, folder)
    assert (optimizer.get_slot(w1, "m").read_value() == saved["variable_v2/Adam"]).all()
    assert (optimizer.get_slot(w2, "v").read_value() == saved["variable_v2_1/Adam_1"]).all()


@pytest.mark.parametrize("kept", [5, -1])
def test_a_graph_file_that_is_cut_between_two_nodes_draws_a_warning(tmp_path, kept):
    folder = shutil.copytree(RECORDINGS / "models/linear-regression", tmp_path / "model")
    nodes = (folder / "model.yaml").read_text().split("\n- :op:")
    (folder / "model.yaml").write_text("\n- :op:".join(nodes[:kept]))
    with pytest.warns(UserWarning, match="seems to be truncated"):
        ts.YamlLoader().load_from_file(folder / "model.yaml")
    with pytest.warns(UserWarning, match="seems to be truncated"):
        ts.Freezer().convert(None, folder, tmp_path / "frozen.yaml")
