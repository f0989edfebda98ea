import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tensorstream_jax._formats.tensorflow.files import read_graph_def
from tensorstream_jax._formats.tensorflow.graphdef import messages
from tests.checks import assert_same, run


def node(name, op, *inputs, **attrs):
    fields = [f'input: "{item}"' for item in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f'node {{\n name: "{name}" op: "{op}" {" ".join(fields)}\n}}\n'


def const(name, values="float_val: 3", *sizes, dtype="FLOAT"):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {shape} }} {values} }}"
    return node(name, "Const", dtype=f"type: DT_{dtype}", value=tensor)


SQUARES = node("o", "Mul", "c", "c:0", T="type: DT_FLOAT") + const("c", "float_val: 3", 2)


@pytest.mark.parametrize(
    "content",
    [
        SQUARES,
        "\ufeff" + SQUARES,
        f"# café\n{SQUARES}library {{ function {{ }} }}",
        SQUARES.replace("\n", "\r\n").encode(),
        *(f"\n{SQUARES}".encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
    ],
    ids=range(8),
)
def test_ordinary_files_load_alike(content):
    assert_same(run(ts.Graph.parse_from_string(content)["o"]), np.float32([9, 9]))


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("FLOAT", "", np.float32([0, 0, 0])),
        ("INT64", "int64_val: 1 int64_val: 2", np.int64([1, 2, 2])),
        ("HALF", "half_val: 15360", np.float16([1, 1, 1])),
        ("INT16", r'tensor_content: "\001\000\377\377\000\001"', np.int16([1, -1, 256])),
        ("STRING", r'string_val: ["é", "\377"]', np.array(["é", b"\xff", b"\xff"], object)),
    ],
)
def test_constants(dtype, values, expected):
    text = const("c", values, 3, dtype=dtype)
    assert_same(ts.Graph.parse_from_string(text)["c"].value, expected)
    attributes = ts.Protobuf().load_from_string(text)[0]["attributes"]
    assert_same(ts.Protobuf().parse_value(attributes[1]["value"]), expected)


def test_parse_tree(tmp_path):
    (tmp_path / "g.pbtxt").write_text(SQUARES + "versions { producer: 26 }")
    product, constant, versions = ts.Protobuf().load(tmp_path / "g.pbtxt")
    assert product == {
        "type": "node",
        "name": "o",
        "op": "Mul",
        "input": ["c", "c:0"],
        "attributes": [{"key": "T", "value": {"type": "DT_FLOAT"}}],
    }
    tensor = {"dtype": "DT_FLOAT", "shape": [2], "float_val": "3.0"}
    assert constant["attributes"][1]["value"] == {"tensor": tensor}
    assert versions == {"type": "versions", "producer": "26"}


def test_outputs_and_inner_nodes_are_named_apart():
    text = const("c", "float_val: 1 float_val: 2", 2) + node("u", "Unpack", "c", num="i: 2")
    graph = ts.Graph.parse_from_string(text + node("u/unstack", "Neg", "u:1"))
    assert run([graph.get_tensor_by_name(n) for n in ("u:0", "u:1", "u/unstack")]) == [1, 2, -2]


def test_variables_are_variables(sess):
    text = node("w", "VariableV2", dtype="type: DT_FLOAT", shape="shape { }")
    graph = ts.Graph.parse_from_string(text + const("c") + node("w/Assign", "Assign", "w", "c"))
    with graph.as_default():
        (weight,) = ts.trainable_variables()
        step = ts.train.GradientDescentOptimizer(0.25).minimize(ts.square(weight))
        sess.run(ts.global_variables_initializer())
    sess.run(step)
    assert (weight.name, sess.run(weight)) == ("w", 1.5)


@pytest.mark.parametrize(
    ("op", "producer", "rank"),
    [("Placeholder", 21, None), ("Placeholder", 22, 0), ("PlaceholderV2", 21, 0)],
)
def test_an_empty_shape_was_once_an_unknown_one(op, producer, rank):
    text = node("x", op, dtype="type: DT_FLOAT", shape="shape { }")
    assert (
        ts.Graph.parse_from_string(f"{text}versions {{ producer: {producer} }}")["x"].rank == rank
    )


