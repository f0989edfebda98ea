import base64
import inspect

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._core.registry import OPS
from tensorstream_jax._formats.yaml_graph.gem_ops import GEM_OPS, RUNS_IN_GEM
from tests.checks import assert_same
from tests.formats.gem_files import const, initializer, load, node, placeholder, text, variable


def test_every_op_of_the_gem_is_defined():
    assert len(RUNS_IN_GEM) == 139
    assert set(GEM_OPS) <= set(OPS)


def test_no_attr_that_an_op_takes_is_dropped():
    ours_alone = {"case.total", "split.num", "range.literal", "conv2d.dilations"}
    ours_alone |= {"save_ts.keys", "restore_ts.keys", "restore_ts.dtypes", "restore_ts.shapes"}
    ours_alone |= {"save_ts.slots", "restore_ts.slots"}
    dropped = set()
    for name, known in GEM_OPS.items():
        op = OPS[name]
        for rule, before_inputs in ((op.lower, 1), (op.dtype, 0), (op.shape, 0)):
            parameters = list(inspect.signature(rule).parameters.values())[before_inputs:]
            for position, parameter in enumerate(parameters):
                named = parameter.kind is parameter.KEYWORD_ONLY or (
                    parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                    and position >= known.arity[-1]
                )
                if named and not callable(parameter.default) and parameter.name not in known.attrs:
                    dropped.add(f"{op.name}.{parameter.name}")
    assert dropped <= ours_alone


_OPERANDS = [
    const("i", [1, 4], "int32"),
    const("f", [0.5, 2.0]),
    const("d", [1.0, 1.0], "float64"),
    const("tenth", 0.1),
    const("b", [True, False], "boolean"),
    const("zero", 0, "int32"),
    const("one", 1, "int32"),
    const("three", 3.0),
    const("m", [[1.0, 9.0], [5.0, 2.0], [0.0, 3.0]]),
]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (node("add", "y", "i", "f"), np.float32([1.5, 6])),
        (node("mul", "y", "b", "f"), np.float32([0.5, 0])),
        (node("mul", "y", "d", "tenth"), np.float64([0.1, 0.1])),
        (node("sqrt", "y", "i"), np.float32([1, 2])),
        (node("concat_v2", "y", "zero", "i", "f"), np.float32([1, 4, 0.5, 2])),
        (node("select", "y", "b", "i", "f"), np.float32([1, 2])),
        (node("dynamic_stitch", "y", "one", "zero", "one", "three"), np.float32([3, 1])),
        (node("range", "y", "zero", "three", "one", output_type=":int32"), np.float32([0, 1, 2])),
        (node("range", "y", "zero", "one", "one", output_type=":int64"), np.int64([0])),
        (node("argmax", "y", "m", dimension=1), np.int32([1, 0, 1])),
        (node("argmax", "y", "m", None), np.int32([1, 0])),
        (node("ones", "y", "one", dtype=":int", data_type=":float32"), np.int32([1])),
        (node("zeros", "y", shape=[2]), np.float32([0, 0])),
        (node("sum", "y", "f", name_of_no_use={"a": 1}, keepdims=None), np.float32(2.5)),
        (node("index", "y", "f", "one"), np.float32(2)),
        (node("const", "y", data_type=":boolean", shape=[]), np.False_),
        (node("const", "y", data_type=":int32", shape=[2], value=[1.0, 2.0]), np.int32([1, 2])),
        (node("const", "y", data_type=":float", shape=[1, 2], value=[1, 2]), np.float32([[1, 2]])),
        (node("const", "y", data_type=":float64", value=["1e-8", 2]), np.float64([1e-8, 2])),
        (const("y", [1, 2**64 - 1], "uint64"), np.uint64([1, 2**64 - 1])),
    ],
    ids=lambda value: value[":op"] if isinstance(value, dict) else "",
)
def test_files_are_loosely_typed(sess, entry, expected):
    assert_same(sess.run(load(*_OPERANDS, entry)["y"]), expected, tolerance=1e-12)


def test_names_and_strings_keep_their_colons(sess):
    graph = load(const(":a", [":b", "c:0"], "string"), node("identity", "/x/index:0", ":a"))
    assert sess.run(graph["/x/index:0"]).tolist() == [":b", "c:0"]


