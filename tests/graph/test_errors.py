import builtins
import inspect

import pytest

import tensorstream_jax as ts


def here():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno}"


@pytest.mark.parametrize("name", ["ValueError", "KeyError", "TypeError", "NotImplementedError"])
def test_an_error_is_also_the_builtin_of_its_name(name):
    assert issubclass(getattr(ts, name), getattr(builtins, name))
    assert issubclass(getattr(ts, name), ts.TensorStreamError)


def test_a_tensor_remembers_the_users_line():
    tensor, line = ts.nn.l2_normalize([1.0]), here()
    assert tensor.source == tensor.inputs[1].source == line


def test_an_error_while_building_names_the_node_and_adds_none():
    a, b = ts.ones([2]), ts.ones([3])
    blame = r"in add 'layer/total', made at .*test_errors\.py:"
    with ts.name_scope("layer"), pytest.raises(ts.ValueError, match=blame):
        ts.add(a, b, name="total")
    assert not a.graph.node_added("layer/total")


@pytest.mark.parametrize(("fed", "error"), [([5], ts.InvalidArgumentError), (0, ts.ValueError)])
def test_an_error_while_running_names_the_node_and_the_line_that_made_it(sess, fed, error):
    ids = ts.placeholder("int32")
    rows, line = ts.matmul(ts.gather([[1.0]], ids), [[1.0]]), here()
    with pytest.raises(error) as raised:
        sess.run(rows + 1, {ids: fed})
    assert f"made at {line}" in str(raised.value)
    assert not any("/jax/" in str(entry.path) for entry in raised.traceback)


def test_arguments_in_tensorflows_order_point_to_keywords():
    with pytest.raises(ts.ValueError, match="pass it by keyword"):
        ts.random_normal([2], 0.0, 1.0)
    with pytest.raises(ts.ValueError, match="pass it by keyword"):
        ts.get_variable("w", [2, 3])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: ts.name_scope("a", values=3), "are a list, not 3"),
        (lambda: ts.constant("a").to_f(), "is 'a', which is no float"),
        (lambda: ts.constant(float("nan")).to_i(), "is nan, which is no int"),
        (lambda: ts.function(lambda d: 0)({1: 1.0, "a": 2.0}), "keys of a dict"),
    ],
)
def test_mistakes_get_our_errors(mistake, cause):
    with pytest.raises(ts.TensorStreamError, match=cause):
        mistake()