def test_the_oldest_variables_take_any_shape_for_an_empty_one():
    text = node("w", "Variable", dtype="type: DT_FLOAT", shape="shape { }")
    text += const("c", "float_val: 3", 2) + node("set", "Assign", "w", "c")
    assert_same(run(ts.Graph.parse_from_string(text)["set"]), np.float32([3, 3]))


def test_variables_with_one_shared_name_are_one(sess):
    attrs = {"dtype": "type: DT_FLOAT", "shape": "shape { }", "shared_name": 's: "both"'}
    text = node("a", "VariableV2", **attrs) + node("b", "VariableV2", **attrs)
    graph = ts.Graph.parse_from_string(text + const("c") + node("set", "Assign", "b", "c"))
    sess.run(graph["set"])
    assert sess.run([graph["a"], graph["b"]]) == [3, 3]


def test_a_node_that_only_our_rules_refuse_fails_alone():
    text = const("c", "", 2) + node("e", "Einsum", "c", equation='s: "i->ii"')
    with pytest.warns(UserWarning, match="in Einsum, .* repeats a label"):
        graph = ts.Graph.parse_from_string(text + "versions { producer: 26 }")
    assert run(graph["c"]).tolist() == [0, 0]
    with pytest.raises(ts.NotImplementedError, match="cannot run 'e'"):
        run(graph["e"])


def test_a_constant_waits_for_its_control_inputs():
    waiting = const("d").replace('op: "Const"', 'op: "Const" input: "^check"')
    text = const("c", "float_val: nan") + node("check", "CheckNumerics", "c") + waiting
    with pytest.raises(ts.InvalidArgumentError, match="nan"):
        run(ts.Graph.parse_from_string(text)["d"])


@pytest.mark.parametrize(("taken", "expected"), [(True, -3), (False, 9)])
def test_a_control_edge_from_a_switch_belongs_to_neither_side(taken, expected):
    text = const("c") + const("p", f"bool_val: {taken}", dtype="BOOL")
    text += node("s", "Switch", "c", "p") + node("f", "Square", "s", "^s")
    text += node("t", "Neg", "s:1", "^s") + node("m", "Merge", "f", "t")
    assert run(ts.Graph.parse_from_string(text)["m"]) == expected


def test_an_unsupported_node_can_be_fed_and_spares_the_other_branch():
    text = (
        const("c")
        + node("p", "Placeholder", dtype="type: DT_BOOL")
        + const("u", "", dtype="UINT32")
    )
    text += node("s", "Switch", "c", "p") + node("f", "Fft", "s") + node("t", "Neg", "s:1")
    with pytest.warns(UserWarning, match="DT_UINT32 is not supported; the op type Fft"):
        graph = ts.Graph.parse_from_string(text + node("m", "Merge", "f", "t", T="type: DT_FLOAT"))
    assert run(graph["m"], feed_dict={graph["p"]: True}) == -3
    assert run(graph["m"], feed_dict={graph["p"]: False, graph["f"]: 7}) == 7
    with pytest.raises(ts.NotImplementedError, match="cannot run 'f'"):
        run(graph["m"], feed_dict={graph["p"]: False})


def function(name, body):
    arguments = 'input_arg { name: "x" } output_arg { name: "y" }'
    result = 'ret { key: "y" value: "n:y:0" }'
    definition = body.replace("node {", "node_def {")
    return f'function {{ signature {{ name: "{name}" {arguments} }} {definition} {result} }}'


def test_a_function_is_built_where_it_is_called_unless_it_calls_itself():
    def call(name, argument, callee):
        return node(name, "PartitionedCall", argument, f=f'func {{ name: "{callee}" }}')

    functions = function("minus", node("n", "Neg", "x")) + function(
        "again", call("n", "x", "again")
    )
    text = const("c") + call("a", "c", "minus") + call("b", "a", "minus") + call("d", "c", "again")
    with pytest.warns(UserWarning, match="'again' is missing, or calls itself"):
        graph = ts.Graph.parse_from_string(f"{text} library {{ {functions} }}")
    assert run([graph["a"], graph["b"]]) == [-3, 3]


