import operator

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run

A, B = np.float32([[7, 2]]), np.float32([[2, 2]])
OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_takes_a_number_list_or_array_on_either_side(name):
    apply, a, b = getattr(operator, name), ts.constant(A), ts.constant(B)
    results = run(
        apply(a, b), apply(a, 2), apply(A.tolist(), b), apply(A, b), apply(np.float32(7), b)
    )
    assert_same(results, [*[apply(A, B)] * 4, apply(np.float32(7), B)])


def test_other_operators():
    a = ts.constant(A)
    assert_same(run(-a, abs(-a), a @ B.T, B.T @ a), [-A, A, A @ B.T, B.T @ A])
    assert_same(run((a > 1) & (a < 3), (a > 1).and_(a > 3)), [[[False, True]], [[True, False]]])


def test_shorthand_methods():
    x = ts.constant([[1.5, 0.0]])
    assert_same(
        run(x.floor(), x.ceil(), x.round(), (x + 1).log()),
        [[[1, 0]], [[2, 0]], [[2, 0]], np.log(x.value + 1)],
    )
    assert_same(
        run(x.reshape([2]), x.cast("int32"), x.zero(), x.first()),
        [[1.5, 0], np.int32([[1, 0]]), [[False, True]], [1.5, 0]],
    )
    assert_same(run(x.matmul([[2], [1]]), x.dot([[2], [1]])), [[[3]], [[3]]])
    assert_same(
        run(x.reduce(), x.reduce("*"), x.reduce("mean", 1, keepdims=True)), [1.5, 0, [[0.75]]]
    )
    assert_same(run(x.var(name="v").assign_add(1)), np.float32([[2.5, 1]]))


def test_tensors_work_in_lists_and_as_keys_without_adding_nodes():
    x, y = ts.constant(1), ts.constant("a")
    assert x in [y, None, "x", x]
    assert x not in [y]
    assert {x: 1, y: 2}[y] == 2
    assert len(x.graph.nodes) == 2


@pytest.mark.parametrize("make", [lambda x: x, lambda x: x > 0, lambda x: x == 1])
def test_a_graph_tensor_has_no_truth_value(make):
    with pytest.raises(ts.TypeError, match=r"ts\.cond"):
        bool(make(ts.constant(1)))


def test_iteration_needs_a_known_length():
    assert run(list(ts.constant([1, 2]))) == [1, 2]
    with pytest.raises(ts.TypeError, match="cannot iterate"):
        iter(ts.placeholder("int32", [None]))


def test_static_facts():
    x, c = ts.placeholder("float32", [None, 2]), ts.constant(2.0)
    y = x * c
    assert (y.dtype, y.data_type, y.shape, y.rank) == ("float32", ts.float32, [None, 2], 2)
    assert (y.op, y.operation, y.inputs, y.graph) == (y, "mul", [x, c], ts.get_default_graph())
    assert (y.device, y.internal, y.native_buffer, y.value, c.value) == (
        "default",
        False,
        None,
        None,
        2,
    )
    assert (c.is_const, (c + 1).is_const, y.is_const, ts.random_normal([1]).is_const) == (
        True,
        True,
        False,
        False,
    )
    assert (ts.size([1, 2]).const_value, y.const_value) == (2, None)
    assert ts.constant(1, internal=True).internal


def test_classes():
    tensors = ts.constant(1), ts.placeholder("int32"), ts.variable(1), ts.add(1, 1)
    assert [type(t) for t in tensors] == [ts.Constant, ts.Placeholder, ts.Variable, ts.Operation]
    assert all(isinstance(t, ts.Tensor) for t in tensors)


def test_outputs_are_direct_and_consumers_all_dependants():
    x = ts.constant(1.0)
    ts.exp(ts.sin(x)) + x
    assert (x.outputs, x.consumers) == (["sin", "add"], ["sin", "exp", "add"])


def test_conversions():
    x = ts.placeholder("float32")
    assert (x + 1).eval({x: 1}) == (x + 1).run({x: 1}) == 2
    y = ts.add(1.5, 1, name="y")
    assert (y.to_f(), y.to_i(), ts.ones([1, 2]).to_a(), y.to_s(), str(y)) == (
        2.5,
        2,
        [[1, 1]],
        "y",
        "y",
    )
    assert repr(y) == "<Operation 'y' shape=[] dtype=float32>"
    assert ts.constant([1, 2]).collect(lambda item: item * 2) == [2, 4]
    check_error(ts.ones([2]).to_f, match="not one element")
    check_error(lambda: np.asarray(y), match="until it is run", error=ts.TypeError)


def test_to_h():
    total = ts.reduce_sum(ts.constant([1], name="x"), keepdims=True)
    assert total.to_h() == {
        "op": "sum",
        "name": "sum",
        "data_type": "int32",
        "inputs": ["x"],
        "attrs": {"keepdims": True},
    }
    assert total.options == {"keepdims": True}
    assert ts.variable([1.0], name="v").to_h()["shape"] == [1]


def test_static_helpers():
    assert ts.Tensor.cast_dtype([1.7, 2], "int32") == [1, 2]
    assert ts.Tensor.cast_dtype(1, "string") == "1"
    ts.constant(1)
    ts.Tensor.reset_counters()
    assert ts.constant(1).name == "Const_1"


def test_to_math():
    x, w = ts.placeholder("float32", name="x"), ts.variable(1.0, name="w")
    y = ts.sin(x * w) ** ts.constant(2.0, name="two")
    assert y.to_math() == y.auto_math(y) == "(sin((x * w))^2.0)"
    assert y.to_math(name_only=True, max_depth=1) == "(sin^two)"
    assert y.auto_math(3) == 3


def test_to_math_stays_short_on_a_deep_graph_with_shared_inputs():
    x = ts.constant(1.0)
    for _ in range(2000):
        x = x + x
    assert len(x.to_math(max_depth=10**6)) < 5000


@pytest.mark.parametrize("convert", [float, int, "{:.3f}".format])
def test_a_tensor_that_was_not_run_is_no_number(convert):
    with pytest.raises(ts.TypeError, match="'loss' has no value until it is run"):
        convert(ts.add(1.0, 2.0, name="loss"))


def test_a_comparison_keeps_the_scopes_in_which_it_was_written(sess):
    v = ts.variable(0)
    with ts.control_dependencies([v.assign_add(1)]), ts.name_scope("after"), ts.device("/cpu:0"):
        is_one = v == 1
    sess.run(v.initializer)
    assert sess.run(is_one)
    assert (is_one.name, is_one.device) == ("after/equal", "/cpu:0")
