import json
import shutil
import subprocess

import numpy as np
import pytest
import yaml

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS, OpDef
from tensorstream_jax._formats.yaml.reader import read_document
from tensorstream_jax._formats.yaml_graph import serializer
from tensorstream_jax._formats.yaml_graph.gem_ops import RUNS_IN_GEM
from tensorstream_jax._formats.yaml_graph.serializer import UnwritableNode
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import dims_of, node_def
from tensorstream_jax._graph.variable import variables_of
from tests.checks import assert_same
from tests.formats.gem_files import reloaded

_AWKWARD_NAMES = ["on", "1", "1e3", ":a", "a: b", "# c", "null", "é\n😀", "x/index:0", "<<", " "]


def describe(graph):
    def facts(node):
        options = {k: v for k, v in node_def(node).attrs.items() if v is not None}
        edges = [[item.name for item in group] for group in (node.inputs, node.control_inputs)]
        kind = type(node), node.operation, node.dtype, dims_of(node), node.device, node.internal
        return node.name, kind, edges, options, repr(node.const_value)

    variables = [(v.name, v.trainable, v.initializer.name) for v in variables_of(graph).values()]
    collections = {key: list(map(repr, items)) for key, items in graph.collections.items() if items}
    return list(map(facts, graph.nodes.values())), variables, collections, graph.random_seed


def _training_graph():
    ts.set_random_seed(7)
    x = ts.placeholder("float32", [None, 3], name="x")
    with ts.variable_scope("layer"), ts.device("/cpu:0"):
        w = ts.get_variable("w", shape=[3, 2])
        scale = ts.get_variable("scale", initializer=2.0, trainable=False)
    loss = ts.reduce_mean(ts.nn.dropout(ts.matmul(x, w) * scale, 0.5) ** 2, name="loss")
    step = ts.train.create_global_step()
    ts.train.AdamOptimizer(0.1).minimize(loss, global_step=step, name="train")
    for member in (loss, w, "note", 3):
        ts.add_to_collection("mine", member)
    return x.graph


def test_a_training_graph_goes_on_training_without_its_code():
    def losses(graph):
        with graph.as_default(), ts.session() as sess:
            sess.run(ts.global_variables_initializer())
            return [sess.run("loss", "train", feed_dict={"x": np.ones((4, 3))}) for _ in range(3)]

    graph = _training_graph()
    copy = reloaded(graph)
    assert describe(copy) == describe(graph)
    assert ts.train.get_global_step(copy).name == "global_step"
    assert losses(copy) == losses(graph)


def test_ops_keep_their_inputs_and_attrs():
    x = ts.placeholder("float32", [None, 4])
    images = ts.reshape(x, [-1, 2, 2, 1])
    keep = ts.placeholder_with_default(1.0, [])
    with ts.control_dependencies([ts.assert_equal(x, x, [x, keep], 2, ":float32")]):
        parts = ts.split(x, [1, -1], axis=1)
    ts.gradients(ts.case([(keep > 0, lambda: (parts[0], x))], exclusive=True), [x])
    ts.print(x[:, 1:, None], [x, keep], message="on")
    ts.slice(x, [0, 0], ts.shape(x)), ts.strided_slice(x, [0], [1]), ts.where(x > 0)
    ts.nn.max_pool(images, 2, 1, "SAME"), ts.nn.conv2d(images, [[[[1.0]]]], [1, 2, 2, 1], "VALID")
    ts.scan(lambda total, row: total + row * keep, x, reverse=True), ts.einsum("ij->j", x)
    ts.random_uniform([2], dtype="int64", maxval=9, seed=3), ts.truncated_normal([2], stddev=1e-8)
    ts.range(4, dtype="float64"), ts.argmax(x), ts.transpose(x), ts.top_k(x, 2), ts.sec(x)
    ts.image.decode_png(ts.image.encode_png(ts.cast(images[0], "uint8")), channels=1)
    assert describe(reloaded(x.graph)) == describe(x.graph)


