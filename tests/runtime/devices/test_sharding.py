"""Variables that are split over JAX's virtual CPU devices."""

import functools
import pickle
from unittest import mock

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._runtime.session import cells_of
from tensorstream_jax._runtime.storage import donation
from tests.checks import assert_same, sampled
from tests.runtime.devices.models import (
    batches,
    each_step,
    largest_share,
    shard_shapes,
    values,
    wide_model,
)

CPUS = ["cpu:0", "cpu:1", "cpu:2", "cpu:3"]
GRID = {"batch": 2, "model": 2}


def started(**options):
    sess = ts.session(**{"devices": CPUS, **options})
    sess.run(ts.global_variables_initializer())
    return sess


def trained(how, rows, optimizer=None, **options):
    loss, train = wide_model(optimizer)
    sess, feeds = started(**options), batches(3, rows)
    if how == "run":
        losses = [sess.run(loss, train, feed_dict=feed)[0] for feed in each_step(feeds)]
    elif how == "run_steps":
        losses = sess.run_steps(loss, train, step_feeds=feeds)[0]
    else:
        whole = {name: np.concatenate(array) for name, array in feeds.items()}
        losses = ts.train.fit(sess, train, whole, batch_size=rows, metrics={"loss": loss})["loss"]
    return [np.array(losses), *values().values()]


@functools.cache
def on_one_device(how, rows):
    return trained(how, rows, devices="cpu")


@pytest.mark.parametrize(
    ("how", "rows"),
    [("run", 8), ("run_steps", 7)]
    + [
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [("run", 7), ("run_steps", 8), ("fit", 8)]
    ],
)
def test_each_device_holds_a_part_and_the_results_are_one_devices(how, rows):
    expected, before = on_one_device(how, rows), jax.live_arrays()
    assert_same(trained(how, rows, shard_variables=True), expected, 1e-4)
    assert largest_share(before) <= 0.35


def test_without_the_option_each_device_holds_all():
    before = jax.live_arrays()
    wide_model()
    started()
    assert largest_share(before) >= 1


@pytest.mark.parametrize(
    ("options", "table", "w"),
    [
        ({"shard_variables": True}, (401, 24), (96, 48)),
        ({"shard_variables": "model", "mesh": GRID}, (401, 48), (96, 96)),
        ({"shard_variables": True, "mesh": GRID}, (401, 24), (96, 48)),
        ({"shard_variables": {"w": 0}}, (401, 96), (24, 192)),
        ({"shard_variables": {"t*": False, "*": -1}}, (401, 96), (96, 48)),
        (
            {"shard_variables": {"w": PartitionSpec("model", "batch")}, "mesh": GRID},
            (401, 96),
            (48, 96),
        ),
        ({"shard_variables": {"w": [None, ["model", "batch"]]}, "mesh": GRID}, (401, 96), (96, 48)),
    ],
)
def test_slots_and_averages_are_split_like_their_variables(options, table, w):
    adam, averages = ts.train.AdamOptimizer(), ts.train.ExponentialMovingAverage(0.9)
    wide_model(adam)
    averages.apply()
    started(**options)
    shapes = shard_shapes()
    for shape, v in zip([table, w], ts.trainable_variables()):
        family = v, adam.get_slot(v, "m"), adam.get_slot(v, "v"), averages.average(v)
        assert [shapes[member.name] for member in family] == [shape] * 4
    assert shapes["top/bias"] == (24,)


@pytest.mark.parametrize("rules", sampled(["model", {"w": PartitionSpec("batch", "model")}], 2))
def test_training_on_a_mesh_of_two_axes(rules):
    expected = on_one_device("run", 8)
    assert_same(trained("run", 8, mesh=GRID, shard_variables=rules), expected, 1e-4)


@pytest.mark.slow
def test_optax_slots_of_other_shapes():
    optax = pytest.importorskip("optax")

    def run(**options):
        optimizer = ts.train.OptaxOptimizer(optax.adafactor(0.01, min_dim_size_to_factor=32))
        return trained("run", 8, optimizer, **options)

    expected = run(devices="cpu")
    assert_same(run(shard_variables={"*": 1}), expected, 1e-3)


