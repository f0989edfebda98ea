import math

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax import metrics
from tensorstream_jax._graph.local_variables import local_variables, local_variables_initializer
from tensorstream_jax._metrics.streaming import metric_variables
from tests.checks import assert_same

LABELS, GUESSES, WEIGHTS = [1, 1, 0, 0, 1], [1, 0, 1, 0, 0], [1.0, 2.0, 3.0, 4.0, 0.0]


def once(metric, feed=None):
    with ts.session() as sess:
        sess.run(local_variables_initializer())
        return sess.run(metric[1], feed_dict=feed)


def test_batches_add_up_to_the_whole(sess):
    labels, guesses = ts.placeholder("int64", [None]), ts.placeholder("int32", [None, 1])
    weights = ts.placeholder("float32")
    kinds = metrics.accuracy, metrics.precision, metrics.recall
    pairs = [metrics.mean(labels, weights), *(kind(labels, guesses, weights) for kind in kinds)]
    values, updates = map(list, zip(*pairs))
    sess.run(local_variables_initializer())
    assert sess.run(values) == [0, 0, 0, 0]
    for rows in ([0, 1, 4], [2, 3, 4]):
        feed = {labels: np.take(LABELS, rows), weights: np.take(WEIGHTS, rows)}
        last = sess.run(updates, {**feed, guesses: np.take(GUESSES, rows)[:, None]})
    assert_same(last, list(np.float32([3 / 10, 5 / 10, 1 / 4, 1 / 3])))
    assert sess.run(values) == last


def test_a_value_is_as_of_its_place_among_the_fetches(sess):
    x = ts.placeholder("float32", [])
    value, update = metrics.mean(x)
    sess.run(local_variables_initializer())
    assert sess.run(update, value, feed_dict={x: 2}) == [2, 2]
    assert sess.run(value, update, feed_dict={x: 4}) == [2, 3]
    assert sess.run_steps(update, step_feeds={x: [6, 8]}).tolist() == [4, 5]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "expected"),
    [(2.0, 2.5), ([1, 0], 1.5), ([[1, 0]], 2), ([[[0], [0]], [[0], [1]]], 4), (0.0, 0)],
)
def test_weights_line_up_with_the_leading_axes(weights, expected):
    x, unknown = ts.constant([[1, 2], [3, 4]]), ts.placeholder("float32")
    assert once(metrics.mean(x, weights)) == expected
    assert once(metrics.mean(x, unknown), {unknown: weights}) == expected


@pytest.mark.slow
def test_strings_and_empty_batches():
    assert once(metrics.accuracy(["a", "b"], ["a", "c"])) == 0.5
    assert once(metrics.mean(np.zeros((0, 3)))) == 0
    assert once(metrics.auc(np.zeros(0), np.zeros(0))) == 0


def test_the_roc_area_is_the_share_of_pairs_in_the_right_order(sess):
    scores = ts.placeholder("float32", [4])
    value, update = metrics.auc([0, 0, 1, 1], scores, weights=[1, 3, 1, 1])
    sess.run(local_variables_initializer())
    assert_same(sess.run(update, {scores: [0, 0.4, 0.35, 1]}), np.float32(5 / 8))
    with pytest.raises(ts.InvalidArgumentError, match=r"must be from 0 to 1.*-2.0 0.5"):
        sess.run(update, {scores: [0.5, 0.4, -2, 0]})
    assert_same(sess.run(value), np.float32(5 / 8))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("minoring", 0.5 * 2 / 3 + 0.5),
        ("majoring", 1),
        ("trapezoidal", 0.5 * 5 / 6 + 0.5),
        ("careful_interpolation", 0.5 + 0.25 * (1 + 0.5 * math.log(3))),
    ],
)
def test_the_precision_recall_area(method, expected):
    options = {"curve": "PR", "summation_method": method, "thresholds": [0.5]}
    assert_same(once(metrics.auc([1, 0, 1], [0.2, 0.2, 0.9], **options)), expected)


