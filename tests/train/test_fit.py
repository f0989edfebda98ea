import io
import sys

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.session import placement_of
from tensorstream_jax._train import batches

ROWS = np.arange(10)


class Recorder:
    """A "model" that logs the rows it is trained on, in order."""

    def __init__(self, sess):
        self.x = ts.placeholder("int64", [None], name="x")
        self.log = ts.variable(np.zeros(20, np.int64))
        self.step = self.log.assign(ts.concat([self.log, self.x], 0)[-20:])
        sess.run(self.log.initializer)

    def epochs(self):
        return self.log.read_value().reshape(2, 10).tolist()


@pytest.mark.parametrize("batch_size", [3, 5, 64])
@pytest.mark.parametrize(("room", "window"), [(0, 1 << 20), (0, 50), (1 << 20, 50)])
def test_every_row_is_used_once_per_epoch(sess, monkeypatch, batch_size, room, window):
    monkeypatch.setattr(batches, "room_for_data", lambda _: room)
    monkeypatch.setattr(batches, "WINDOW_BYTES", window)
    model = Recorder(sess)
    mean = ts.reduce_mean(ts.cast(model.x, "float32"))
    history = ts.train.fit(
        sess,
        model.step,
        {"x": ROWS},
        batch_size=batch_size,
        epochs=2,
        metrics={"mean": mean},
        seed=1,
    )
    first, second = model.epochs()
    assert sorted(first) == sorted(second) == ROWS.tolist()
    assert first != second
    assert history == {"mean": pytest.approx([4.5, 4.5])}


def test_data_that_fits_is_moved_to_the_device_once(sess, monkeypatch):
    x = ts.placeholder("int64", [None])
    for room, kind in [(81, jax.Array), (80, np.ndarray)]:
        monkeypatch.setattr(batches, "room_for_data", lambda _, room=room: room)
        (window,) = batches.Batches({x: ROWS}, 5, placement_of(sess)).windows(ROWS)
        assert isinstance(window.feeds[x], kind)


def test_the_order_follows_the_seed(sess):
    model = Recorder(sess)

    def order(**options):
        ts.train.fit(sess, model.step, {model.x: ROWS.tolist()}, batch_size=4, epochs=2, **options)
        return model.epochs()

    assert order(seed=1) == order(seed=1) != order(seed=2)
    assert order(shuffle=False) == [ROWS.tolist()] * 2
    ts.set_random_seed(1)
    assert order() == order(seed=1)


def test_it_learns(sess):
    x, rate, w = ts.placeholder("float32", [None]), ts.placeholder("float32", []), ts.variable(0.0)
    loss = ts.reduce_mean(ts.square(w * x - 3 * x))
    train = ts.train.GradientDescentOptimizer(rate).minimize(loss)
    sess.run(w.initializer)
    options = {"batch_size": 4, "epochs": 20, "metrics": {"loss": loss}, "feed_dict": {rate: 0.5}}
    losses = ts.train.fit(sess, train, {x: ROWS / 10}, seed=0, **options)["loss"]
    assert losses[-1] < 1e-6 < losses[0]
    assert w.read_value() == pytest.approx(3)


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_the_progress_bar_shows_on_a_terminal(sess, monkeypatch, terminal, progress, shown):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    model = Recorder(sess)
    metrics = {"rows": ts.size(model.x)}
    ts.train.fit(
        sess, model.step, {model.x: ROWS}, batch_size=5, metrics=metrics, progress=progress
    )
    assert ("2/2" in screen.getvalue() and "rows=5" in screen.getvalue()) == shown


def test_an_error_counts_steps_across_epochs(sess):
    x, countdown = ts.placeholder("int32", [None]), ts.variable(7)
    sess.run(countdown.initializer)
    with pytest.raises(ts.InvalidArgumentError, match="step 6: "):
        ts.train.fit(sess, x / countdown.assign_sub(1), {x: ROWS}, batch_size=3, epochs=2)


def test_bad_arguments_are_refused_before_any_step(sess):
    model, fixed = Recorder(sess), ts.placeholder("int32", [4], name="fixed")
    for data, options, cause in [
        ({fixed: ROWS[:8]}, {}, "'x' has 10, 'fixed' has 8"),
        ({fixed: ROWS}, {}, "last batch has 2 rows"),
        ({}, {"batch_size": 0}, "batch_size"),
        ({}, {"metrics": {"all": model.x}}, "metric 'all'"),
    ]:
        with pytest.raises(ts.ValueError, match=cause):
            ts.train.fit(sess, model.step, {model.x: ROWS, **data}, **{"batch_size": 4, **options})
    assert not model.log.read_value().any()


def test_data_and_metrics_must_be_dicts(sess):
    model = Recorder(sess)
    with pytest.raises(ts.TypeError, match="data maps placeholders to arrays"):
        ts.train.fit(sess, model.step, ROWS, batch_size=2)
    with pytest.raises(ts.TypeError, match="metrics maps names to tensors"):
        ts.train.fit(sess, model.step, {model.x: ROWS}, batch_size=2, metrics=[model.step])


def test_any_whole_number_seeds_the_shuffle(sess):
    x = ts.placeholder("float32", [None])
    total, data = ts.reduce_sum(x), {x: np.ones(4)}
    ts.set_random_seed(-1)
    assert ts.train.fit(sess, total, data, batch_size=2, metrics={"sum": total}) == {"sum": [2]}
    with pytest.raises(ts.TensorStreamError, match="seed"):
        ts.train.fit(sess, total, data, batch_size=2, seed="one")
