import pytest

import tensorstream_jax as ts


def names(*tensors):
    return [tensor.name for tensor in tensors]


def test_a_taken_name_is_numbered():
    x = ts.constant(1.0, name="x")
    assert names(x * x, x * x, ts.mul(x, x, name="mul_2"), x * x) == [
        "mul",
        "mul_1",
        "mul_2",
        "mul_3",
    ]
    again = ts.constant(2.0, name="x")
    assert (again.name, again.given_name) == ("x_1", "x")


def test_default_names_are_the_gems():
    x = ts.constant([[1.0]])
    assert names(x, ts.constant(2), ts.reduce_sum(x), ts.matmul(x, x), ts.group([x])) == [
        "Const",
        "Const_1",
        "sum",
        "mat_mul",
        "flow_group",
    ]
    assert names(*(ts.placeholder("float32") for _ in range(3))) == [
        "Placeholder",
        "Placeholder_2",
        "Placeholder_3",
    ]
    assert names(ts.nn.relu(x), ts.nn.relu(x, name="hidden")) == ["relu_", "relu_hidden"]


def test_a_composite_op_gives_its_name_to_its_result():
    x = ts.constant([[1.0, 2.0]])
    results = [
        ts.nn.dropout(x, 0.5, name="a"),
        ts.nn.l2_normalize(x, name="b"),
        ts.nn.softmax_cross_entropy_with_logits(x, x, name="c"),
        ts.nn.sigmoid_cross_entropy_with_logits(x, x, name="d"),
        ts.nn.embedding_lookup(x, [0], name="e"),
        ts.cond(True, x, x, name="f"),
    ]
    assert names(*results) == list("abcdef")


def test_name_scopes_nest_and_are_not_numbered():
    for expected in ("a/b/Const", "a/b/Const_1"):
        with ts.name_scope("a"), ts.name_scope(None, "b") as path:
            assert (path, ts.get_default_graph().get_name_scope()) == ("a/b", "a/b")
            assert ts.constant(1).name == expected
    with ts.name_scope(None, default="c") as path:
        assert path == "c"


def test_a_scope_closes_when_its_block_raises():
    with pytest.raises(ts.ValueError, match="dtype"), ts.variable_scope("a"), ts.device("/cpu:0"):
        ts.placeholder("nope")
    v = ts.variable(1.0, name="v")
    assert (v.name, v.op.name, v.device) == ("v", "variable_v2", "default")


def test_a_name_scope_refuses_values_of_two_graphs():
    with ts.graph().as_default():
        foreign = ts.constant(1)
    with pytest.raises(ts.ValueError, match="different graphs"):
        ts.name_scope("a", values=[foreign, ts.constant(1)])


def test_a_variable_has_a_name_and_its_node_another():
    with ts.name_scope("n"):
        variables = ts.variable(1), ts.variable(1), ts.variable(1, name="w")
    assert names(*variables) == ["Variable:0", "Variable_2:0", "w"]
    assert [v.op.name for v in variables] == ["n/variable_v2", "n/variable_v2_1", "n/variable_v2_2"]


def test_lookup_by_name():
    graph, x, w = ts.get_default_graph(), ts.constant(1, name="x"), ts.variable(1, name="w")
    assert graph.get_tensor_by_name("x") is graph.get_tensor_by_name("x:0") is x
    assert graph.get_tensor_by_name("w") is w
    assert graph.get_tensor_by_name("variable_v2") is w.op
    assert graph["x"] is graph.get_node("x") is x
    assert (graph["y"], graph.node_added("y"), graph.node_added("x")) == (None, False, True)
    with pytest.raises(ts.KeyError, match="named 'y'"):
        graph.get_tensor_by_name("y")


def test_a_name_need_not_be_a_string():
    with ts.name_scope(1), ts.variable_scope(2):
        assert ts.constant(0, name=3).name == "1/2/3"
        assert ts.get_variable(4, shape=[]).name == "2/4"


def test_a_variable_s_given_name_is_its_own_not_its_node_s():
    with ts.variable_scope("a"):
        _, again = ts.variable(0.0, name="w"), ts.variable(0.0, name="w")
    assert (again.name, again.given_name) == ("a/w_1", "a/w")