def test_an_identity_with_two_inputs_makes_its_first_wait(sess):
    graph = load(
        variable("v", "v"),
        const("five", 5.0),
        node("assign", "set", "five", var_name="v"),
        node("no_op", "block", "set"),
        node("stack", "pair", "v", "v"),
        node("identity", "pair/control_dependency", "pair", "block"),
        node("unstack", "parts", "pair/control_dependency"),
        node("identity", "parts/control_dependency", "parts", "block"),
        const("last", 1, "int32"),
        node("index", "y", "parts/control_dependency", "last"),
    )
    assert graph["pair"].control_inputs == [graph["block"]]
    assert sess.run(graph["y"]) == 5


def test_variables_start_from_the_files_initial_values(sess):
    graph = load(variable("node", "w"), const("c", [1, 2], "int32"), *initializer("w", "c"))
    (w,) = ts.trainable_variables()
    assert (w.name, w.op, w.shape.as_list()) == ("w", graph["node"], [2])
    sess.run(ts.global_variables_initializer())
    assert_same(sess.run(w), np.float32([1, 2]))


def test_several_nodes_may_name_one_variable(sess):
    graph = load(
        *[variable("a", "w"), variable("b", "w"), const("c", 1.0), *initializer("w", "c")],
        node("apply_gradient_descent", "step", "b", "c", "c"),
    )
    sess.run(ts.global_variables_initializer())
    sess.run(graph["step"])
    assert len(ts.global_variables()) == 1
    assert sess.run(graph["a"], graph["b"]) == [0, 0]


def test_a_slot_takes_the_shape_and_dtype_of_its_variable(sess):
    graph = load(
        *[variable("v", "w", "float64"), const("c", [1.0, 2.0]), *initializer("w", "c")],
        *[variable("slot", "v/momentum"), node("zeros", "z"), *initializer("v/momentum", "z")],
        node("apply_momentum", "step", "v", "slot", "c", "c", "c"),
    )
    sess.run(ts.global_variables_initializer())
    assert_same(sess.run(graph["slot"]), np.float64([0, 0]))


def test_a_shapeless_initializer_needs_a_checkpoint(sess, tmp_path):
    with ts.Graph().as_default():
        sess.run(ts.variable([3.0, 4.0], name="w").initializer)
        ts.train.Saver().save(sess, tmp_path)
    graph = load(variable("v", "w"), node("ones", "start"), *initializer("w", "start"))
    with pytest.raises(ts.FailedPreconditionError, match=r"restore a checkpoint.*'w'"):
        sess.run(ts.global_variables_initializer())
    ts.train.Saver().restore(sess, tmp_path)
    sess.run(ts.global_variables_initializer())
    assert_same(sess.run(graph["v"]), np.float32([1, 1]))


def test_files_up_to_1_0_8(sess):
    container = {":name": "w", ":options": {}, ":shape": [2]}
    graph = load(
        node("placeholder", "x", data_type=":float"),
        node("variable_v2", "w", container=container, data_type=":float32"),
        node("assign_add", "more", "w", "x"),
        node("ones", "start"),
        node("assign", "init", "w", "start"),
    )
    sess.run(ts.global_variables_initializer())
    assert_same(sess.run(graph["more"], feed_dict={"x": 2.0}), np.float32([3, 3]))


def test_packed_constants_of_the_pre_release(sess):
    def entry(name, dtype, shape, value):
        attrs = f"    value: {value}\n    data_type: :{dtype}\n    shape: {shape}\n"
        return f"- :op: const\n  :name: {name}\n  :inputs: []\n  :attrs:\n{attrs}"

    packed = base64.b64encode(np.float32([1.5, -2]).tobytes()).decode()
    graph = ts.YamlLoader().load_from_string(
        entry("f", "float32", [2, 1], f"!binary |-\n      {packed}")
        + entry("i", "int32", [2], r'"\x07\0\0\0\0\x01\0\0"')
        + entry("s", "string", [2], r'"---\n- a\n- b\n"')
    )
    expected = [np.float32([[1.5], [-2]]), np.int32([7, 256]), ["a", "b"]]
    assert_same(sess.run(graph["f"], graph["i"], graph["s"]), expected)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (node("fill", "dead", "i", "f"), "must have rank 0"),
        (node("apply_gradient_descent", "dead", "f", "tenth", "f"), "not a variable"),
        (node("assign_add", "dead", "f", var_name="gone"), "no variable 'gone'"),
        (node("logical_and", "dead", "f", "f"), "boolean"),
        (node("glorot_uniform", "dead"), "does not give the shape"),
    ],
)
def test_a_node_that_cannot_run_fails_only_if_it_does(sess, entry, cause):
    choice = [placeholder("p", [1], "boolean"), node("case", "y", "p", "f", "dead")]
    graph = load(*_OPERANDS, entry, *choice)
    for copy in (graph, ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(graph))):
        assert sess.run(copy["y"], {copy["p"]: [False]}).tolist() == [0.5, 2]
        with pytest.raises(ts.ValueError, match=f"{cause}.*'dead', made at <string>:"):
            sess.run(copy["y"], {copy["p"]: [True]})