def test_unsupported_ops_warn_and_fail_only_when_run():
    loop = node("m", "Merge", "c", "next") + node("next", "NextIteration", "m")
    text = const("c") + node("f", "Fft", "c") + node("n", "Neg", "f:3") + loop
    with pytest.warns(UserWarning, match="Fft is not supported") as caught:
        graph = ts.Graph.parse_from_string(text)
    assert caught[0].filename == __file__
    assert run(graph["c"]) == 3
    for name, cause in [("n", "'f': the op type Fft"), ("m", "NextIteration")]:
        with pytest.raises(ts.NotImplementedError, match=cause):
            run(graph[name])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (node("a", "Neg", "b"), "'a': its input 'b' does not exist"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), "'a': it depends on itself via 'b'"),
        (node("a", "NoOp", "^a"), "'a': it depends on itself"),
        (const("c") * 2, "'c': another node has the same name"),
        (const("c") + node("a", "Neg", "c:1"), "'a': its input 'c' has no output 1"),
        (const("c") + node("a", "Mul", "c"), "'a': Mul takes"),
        (const("c") + node("a", "Assign", "c", "c"), "'a': expected a variable"),
        (const("c") + node("a", "Pack", "c", axis='s: "x"'), "node 'a'"),
        (node("a", "Placeholder"), "'a': Placeholder needs the attr 'dtype'"),
        (const("c", "float_val: [1, 2, 3]", 2), r"'c': 3 values do not fit shape \[2\]"),
        (const("c", 'tensor_content: "abc"', 2), "'c': 3 bytes are not float32"),
        (const("c", "int_val: 1"), "'c': a float32 constant lists its values in int_val"),
        (const("c", "", -1), "'c': a constant needs a full shape"),
        (const("c", "", 2**40, 2**40), "'c': .* limit of 2 GiB"),
        (const("b", "", 2**28) + const("c", "", 2**28), "'c': .* limit of 2 GiB"),
        (const("a", "", 2) + const("b", "", 3) + node("s", "Sub", "a", "b"), "'s': shapes"),
        (const("c", dtype="WHOLE"), "node 'c'.*DT_WHOLE"),
        (SQUARES[:-9], "in or after node 'c'"),
        ("x { " * 5000, "recursion"),
        ("title: 1", "no nodes"),
        ("", "no nodes"),
        (b"\n\xff\x01\n\x01c", "damaged or cut short"),
    ],
    ids=lambda value: f"{value[:30]!r}",
)
def test_bad_files(content, cause, tmp_path):
    path = tmp_path / "bad.pbtxt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ts.ValueError, match=rf"bad\.pbtxt.*{cause}"):
        read_graph_def(path)


def test_a_missing_file(tmp_path):
    with pytest.raises(ts.OSError, match=r"absent\.pb"):
        ts.Protobuf().load(tmp_path / "absent.pb")


@pytest.fixture(scope="module")
def valid():
    with ts.Graph().as_default() as graph:
        x, w = ts.placeholder("float32", [None, 2]), ts.variable(np.ones((2, 2), "f"))
        y = ts.reduce_sum(ts.matmul(x, w)[:, 1:])
        ts.cond(y > 0, lambda: w.assign_add(y), lambda: ts.concat(ts.split(x, 2), 0))
    return messages.to_binary(messages.parse(graph.as_graph_def(), "valid"))


@settings(max_examples=200)
@given(place=st.integers(0, 2**20), byte=st.integers(0, 127))
def test_a_mutated_file_loads_or_gets_our_error(valid, place, byte):
    mutated = bytearray(valid)
    mutated[place % len(valid)] = byte
    with contextlib.suppress(ts.ValueError), warnings.catch_warnings(action="ignore"):
        assert ts.Graph.parse_from_string(mutated).nodes