def test_an_op_that_is_added_later_round_trips(monkeypatch):
    monkeypatch.setitem(OPS, "novel", OpDef("novel", lambda ctx, x, **_: x))
    attrs = {"to": (ts.int8, ("a", None)), "text": ":int8", "value": b"\0", "shape": -1.5}
    graph = apply("novel", 1.0, name="y", **attrs, nothing=None).graph
    assert repr(node_def(reloaded(graph)["y"]).attrs) == repr(node_def(graph["y"]).attrs)


@pytest.mark.parametrize(
    "value",
    [
        *[np.array([0, 1], dtype.as_numpy_dtype) for dtype in ts.Types if dtype != "string"],
        *[np.zeros((0, 3), np.float32), np.zeros((2, 0, 3), np.int32), np.False_, ""],
        *[
            np.float32([np.nan, -np.inf, 1e-45, 1e20]),
            np.uint64([1, 2**64 - 1]),
            np.int64(-(2**63)),
        ],
        *[_AWKWARD_NAMES, b"\x89PNG\0", [[b"\xff", "a"]], "---\n- a\n", np.zeros(0, object)],
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_constants_keep_their_values(value):
    graph = ts.constant(value).graph
    assert describe(reloaded(graph)) == describe(graph)


def test_names_stay_text():
    for name in _AWKWARD_NAMES:
        ts.add_to_collection(name, ts.identity(ts.variable(1.0, name=name), name=name))
    assert describe(reloaded(ts.get_default_graph())) == describe(ts.get_default_graph())


def test_graph_keys_choose_nodes_and_random_ops_keep_their_streams(sess):
    ts.set_random_seed(1)
    ts.variable(ts.random_normal([2]))
    noise = ts.random_normal([2], name="noise")
    keys = [noise.op.inputs[0].name, "noise"]
    copy = ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(noise, None, keys))
    assert copy.node_keys == keys
    assert_same(sess.run(copy["noise"]), sess.run(noise), tolerance=0)


def test_a_chain_far_deeper_than_pythons_stack():
    tensor = ts.constant(1.0)
    for _ in range(5000):
        tensor = ts.identity(tensor)
    entries = yaml.load(ts.Yaml().get_string(tensor), yaml.CSafeLoader)
    backwards = yaml.dump(entries[::-1], Dumper=yaml.CSafeDumper)
    assert ts.YamlLoader(ts.Graph()).load_from_string(backwards).node_keys == tensor.graph.node_keys


def test_a_node_that_holds_a_function_is_named_and_the_old_file_stays(tmp_path, monkeypatch):
    monkeypatch.setitem(OPS, "call", OpDef("call", lambda ctx, x, function: function(x)))
    (tmp_path / "g.yaml").write_text("old")
    with pytest.raises(UnwritableNode, match=r"call 'mine'.*Python builtin_function"):
        ts.Yaml().serialize(tmp_path / "g.yaml", apply("call", 1.0, function=abs, name="mine"))
    assert (tmp_path / "g.yaml").read_text() == "old"


def test_write_graph(tmp_path):
    graph = ts.constant("é").graph
    written = ts.train.write_graph(graph, tmp_path / "new", "g.yaml")
    assert written == ts.Yaml().get_string(graph) == (tmp_path / "new/g.yaml").read_text("utf-8")
    assert ts.train.write_graph(graph, str(tmp_path), "g.yaml", serializer=ts.Yaml) == written
    with pytest.raises(ts.NotImplementedError, match="as_text"):
        ts.train.write_graph(graph, tmp_path, "g", as_text=False)
    with pytest.raises(ts.ValueError, match=r"'yaml'.*not 'json'"):
        ts.train.write_graph(graph, tmp_path, "g", serializer="json")


def _graph_for_the_gem():
    count = ts.variable(0.0, name=":count")
    values = ts.constant([[2.0, 1e-8], [1e20, np.nan]], "float64", name="on")
    with ts.control_dependencies([count.assign_add(1.0, name="tick")]):
        ts.identity(ts.unstack(ts.strided_slice(values, [0], [1]))[0], name="y")
    ts.pad(ts.constant([b"\xff", "1"], name="texts"), [[1, 1]], name="padded")
    return count.graph


def test_without_our_keys_the_file_means_the_same_to_a_reader_of_the_gems(sess):
    theirs = [
        {key: entry[key] for key in (":op", ":name", ":inputs", ":attrs")}
        for entry in yaml.safe_load(
            ts.Yaml().get_string(_graph_for_the_gem()).replace("!binary", "!!binary")
        )
    ]
    assert {entry[":op"][1:] for entry in theirs} <= RUNS_IN_GEM
    copy = ts.YamlLoader(ts.Graph()).load_from_string(yaml.safe_dump(theirs))
    sess.run(copy["variable_v2/initializer"])
    assert sess.run(copy["y"]).tolist() == [2, 1e-8]
    assert sess.run(copy["variable_v2"]) == 1


_SHOW_IN_RUBY = """
require "json"; require "yaml"
nodes = YAML.safe_load(STDIN.read.force_encoding("UTF-8"), permitted_classes: [Symbol])
puts JSON.generate(nodes.to_h { |node|
  attrs = node.fetch(:attrs).to_h { |key, value| [key.inspect, value.inspect] }
  [node.fetch(:name), attrs.merge(op: node.fetch(:op).inspect, inputs: node.fetch(:inputs))]
})
"""


@pytest.mark.skipif(not shutil.which("ruby"), reason="needs ruby")
def test_ruby_reads_the_right_symbols_and_floats():
    content = ts.Yaml().get_string(_graph_for_the_gem()).encode()
    shown = subprocess.run(["ruby", "-e", _SHOW_IN_RUBY], input=content, capture_output=True)
    assert not shown.stderr
    nodes = json.loads(shown.stdout)
    assert nodes["on"] == {
        "op": ":const",
        "inputs": [],
        ":data_type": ":float64",
        ":shape": "[2, 2]",
        ":value": "[[2.0, 1.0e-08], [1.0e+20, NaN]]",
    }
    assert nodes["texts"][":value"] == r'["\xFF", "1"]'
    assert nodes["padded"][":mode"] == '"CONSTANT"'
    assert (nodes["tick"][":var_name"], len(nodes["tick"]["inputs"])) == ('":count"', 1)
    assert nodes[nodes["y"]["inputs"][1]] == {"op": ":no_op", "inputs": ["tick"]}
    (strided,) = (node for node in nodes.values() if node["op"] == ":strided_slice")
    assert nodes[strided["inputs"][3]][":value"] == "[1]"


def test_a_saver_packs_only_huge_values_that_are_only_initial(sess, tmp_path, monkeypatch):
    monkeypatch.setattr(serializer, "_LARGEST_LISTED_INITIAL_VALUE", 3)
    for name, size in {"huge": 4, "small": 3, "shared": 4}.items():
        start = ts.constant(np.arange(size), "float16", name=name)
        sess.run(ts.variable(start).initializer)
    ts.negative(start)
    ts.train.Saver().save(sess, tmp_path)
    entries = read_document((tmp_path / "model.yaml").read_bytes(), "model.yaml")
    values = {entry[":name"]: entry[":attrs"].get(":value") for entry in entries}
    assert [name for name, value in values.items() if isinstance(value, bytes)] == ["huge"]
    copy = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "model.yaml")
    assert describe(copy) == describe(start.graph)


def test_a_constant_that_is_written_in_chunks():
    weights = np.random.default_rng(0).normal(size=(1, 70_000)).astype(np.float32)
    assert np.array_equal(reloaded(ts.constant(weights).graph)["Const"].value, weights)


def test_a_tensor_from_before_a_reset_is_not_written_as_its_namesake():
    stale = ts.constant(5.0)
    ts.reset_default_graph()
    with pytest.raises(ts.ValueError, match=r"'Const', made at .* before the graph was reset"):
        ts.Yaml().get_string(stale + 1)
