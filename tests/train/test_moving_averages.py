import copy

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run

Average = ts.train.ExponentialMovingAverage


def test_an_average_starts_at_its_variable_and_follows_the_values_after_each_step(sess):
    w, ema = ts.variable([4.0, 8.0], name="w"), Average(0.75)
    with ts.control_dependencies([w.assign(w * 2)]):
        step = ema.apply()
    average = ema.average(w)
    sess.run(ts.global_variables_initializer())
    assert average.read_value().tolist() == [4, 8]
    sess.run_steps(step, steps=2)
    assert average.read_value().tolist() == [7.75, 15.5]
    assert (average.name, ema.average_name(w)) == ("w/ExponentialMovingAverage",) * 2
    assert ts.global_variables() == [w, average]
    assert ts.trainable_variables() == [w]


def test_the_collection_lists_each_averaged_variable_once():
    w, other, ema = ts.variable(1.0), ts.variable(1.0), Average(0.5, name="Slow")
    for averager in (ema, ema, Average(0.5)):
        averager.apply([w, w.op, w * 2])
    assert ts.get_collection(ts.GraphKeys.MOVING_AVERAGE_VARIABLES) == [w]
    assert (ema.name, ema.average(w.op).name) == ("Slow", "Variable/Slow")
    assert (ema.average(other), ema.average_name(other)) == (None, "Variable_2/Slow")


def test_tensors_start_at_zero_unless_debiased_and_num_updates_lowers_the_decay(sess):
    x = ts.placeholder("float32", [])
    emas = Average(0.5), Average(0.5, zero_debias=True), Average(0.5, num_updates=2)
    steps = [ema.apply([x]) for ema in emas]
    sess.run(ts.global_variables_initializer())
    for value in (8, 2):
        sess.run(steps, {x: value})
    assert_same([ema.average(x).read_value() for ema in emas], [3, 4, 3])
    sess.run(steps, {x: 11})
    assert_same([ema.average(x).read_value() for ema in emas], [7, 8, 9])


@pytest.mark.slow
def test_half_precision_is_averaged_in_float32():
    w, ema = ts.variable(np.float16(1)), Average(0.9999)
    run(w.assign(2), ema.apply())
    assert_same(ema.average(w).read_value(), np.float32(1.0001), 1e-6)


@pytest.mark.slow
def test_eagerly_and_in_a_function():
    ts.enable_eager_execution()
    w, ema = ts.variable(4.0), Average(0.5)
    ema.apply()
    w.assign(8.0)
    ema.apply([w])
    ts.function(lambda: ema.apply([w]))()
    assert ema.average(w).read_value() == 7
    with pytest.raises(ts.TypeError, match="have averages"):
        ema.apply([w * 2])


def test_a_copy_knows_the_copied_variables():
    w, ema = ts.variable(4.0), Average(0.5)
    ema.apply()
    twin, twin_ema = copy.deepcopy([w, ema])
    assert twin_ema.average(twin).graph is twin.graph


def model():
    w, offset = ts.variable([4.0], name="w"), ts.variable(1.0, name="offset", trainable=False)
    return w, ts.add(w, offset, name="y")


@pytest.fixture
def trained(sess, tmp_path):
    """A folder in which `w` is 2 and its average 3, beside an optimizer's slot."""
    (w, y), ema = model(), Average(0.5)
    optimizer = ts.train.MomentumOptimizer(2.0, 0.9)
    with ts.control_dependencies([optimizer.minimize(y)]):
        step = ema.apply()
    run(step)
    return ts.train.Saver().save(sess, tmp_path / "trained"), ema, optimizer.get_slot(w, "momentum")


def test_the_training_graph_takes_its_averages_and_freezes_with_them(sess, tmp_path, trained):
    folder, ema, slot = trained
    sess.run(slot.initializer)
    ts.train.Saver(ema.variables_to_restore()).restore(sess, folder)
    assert slot.read_value() == 1
    ts.train.Saver().save(sess, tmp_path / "averaged")
    ts.Freezer().convert(None, tmp_path / "averaged", tmp_path / "frozen.yaml")
    assert sess.run(ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")["y"]) == 4


@pytest.mark.parametrize("loaded", [False, True], ids=["rebuilt", "loaded"])
def test_another_graph_is_evaluated_with_the_averages(sess, trained, loaded):
    with ts.Graph().as_default() as graph:
        ts.YamlLoader().load_from_file(trained[0] / "model.yaml") if loaded else model()
        by_key = Average(0.5).variables_to_restore()
        ts.train.Saver(by_key).restore(sess, trained[0])
        assert list(by_key)[:2] == ["w/ExponentialMovingAverage", "offset"]
        assert sess.run(graph["y"]) == 4
        assert "w" in Average(0.5).variables_to_restore([])


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: Average(1.5), ts.ValueError, "decay must be from 0 to 1"),
        (lambda: Average("0.9"), ts.TypeError, "decay must be a number"),
        (lambda: Average(0.9, -1), ts.ValueError, "num_updates must be 0 or more"),
        (lambda: Average(0.9).apply(), ts.ValueError, "no variables to average"),
        (lambda: Average(0.9).apply(ts.variable([1.0])), ts.TypeError, "must be a list"),
        (lambda: Average(0.9).apply([1.0]), ts.TypeError, "have averages"),
        (lambda: Average(0.9).apply([ts.variable(1)]), ts.TypeError, "only floats"),
        (lambda: Average(0.9).apply([ts.placeholder("float32")]), ts.ValueError, "full shape"),
    ],
)
def test_bad_arguments(call, error, match):
    with pytest.raises(error, match=match):
        call()