def test_each_metric_has_local_variables_of_its_own(sess):
    w = ts.variable(3.0, name="w")
    first, second = metrics.mean(w, None, ["values"], "updates"), metrics.mean(w)
    assert [v.name for v in local_variables("mean_1")] == ["mean_1/total", "mean_1/count"]
    assert (first[0].name, first[1].name) == ("mean/value", "mean/update_op")
    assert [*ts.get_collection("values"), *ts.get_collection("updates")] == list(first)
    assert ts.global_variables() == ts.trainable_variables() == [w]
    sess.run(w.initializer, local_variables_initializer(), first[1], second[1])
    sess.run([variable.initializer for variable in metric_variables(first[0])])
    assert sess.run(first[0], second[0]) == [0, 3]
    assert metric_variables(w * 2) == []


def test_a_metric_is_made_in_the_graph_of_its_data():
    with ts.Graph().as_default() as graph:
        x = ts.constant([1.0])
    assert metrics.accuracy([1.0], x)[0].graph is graph
    assert ts.get_default_graph().nodes == {}


@pytest.fixture
def folder(sess, tmp_path):
    w = ts.variable([0.25, 0.75], name="w")
    metrics.auc([0, 1], ts.identity(w, name="y"), num_thresholds=3)
    sess.run(ts.global_variables_initializer())
    return ts.train.Saver().save(sess, tmp_path)


def test_a_saver_leaves_the_totals_out_and_a_loaded_graph_has_them(sess, folder):
    assert ts.train.list_variables(folder) == [("w", [2])]
    with ts.Graph().as_default() as graph:
        ts.YamlLoader().load_from_file(folder / "model.yaml")
        ts.train.Saver().restore(sess, folder)
        assert_same(once((None, graph["auc/update_op"])), 1)
        assert metric_variables(graph["auc/value"]) == local_variables()


def test_freezing_leaves_a_metric_out(sess, folder):
    ts.Freezer().convert(None, folder, folder / "frozen.yaml", portable=True)
    frozen = ts.YamlLoader(ts.Graph()).load_from_file(folder / "frozen.yaml")
    assert sess.run(frozen["y"]).tolist() == [0.25, 0.75]
    assert [node.name for node in frozen.nodes.values() if node.inputs] == ["y"]


@pytest.mark.parametrize(
    ("make", "match"),
    [
        (lambda a, b: metrics.accuracy(a, b), "must have the same shape"),
        (lambda a, b: metrics.mean(a, b), "each axis of the weights"),
    ],
)
def test_shapes_that_differ_are_never_broadcast(make, match):
    with pytest.raises(ts.ValueError, match=rf"{match}.*\[3\]"):
        make([1], [1, 2, 3])
    a, b = ts.placeholder("int32", [None]), ts.placeholder("int32")
    with pytest.raises(ts.InvalidArgumentError, match=match):
        once(make(a, b), {a: [1], b: [1, 2, 3]})


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"curve": "roc"}, ts.ValueError, "curve must be one of"),
        ({"summation_method": "exact"}, ts.ValueError, "summation_method must be one of"),
        ({"num_thresholds": 1}, ts.ValueError, "at least 2"),
        ({"thresholds": [0.5, 2]}, ts.ValueError, "thresholds must be from 0 to 1"),
        ({"labels": None}, ts.TypeError, "labels must be a tensor"),
        ({"labels": ["a"]}, ts.TypeError, "not strings"),
        ({"predictions": [[0.1, 0.9]]}, ts.ValueError, "same shape"),
        ({"metrics_collections": 3}, ts.TypeError, "metrics_collections must be a list"),
    ],
)
def test_bad_arguments_leave_no_variables(options, error, match):
    with pytest.raises(error, match=match):
        metrics.auc(**{"labels": [1], "predictions": [0.5], **options})
    assert local_variables() == []


def test_metrics_need_a_graph():
    ts.enable_eager_execution()
    with pytest.raises(ts.FailedPreconditionError, match="needs a graph"):
        metrics.mean([1.0])
