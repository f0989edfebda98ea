import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._formats.tensorflow.files import read_graph_def
from tests.checks import assert_same, run
from tests.formats.graphdef_programs import PROGRAMS, check_export


def load(text):
    graph, sess = ts.Graph.parse_from_string(text), ts.session()
    return lambda names, feed: sess.run(
        [graph[name] for name in names], feed_dict={graph[key]: feed[key] for key in feed}
    )


def ops_by_name(text):
    return {n["name"]: n["op"] for n in ts.Protobuf().load_from_string(text) if "op" in n}


@pytest.mark.parametrize("name", PROGRAMS)
def test_round_trip(name):
    check_export(PROGRAMS[name], [None, 3], load, assert_same)


def test_variables_follow_tensorflows_convention():
    ts.variable([1.0], name="w")
    ops = ops_by_name(ts.get_default_graph().as_graph_def())
    expected = {"w": "VariableV2", "w/read": "Identity", "w/Assign": "Assign", "init": "NoOp"}
    assert expected.items() <= ops.items()


def test_names_are_made_legal_without_displacing_legal_ones():
    for value, name in enumerate(["a?b", "a_b", "/c:1", "_", 'é"\n']):
        ts.constant(value, name=name)
    run_export = load(ts.get_default_graph().as_graph_def())
    assert run_export(["a_b_1", "a_b", "c_1", "node", "node_1"], {}) == [0, 1, 2, 3, 4]


def test_gradients_are_left_out_with_a_warning():
    loss = ts.square(ts.variable(3.0, name="w"), name="loss")
    step = ts.train.GradientDescentOptimizer(0.1).minimize(loss, name="step")
    with pytest.warns(UserWarning, match="leaves out 4 nodes.*'gradients' is a gradients op"):
        ops = ops_by_name(ts.Pbtext().get_string(loss))
    assert "loss" in ops
    assert "step" not in ops
    with pytest.raises(ts.NotImplementedError, match=r"cannot write 'step'.*'gradients'"):
        ts.Pbtext().get_string(step)


def test_graph_keys_keep_what_they_need():
    loss = ts.square(ts.variable(3.0, name="w"), name="loss")
    ts.train.AdamOptimizer().minimize(loss)
    run_export = load(ts.Pbtext().get_string(loss.graph, graph_keys=["loss"]))
    run_export(["init"], {})
    assert run_export(["loss"], {}) == [9]


def shared_write():
    write = ts.variable(0.0).assign_add(1.0)
    ts.square(write)
    return ts.cond(ts.placeholder("boolean"), write, 0.0)


def deep_branches():
    p, y = ts.placeholder("boolean"), ts.constant(0.0)
    for _ in range(60):
        y = ts.cond(p, y + 1, 0.0)
    return y


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ts.constant(1, "uint32") + 1, "dtype uint32"),
        (lambda: ts.cast(ts.constant(1), "string"), "strings"),
        (lambda: ts.while_loop(lambda i: i < 3, lambda i: i + 1, [0]), "loop"),
        (shared_write, "shares the write"),
        (deep_branches, "nest more than 50 deep"),
    ],
)
def test_refusal_names_the_cause(make, cause):
    with pytest.raises(ts.NotImplementedError, match=cause):
        ts.Pbtext().get_string(make())


def test_narrow_integers_are_widened_around_the_op():
    x = ts.placeholder("uint8", [1, 1], "x")
    ts.abs(ts.matmul(x, x), name="y")
    text = x.graph.as_graph_def()
    nodes = [n for n in ts.Protobuf().load_from_string(text) if n.get("op") in ("Abs", "MatMul")]
    dtypes = [a["value"]["type"] for n in nodes for a in n["attributes"] if a["key"] == "T"]
    assert dtypes == ["DT_INT32", "DT_INT32"]
    assert_same(load(text)(["y"], {"x": [[17]]}), [np.uint8([[17 * 17 - 256]])])


def test_checks_survive():
    p = ts.placeholder("boolean", [2], "p")
    ts.case([(p[0], 1), (p[1], 2)], exclusive=True, name="chosen")
    run_export = load(p.graph.as_graph_def())
    assert run_export(["chosen"], {"p": [False, True]}) == [2]
    for flags, cause in [([True, True], "more than one"), ([False, False], "no default")]:
        with pytest.raises(ts.InvalidArgumentError, match=cause):
            run_export(["chosen"], {"p": flags})


@pytest.mark.parametrize(("name", "is_text"), [("é g.pb", False), ("g.pbtxt", True)])
def test_the_suffix_chooses_the_form(name, is_text, tmp_path):
    y = ts.add(np.float32([1, 2]), 1, name="y")
    ts.Pbtext().serialize(tmp_path / name, y)
    assert (tmp_path / name).read_bytes().startswith(b"node {") == is_text
    assert_same(run(read_graph_def(tmp_path / name)["y"]), np.float32([2, 3]))


def test_write_graph(tmp_path):
    graph = ts.constant(1).graph
    ts.train.write_graph(graph, tmp_path, "g.pbtxt", serializer="pbtext")
    assert (tmp_path / "g.pbtxt").read_text() == graph.as_graph_def()


def test_an_empty_graph_round_trips():
    assert not ts.Graph.parse_from_string(ts.Graph().as_graph_def()).nodes


def test_long_chains_do_not_recurse(tmp_path):
    y = ts.constant(1.0)
    for _ in range(3001):
        y = -y
    ts.Pbtext().serialize(tmp_path / "g.pb", y)
    assert run(read_graph_def(tmp_path / "g.pb")[y.name]) == -1