def test_a_step_with_a_print_keeps_the_variables_split(capsys):
    v = ts.variable(np.zeros((64, 64), "f"), name="v")
    step = v.assign_add(ts.ones_like(v) * ts.print(1.0, [7]))
    sess = started(shard_variables={v: 1})
    assert [sess.run(step).sum() for _ in range(2)] == [4096, 8192]
    assert (shard_shapes(), capsys.readouterr().out.count("7")) == ({"v": (64, 16)}, 2)


def test_runs_of_one_structure_do_not_share_their_splits():
    a, b = (ts.get_variable(name, shape=[64, 64]) for name in "ab")
    sess = started(shard_variables={"a": 0, "b": 1})
    for variable in (a, b):
        sess.run(variable.assign_add(variable))
        sess.run(variable.initializer)
    assert shard_shapes() == {"a": (16, 64), "b": (64, 16)}


def test_a_failed_check_changes_nothing():
    _, train = wide_model()
    sess = started(shard_variables=True)
    sess.run(train, feed_dict={"words": [0] * 4, "labels": [0] * 4})
    before = values()
    with pytest.raises(ts.InvalidArgumentError, match="label 24"):
        sess.run(train, feed_dict={"words": [0] * 4, "labels": [24] * 4})
    assert_same(list(values().values()), list(before.values()), 0)


@pytest.mark.parametrize("counts", sampled([(4, 3), (1, 4), (2, 1), (4, 2)], 2))
def test_checkpoints_move_between_any_numbers_of_devices(tmp_path, counts):
    first, second = counts
    expected, feeds = on_one_device("run", 8), each_step(batches(3, 8))
    _, train = wide_model()
    sess = started(devices=CPUS[:first], shard_variables=True)
    sess.run(train, feed_dict=feeds[0])
    ts.train.Saver().save(sess, tmp_path)

    before = jax.live_arrays()
    _, train = wide_model()
    sess = ts.session(devices=CPUS[:second], shard_variables=True)
    ts.train.Saver().restore(sess, tmp_path)
    for feed in feeds[1:]:
        sess.run(train, feed_dict=feed)
    assert_same(list(values().values()), expected[1:], 1e-4)
    assert largest_share(before) <= 1 / second + 0.05


def test_no_whole_variable_is_ever_put_on_a_device(tmp_path, monkeypatch):
    sizes, device_put = [], jax.device_put

    def watched(*arguments, **options):
        array = device_put(*arguments, **options)
        sizes.append(array.addressable_shards[0].data.size)
        return array

    monkeypatch.setattr(jax, "device_put", watched)
    _, train = wide_model()
    sess, saver = started(shard_variables=True), ts.train.Saver()
    saver.save(sess, tmp_path)
    saver.restore(sess, tmp_path)
    sess.run(train, feed_dict=each_step(batches(1, 8))[0])
    assert max(sizes) == 401 * 96 / 4


def test_an_initializer_that_is_compiled_makes_only_parts(compilations):
    v = ts.variable(ts.sin(ts.random_normal([256, 256], seed=1)), name="v")
    expected = started(devices="cpu").run(v)
    before = jax.live_arrays()
    started(shard_variables=True)
    assert compilations
    assert largest_share(before) <= 0.26
    assert_same(v.read_value(), expected)


@pytest.mark.parametrize(("limit", "copies"), [(4 * 4096, 1), (4 * 4096 - 1, 0)])
def test_the_first_step_copies_only_state_that_has_room(monkeypatch, compilations, limit, copies):
    copy = mock.Mock(wraps=donation._copy)
    monkeypatch.setattr(donation, "_copy", copy)
    monkeypatch.setattr(donation, "memory_of", lambda _: {"bytes_limit": limit})
    v = ts.variable(np.zeros((64, 64), "f"))
    sess, step = started(shard_variables=True), ts.reduce_max(v.assign_add(v + 1.0))
    compilations.clear()
    assert [sess.run(step) for _ in range(3)] == [1, 3, 7]
    assert (copy.call_count, len(compilations)) == (copies, 1)


