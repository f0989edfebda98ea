"""What a warm step moves between the host and its devices, and when."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._core import shards
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution import prepared_run, randomness
from tensorstream_jax._runtime.steps import fusion, stepping
from tensorstream_jax._runtime.storage.donation import DonatingFunction
from tensorstream_jax._train.fitting import batches as batching
from tests.checks import assert_same, sampled
from tests.runtime.devices.models import batches, each_step, wide_model

PAIR = ["cpu:1", "cpu:2"]
SESSIONS = [{}, {"devices": "cpu:1"}, {"devices": PAIR, "shard_variables": True}]


def started(**options):
    sess = ts.session(**options)
    sess.run(ts.global_variables_initializer())
    return sess


@pytest.fixture
def moved(monkeypatch):
    """The shapes of the arrays that go `in` and `out` explicitly. A guard refuses the others."""
    found, device_put, device_get = {"in": [], "out": []}, jax.device_put, jax.device_get

    def put(value, *arguments, **options):
        found["in"] += [value.shape] * isinstance(value, np.ndarray)
        return device_put(value, *arguments, **options)

    monkeypatch.setattr(jax, "device_put", put)
    monkeypatch.setattr(jax, "device_get", lambda x: found["out"].append(x.shape) or device_get(x))
    return found


@pytest.mark.parametrize("options", sampled(SESSIONS, 2))
def test_a_warm_step_moves_only_its_feeds_and_fetches(options, moved, compilations):
    loss, train = wide_model()
    penalty = ts.placeholder("float64", [], name="penalty") * np.ones(2000)
    sess, feeds = started(**options), each_step(batches(4, 8))
    sess.run(loss, penalty, train, feed_dict={**feeds[0], "penalty": 1.0})
    for record in (*moved.values(), compilations):
        record.clear()
    with jax.transfer_guard("disallow"):
        results = [sess.run(loss, penalty, train, feed_dict={**f, "penalty": 0.1}) for f in feeds]
    assert moved["in"] == [(8,), (8,), ()] * 4
    assert moved["out"] == [(), (), (2000,), ()] * 4  # The first says if a label was wrong.
    assert (results[-1][1][0], compilations) == (0.1, [])


def test_a_step_without_feeds_or_fetches_moves_nothing(sess):
    v = ts.variable(np.zeros(3, "f"))
    sess.run(v.initializer)
    noise = ts.random_uniform([3])
    # Equal plans make an argument of the constant in which they differ.
    steps = [ts.group([v.assign_add(noise + offset)]) for offset in (1.0, 2.0)]
    for step in steps * 3:
        sess.run(step)
    with jax.transfer_guard("disallow_explicit"):
        for step in steps * 2:
            sess.run(step)
    assert ((v.read_value() > 15) & (v.read_value() < 25)).all()


def test_keys_on_the_device_are_those_that_the_host_counts(monkeypatch):
    noise = ts.random_uniform([2], seed=1)
    fetches = {"a": noise, "b": noise + 0.0 * noise}
    make = randomness.Stream.__init__

    def near_a_carry(stream, *arguments):
        make(stream, *arguments)
        stream.key = stream.first_key = 2**32 - 3

    monkeypatch.setattr(randomness.Stream, "__init__", near_a_carry)
    sess, order = ts.session(), "aaaabababbbaa"
    drawn = np.array([sess.run(fetches[name]) for name in order])
    assert_same(ts.session().run_steps(noise, steps=len(order)), drawn, 0)
    assert_same(ts.session(profile_enabled=True).run(noise), drawn[0], 0)
    words = np.array([2**32 - 3 + 12], np.uint64).view(np.uint32)
    assert_same(np.asarray(jax.random.uniform(jax.random.wrap_key_data(words), [2])), drawn[12], 0)


@pytest.mark.parametrize("options", sampled(SESSIONS, 3))
def test_run_steps_under_a_guard(options):
    loss, train = wide_model()
    sess = started(**options)
    first = sess.run_steps(loss, train, step_feeds=batches(3, 4))[0]
    with jax.transfer_guard("disallow"):
        assert (sess.run_steps(loss, train, step_feeds=batches(3, 4))[0] < first).all()


def as_on_an_accelerator(monkeypatch, room):
    monkeypatch.setattr(batching, "cuts_on_device", lambda _: True)
    monkeypatch.setattr(batching, "room_for_data", lambda _: room)


@pytest.mark.parametrize("devices", ["cpu:1", PAIR])
@pytest.mark.parametrize("room", [0, 1000])
@pytest.mark.parametrize("fused", [False, True])
def test_fit_cuts_its_batches_under_a_guard(devices, room, fused, monkeypatch):
    monkeypatch.setattr(stepping, "may_fuse", lambda _: fused)
    as_on_an_accelerator(monkeypatch, room)
    x, total = ts.placeholder("int64", [None]), ts.variable(np.int64(0))
    sess, step = started(devices=devices), total.assign_add(ts.reduce_sum(x))
    rows = np.arange(7) + 2**40
    ts.train.fit(sess, step, {x: rows}, batch_size=2)
    with jax.transfer_guard("disallow"):
        ts.train.fit(sess, step, {x: rows}, batch_size=2)
    assert total.read_value() == 2 * rows.sum()


@pytest.fixture
def timeline(monkeypatch):
    """Uploads of `x` by their first number, the starts of calls, and the waits for their ends."""
    events, upload, call, download = [], Placement.upload, DonatingFunction.call, shards.download

    def uploaded(placement, value, *arguments, **options):
        if isinstance(value, np.ndarray) and value.ndim and value.flat[0] % 1 == 0.5:
            events.append(int(value.flat[0]))
        return upload(placement, value, *arguments, **options)

    def waited(array):
        events.extend(["wait"] * (events[-1:] != ["wait"]))
        return download(array)

    monkeypatch.setattr(Placement, "upload", uploaded)
    monkeypatch.setattr(DonatingFunction, "call", lambda *a: events.append("call") or call(*a))
    monkeypatch.setattr("tensorstream_jax._core.literals.download", waited)
    return events


def summing():
    x, total = ts.placeholder("float32", [None], name="x"), ts.variable(0.0, name="total")
    return started(devices=PAIR), total.assign_add(ts.reduce_sum(ts.check_numerics(x, "x")))


ROWS = np.repeat(np.arange(4, dtype="f") + 0.5, 2).reshape(4, 2)
OVERLAPPED = [0, "call", 1, "wait", "call", 2, "wait", "call", 3, "wait", "call", "wait"]


def fit(sess, step, data, **options):
    return ts.train.fit(sess, step, data, shuffle=False, metrics={"sum": step}, **options)


WAYS = {
    "run_steps": lambda sess, step: sess.run_steps(step, step_feeds={"x": ROWS}),
    "arrays": lambda sess, step: fit(sess, step, {"x": ROWS.ravel()}, batch_size=2),
    "iterable": lambda sess, step: fit(sess, step, [{"x": row} for row in ROWS]),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("fused", [False, True])
def test_the_next_batch_is_uploaded_while_this_one_runs(way, fused, timeline, monkeypatch):
    for module in (fusion, batching):
        monkeypatch.setattr(module, "WINDOW_BYTES", 1)
    monkeypatch.setattr(stepping, "may_fuse", lambda _: fused)
    as_on_an_accelerator(monkeypatch, room=0)
    sess, step = summing()
    WAYS[way](sess, step)
    timeline.clear()
    WAYS[way](sess, step)
    assert timeline == OVERLAPPED
    assert sess.run("total") == 2 * ROWS.sum()


def test_a_loader_may_reuse_its_buffer_and_run_the_model():
    sess, step = summing()
    seen, buffer = [], np.zeros(2, "f")

    def loader():
        for row in ROWS:
            seen.append(sess.run("total"))
            buffer[:] = row
            yield {"x": buffer}

    fit(sess, step, loader)
    assert (seen[-4:], sess.run("total")) == ([0, 1, 4, 9], 16)


def test_no_batch_is_taken_beyond_the_last_step():
    sess, step = summing()
    supply = ({"x": row} for row in ROWS)
    fit(sess, step, supply, steps_per_epoch=3)
    assert next(supply)["x"][0] == 3.5


@pytest.mark.parametrize(
    ("bad", "message"), [(["a", "b"], "cannot feed"), ([np.nan, 0], "nan|NaN")]
)
def test_a_bad_batch_fails_in_its_own_step(bad, message):
    sess, step = summing()
    with pytest.raises(ts.TensorStreamError, match=f"step 3: .*({message})"):
        fit(sess, step, [{"x": row} for row in [*ROWS[:3], bad, ROWS[3]]])
    assert sess.run("total") == 9


def test_a_failed_check_counts_though_the_loader_then_changes_its_inputs():
    x, limit, total = ts.placeholder("int32", [None]), ts.variable(3), ts.variable(0)
    with ts.control_dependencies([tf.assert_less(x, limit)]):
        step = total.assign_add(1)
    sess, grow = started(devices=PAIR), limit.assign_add(1)

    def loader():
        for number in (0, 0, 0, 7, 0):
            sess.run(grow)
            yield {x: [number] * 2}

    with pytest.raises(ts.InvalidArgumentError, match="step 3: assertion failed"):
        ts.train.fit(sess, step, loader)
    assert total.read_value() == 3


def test_a_check_is_read_before_another_thread_can_draw(sess, monkeypatch):
    index = ts.placeholder("int32", [])
    drawn = ts.random_uniform([]) + ts.gather(ts.zeros([2]), index)
    sess.run(drawn, {index: 0})
    lock, was_free = builder_of(drawn.graph).store.lock, []

    def watched(flag):
        with ThreadPoolExecutor() as pool:
            was_free.append(pool.submit(lock.acquire, False).result())
        return np.asarray(flag)

    monkeypatch.setattr(prepared_run, "to_host", watched)
    sess.run(drawn, {index: 0})
    assert was_free == [False]


def test_sessions_that_add_to_a_run_are_not_bypassed():
    with tf.Graph().as_default():
        element = tf.data.Dataset.range(10).make_one_shot_iterator().get_next()
        x, total = tf.placeholder(tf.int64, [None]), tf.Variable(np.int64(0))
        step, sess = tf.assign_add(total, element + tf.reduce_sum(x)), tf.Session(devices=PAIR)
        sess.run(total.initializer)
        ts.train.fit(sess, step, [{x: [1, 0]}] * 3)
        assert sess.run(total) == 6
    _, step = summing()
    sess = ts.session(devices=PAIR, profile_enabled=True)
    fit(sess, step, [{"x": ROWS[0]}])
    assert "x" in sess.last_session_context