def test_inputs_may_come_later_or_from_the_graph(sess):
    ts.constant(3.0, name="outside")
    graph = load(node("mul", "y", "outside", "later"), const("later", 2.0))
    assert sess.run(graph["y"]) == 6


def test_renamed_nodes_and_variables_keep_their_own_edges(sess):
    old = ts.variable(100.0, name="w")
    graph = load(
        *[const("Const", 1.0), const("Const_1", 2.0), variable("variable_v2", "w")],
        *[*initializer("w", "Const_1"), node("add", "y", "Const", "variable_v2")],
    )
    sess.run(ts.global_variables_initializer())
    assert sess.run(graph["y"], old, graph["Const"], graph["Const_1"]) == [3, 100, 100, 2]
    assert [v.name for v in ts.global_variables()] == ["w", "w_1"]


def test_the_loader_keeps_to_the_graph_of_its_construction():
    loader, graph = ts.YamlLoader(), ts.get_default_graph()
    with ts.Graph().as_default() as other, graph.name_scope("open"):
        assert loader.load_from_string(text(const("c", 1.0))) is graph
    assert (graph.node_keys, other.node_keys) == (["c"], [])


_SAMPLE = text(const("größe", [1.5, 2.0]), node("negate", "y", "größe")).replace("\\xF6", "ö")
_WAYS_TO_SAVE = {
    "CRLF": _SAMPLE.replace("\n", "\r\n").encode(),
    "mark": _SAMPLE.encode("utf-8-sig"),
    "UTF-16": _SAMPLE.encode("utf-16"),
    "UTF-16 BE": f"\ufeff{_SAMPLE}".encode("utf-16-be"),
    "comments": ("# A model\n" + _SAMPLE.replace("\n", "  # why\n\n")).encode(),
    "no start": _SAMPLE.removeprefix("---\n").rstrip().encode(),
    "end marks": f"{_SAMPLE}...\n---\n".encode(),
}


@pytest.mark.parametrize("way", _WAYS_TO_SAVE)
def test_ordinary_files_load_alike(sess, tmp_path, way):
    path = tmp_path / "mon modèle.yml"
    path.write_bytes(_WAYS_TO_SAVE[way])
    graph = ts.YamlLoader().load_from_file(path)
    assert graph.node_keys == ["größe", "y"]
    assert sess.run(graph["y"]).tolist() == [-1.5, -2]


def test_an_operand_that_needs_a_cast_is_still_read_after_the_controls(sess):
    graph = load(
        *[variable("v", "v", "int32"), const("one", 1, "int32"), *initializer("v", "one")],
        *[node("assign_add", "tick", "one", var_name="v"), node("no_op", "block", "tick")],
        *[const("half", 0.5), node("add", "sum", "v", "half")],
        node("identity", "y", "sum", "block"),
    )
    sess.run(ts.global_variables_initializer())
    assert sess.run(graph["v"], graph["y"]) == [1, 2.5]


def test_a_failed_assertion_shows_its_data(sess):
    graph = load(*_OPERANDS, node("assert_equal", "y", "i", "f", message="oh", data=["ids", 7]))
    with pytest.raises(ts.InvalidArgumentError, match=r"oh.*'ids', 7"):
        sess.run(graph["y"])


def test_a_path_in_place_of_the_graph_points_to_load_from_file():
    with pytest.raises(ts.TypeError, match="see load_from_file"):
        ts.YamlLoader("model.yaml")
