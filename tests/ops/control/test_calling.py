import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import check_op, run


class Counter:
    def __init__(self):
        self.calls = 0

    def __call__(self, *_):
        self.calls += 1
        return self.calls


def test_results_take_the_declared_dtypes():
    def split(x):
        return ts.py_func(
            lambda x: (x[:1].tolist(), len(x), "é"), [x], ["float64", "int8", "string"]
        )

    check_op(split, [1.0, 2.0], expected=[np.float64([1]), np.int8(2), "é"])


def test_each_run_calls_once_however_its_shapes_churn():
    x, count = ts.placeholder("float32", [None]), Counter()
    total = ts.reduce_sum(x) * ts.py_func(count, [], "float32")
    with ts.session() as sess:
        assert [sess.run(total, {x: np.ones(n)}) for n in range(1, 7)] == [1, 4, 9, 16, 25, 36]


def test_takes_its_turn_among_prints_and_checks(capsys):
    x = ts.placeholder("int32", [])
    with ts.control_dependencies([ts.print(x, x, "before"), ts.assert_equal(x, 1)]):
        called = ts.py_func(lambda: print("called") or 2, [], "int32")
    for fetch in ts.print(called, called, "after"), ts.map_fn(lambda _: called, [0]):
        with pytest.raises(ts.InvalidArgumentError):
            run(fetch, feed_dict={x: 0})
        assert capsys.readouterr().out == "before 0\n"
    run(ts.print(called, called, "after"), feed_dict={x: 1})
    assert capsys.readouterr().out == "before 1\ncalled\nafter 2\n"


def test_in_a_loop_it_alternates_with_prints_and_compiles_no_stage(capsys):
    w = ts.variable(2.0)

    def noted(row):
        return w * ts.py_func(lambda x: print("called") or x, [ts.print(row, row)], "float32")

    step = w.assign_sub(ts.gradients(ts.map_fn(noted, [1.0, 2.0]), w)[0])
    with ts.session() as sess:
        sess.run(w.initializer)
        assert [sess.run(step), sess.run(step)] == [-1, -4]
    assert capsys.readouterr().out.split() == ["1.0", "called", "2.0", "called"] * 2


def test_only_the_chosen_branch_calls():
    pred, count = ts.placeholder("boolean", []), Counter()
    result = ts.cond(pred, lambda: ts.py_func(count, [], "int32"), 0)
    with ts.session() as sess:
        assert [sess.run(result, {pred: p}) for p in (False, True, True, False)] == [0, 1, 2, 0]


def test_a_failure_changes_no_variable():
    w = ts.variable(1)
    failing = ts.py_func(lambda _: {}["key"], [w.assign_add(1)], "int32")
    with ts.session() as sess:
        sess.run(w.initializer)
        with pytest.raises(ts.ValueError, match="raised KeyError") as caught:
            sess.run(failing)
        assert isinstance(caught.value.__cause__, KeyError)
        assert sess.run(w) == 1


def test_eagerly_and_in_a_function():
    count = Counter()
    ts.enable_eager_execution()
    twice = ts.function(lambda: 2 * ts.py_func(count, [], "int32"))
    assert [int(ts.py_func(count, [1], "int32")), int(twice()), int(twice())] == [1, 4, 6]


def test_without_a_value():
    count = Counter()
    assert (run(ts.py_func(count, [], [])), count.calls) == (None, 1)


def test_a_saved_graph_keeps_its_place(tmp_path):
    w = ts.variable(1.0, name="w")
    ts.identity(ts.py_func(np.negative, [w], "float32"), name="negated")
    with pytest.raises(ts.TensorStreamError, match="holds a Python Function"):
        ts.Yaml().get_string(w.graph)
    with ts.session() as sess:
        sess.run(w.initializer)
        ts.train.Saver().save(sess, tmp_path)
    graph = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "model.yaml")
    with graph.as_default(), pytest.raises(ts.NotImplementedError, match="was not saved"):
        run(graph["negated"])


def test_refuses():
    with pytest.raises(ts.TypeError, match="list of inputs"):
        ts.py_func(abs, ts.constant([1, 2]), "int32")
    with pytest.raises(ts.ValueError, match="a list of 2 values"):
        run(ts.py_func(abs, [1], ["int32", "int32"]))
