import pickle

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run


def after_a_step_without_slope(optimizer, *variables):
    """Adam's own step is then zero, which leaves the decay."""
    run(optimizer.apply_gradients([(np.zeros(v.shape.shape), v) for v in variables]))
    return [variable.read_value() for variable in variables]


@pytest.mark.parametrize("by_rows", [pytest.param(False, marks=pytest.mark.slow), True])
def test_steps_follow_the_formula_and_all_rows_decay(sess, by_rows):
    expected = np.random.default_rng(0).normal(size=(32, 2))
    w, ids, step = (
        ts.variable(expected),
        ts.placeholder("int32", [3]),
        ts.train.create_global_step(),
    )
    optimizer = ts.train.AdamWOptimizer(0.1, 0.5, 0.8, 0.9, 0.01)
    loss = ts.gather(w, ids) ** 2 if by_rows else ts.gather(w**2, ids)
    train = optimizer.minimize(loss, global_step=step)
    sess.run(ts.global_variables_initializer())
    m = v = 0
    for count, rows in enumerate([[0, 0, 1], [2, 1, 2], [0, 1, 2]], start=1):
        assert sess.run(train, {ids: rows}) == count
        g = 2 * expected * np.bincount(rows, minlength=32)[:, None]
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g**2
        adam = np.sqrt(1 - 0.9**count) / (1 - 0.8**count) * m / (np.sqrt(v) + 0.01)
        expected = expected - 0.1 * (adam + 0.5 * expected)
        assert_same(w.read_value(), expected, 1e-5)


def test_variables_are_exempt_by_name():
    kernel, bias = (ts.variable(1.0, name=f"a/{n}") for n in ("kernel", "bias"))
    optimizer = ts.train.AdamWOptimizer(0.5, lambda: 0.5, exclude_from_weight_decay=["bias$"])
    assert after_a_step_without_slope(optimizer, kernel, bias) == [0.75, 1]


def test_a_variable_that_the_loss_does_not_use_keeps_its_value():
    used, unused = ts.variable(1.0), ts.variable(1.0)
    run(ts.train.AdamWOptimizer(0.5, 0.5).minimize(used * 0))
    assert (used.read_value(), unused.read_value()) == (0.75, 1)


@pytest.mark.slow
def test_the_decay_is_of_the_value_that_the_run_has_written():
    w = ts.variable(1.0)
    run(w + 0, w.assign(8.0), ts.train.AdamWOptimizer(0.5, 0.5).apply_gradients([(0.0, w)]))
    assert w.read_value() == 6


@pytest.mark.slow
def test_half_precision_decays_and_integers_do_not():
    half, count = ts.variable(np.float16(1)), ts.variable(np.int32(100))
    after = after_a_step_without_slope(ts.train.AdamWOptimizer(0.5, 0.5), half, count)
    assert_same(after, [np.float16(0.75), np.int32(100)])


@pytest.mark.slow
def test_eager_steps_of_a_pickled_optimizer():
    ts.enable_eager_execution()
    w, unused = ts.variable(1.0), ts.variable(1.0)
    optimizer = pickle.loads(pickle.dumps(ts.train.AdamWOptimizer(0.1, 0.5)))
    optimizer.minimize(lambda: w * w, [w, unused])
    assert_same([w.read_value(), unused.read_value()], [1 - 0.1 - 0.05, 1])


@pytest.mark.slow
def test_training_resumes_from_the_files_or_in_another_order_and_freezes(sess, tmp_path):
    def model(names):
        made = {name: ts.variable([1.0, 2.0], name=name) for name in names}
        loss = ts.reduce_sum(made["a"] ** 2 + 3 * made["b"], name="loss")
        return ts.train.AdamWOptimizer(0.1, 0.5).minimize(loss, name="train")

    train = model("ab")
    run(train)
    ts.train.Saver().save(sess, tmp_path)
    saved = sess.run(train.graph["loss"])
    sess.run(train)
    expected = sess.run(train.graph["loss"])
    for make in (
        lambda: model("ba"),
        lambda: ts.YamlLoader().load_from_file(tmp_path / "model.yaml"),
    ):
        with ts.Graph().as_default() as graph, ts.session() as other:
            make()
            ts.train.Saver().restore(other, tmp_path)
            other.run(graph["train"])
            assert other.run(graph["loss"]) == expected
    ts.Freezer().convert(None, tmp_path, tmp_path / "frozen.yaml")
    frozen = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")
    assert sess.run(frozen["loss"]) == saved


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"weight_decay": -1}, ts.ValueError, "weight_decay must be 0 or more"),
        ({"weight_decay": None}, ts.TypeError, "weight_decay must be a number"),
        ({"exclude_from_weight_decay": "bias"}, ts.TypeError, "must be a list"),
        ({"exclude_from_weight_decay": ["("]}, ts.ValueError, "not a regular expression"),
        ({"exclude_from_weight_decay": [1]}, ts.TypeError, "holds patterns of names"),
    ],
)
def test_bad_settings(options, error, match):
    with pytest.raises(error, match=match):
        ts.train.AdamWOptimizer(**options)