def test_a_session_of_tensorflow_1(tmp_path):
    with tf.Graph().as_default():
        w = tf.get_variable("w", [64, 64], initializer=tf.ones_initializer())
        train = tf.train.MomentumOptimizer(0.25, 0.9).minimize(tf.reduce_sum(w * w))
        with tf.Session(devices=CPUS, shard_variables={w: 0}) as sess:
            sess.run(tf.global_variables_initializer())
            tf.train.Saver().restore(sess, tf.train.Saver().save(sess, f"{tmp_path}/model"))
            sess.run(train)
            arrays = [cells_of(sess)(variable).value for variable in tf.global_variables()]
            assert [array.sharding.shard_shape(array.shape) for array in arrays] == [(16, 64)] * 2
            assert (sess.run(w) == 0.5).all()


def test_only_what_serves_a_variable_follows_it():
    with tf.Graph().as_default():
        a, other = (tf.get_variable(name, [64, 64]) for name in ("a", "a/b"))
        with tf.variable_scope("train"):
            tf.train.ExponentialMovingAverage(0.9).apply([a])
        sess = tf.Session(devices=CPUS, shard_variables={a: 0, other: 1})
        sess.run(tf.global_variables_initializer())
        arrays = [cells_of(sess)(variable).value for variable in tf.global_variables()]
    assert [x.sharding.shard_shape(x.shape) for x in arrays] == [(16, 64), (64, 16), (16, 64)]


def test_a_variable_of_open_size_is_split_along_a_known_one():
    rows = ts.placeholder("float32", [None, 8])
    v = ts.variable(rows, name="v")
    ts.session(devices=CPUS, shard_variables=True).run(v.initializer, {rows: np.ones((999, 8))})
    assert shard_shapes() == {"v": (999, 2)}


def test_a_copied_session_splits_alike():
    v = ts.get_variable("v", shape=[64, 64])
    sess = ts.session(devices=CPUS, mesh=GRID, shard_variables={v: PartitionSpec(None, "model")})
    pickle.loads(pickle.dumps(sess)).run(v.initializer)
    assert shard_shapes() == {"v": (64, 32)}


def test_what_cannot_be_split_stays_whole_with_a_warning():
    ts.get_variable("odd", shape=[35, 35])
    with pytest.warns(UserWarning, match=r"'odd' stays whole.*\[35, 35\]"):
        started(shard_variables=True)
    with pytest.warns(UserWarning, match="'old', which fits no variable"):
        started(shard_variables={"old": 0})
    assert shard_shapes() == {"odd": (35, 35)}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mesh": {"batch": 3}}, ts.ValueError, "of 3 devices, but the session has 4"),
        ({"mesh": [2, 2]}, ts.ValueError, "mesh maps names to sizes"),
        ({"mesh": {"a": -2, "b": -2}}, ts.ValueError, "mesh maps names to sizes"),
        ({"mesh": {"": 4}}, ts.ValueError, "mesh maps names to sizes"),
        ({"shard_variables": {"v": [[["batch"]]]}}, ts.TypeError, "not by"),
        ({"shard_variables": "model"}, ts.ValueError, "has no axis 'model'"),
        ({"shard_variables": 0}, ts.TypeError, "or a dict such as"),
        ({"shard_variables": {"v": 0.5}}, ts.TypeError, "not by 0.5"),
        ({"shard_variables": {3: 0}}, ts.TypeError, "expected a variable"),
        ({"shard_variables": {"v": ["batch", "batch"]}}, ts.ValueError, "twice"),
        ({"shard_variables": {"v": 2}}, ts.ValueError, "too few axes for 2.*'v'"),
        ({"shard_variables": {"v": 0}}, ts.ValueError, r"\[35, 64\]: axis 0 does not divide.*'v'"),
    ],
)
def test_mistakes(options, error, message):
    ts.get_variable("v", shape=[35, 64])
    with pytest.raises(error, match=message):
        started(**options)
