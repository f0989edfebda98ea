import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


def test_scopes_prefix_variables_and_nodes():
    with ts.variable_scope("a"), ts.variable_scope("b") as path:
        v = ts.get_variable("v", shape=[1])
        assert path == ts.get_variable_scope().name == ts.__v_scope_name() == "a/b"
        assert (v.name, (-v).name) == ("a/b/v", "a/b/negate")
    assert ts.get_variable_scope().name == ""


def test_a_default_name_is_numbered_within_its_parent():
    paths = []
    for parent in ("p", "p", "q"):
        with ts.variable_scope(parent), ts.variable_scope(default_name="d") as path:
            paths.append(path)
    assert paths == ["p/d", "p/d_1", "q/d"]


def test_reuse_and_initializer_are_inherited():
    with ts.variable_scope("a", initializer=ts.constant_initializer(7)), ts.variable_scope("b"):
        v = ts.get_variable("v", shape=[])
    with ts.variable_scope("a", reuse=True), ts.variable_scope("b"):
        assert ts.get_variable("v") is v
    assert run(v) == 7


def test_a_reused_variable_must_fit():
    ts.get_variable("v", shape=[2])
    check_error(lambda: ts.get_variable("v", shape=[2]), match="reuse=True")
    with ts.variable_scope(reuse=True):
        check_error(lambda: ts.get_variable("v", shape=[3]), match=r"with shape \[3\]")
        check_error(lambda: ts.get_variable("v", "int32"), match="with dtype int32")


def test_a_scope_serves_without_a_block():
    assert ts.variable_scope().get_variable("v", shape=[1]).name == "v"
    scope = ts.VariableScope("s", initializer=ts.ones_initializer())
    v = scope.get_variable("v", shape=[1])
    assert (v.name, run(v)) == ("s/v", [1])
    scope.register_name("taken")
    assert (scope.reuse, scope.used_names) == (None, ["taken"])


@pytest.mark.parametrize(
    "initializer",
    [
        ts.ones_initializer(),
        ts.ones_initializer,
        ts.ones,
        [1.0, 1.0],
        lambda: ts.ones([2]),
        lambda shape, dtype: np.ones(shape),
    ],
)
def test_kinds_of_initializer(initializer):
    assert_same(run(ts.get_variable("v", shape=[2], initializer=initializer)), np.float32([1, 1]))


def test_one_collection_may_be_given_by_its_name():
    v = ts.get_variable("v", shape=[], collections="mine")
    assert ts.get_collection("mine") == [v]


def test_the_gems_constructor(sess):
    options = {
        "name": "v",
        "initializer": ts.ones_initializer(),
        "trainable": False,
        "collections": ["mine"],
    }
    v, other = ts.Variable("int32", 1, [2], options), ts.variable(1.0)
    sess.run(ts.Variable.variables_initializer("mine"))
    assert (v.trainable, v.to_math(), v.read_value().tolist(), other.read_value()) == (
        False,
        "v",
        [1, 1],
        None,
    )
    sess.run(ts.Variable.global_variables_initializer())
    assert other.read_value() == 1


@pytest.mark.parametrize("elsewhere", ["m", "other", None])
def test_a_bound_scope_reopens_from_anywhere(elsewhere):
    with ts.variable_scope("m"), ts.variable_scope("D") as scope:
        v = ts.get_variable("v", shape=[1])
    with ts.variable_scope(elsewhere), ts.variable_scope(scope, reuse=True) as again:
        assert (again, ts.get_variable("v") is v) == ("m/D", True)


def test_a_bound_scope_can_start_reusing():
    with ts.variable_scope("D") as scope:
        v = ts.get_variable("v", shape=[1])
        scope.reuse_variables()
        assert (ts.get_variable("v") is v, scope.name, scope.reuse) == (True, "D", True)
