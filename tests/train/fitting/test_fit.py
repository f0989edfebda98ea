import functools
import io
import sys

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.session import placement_of, run_cache_of
from tensorstream_jax._train.fitting import batches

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
        data = {model.x: ROWS.tolist()}
        ts.train.fit(ts.session(), model.step, data, batch_size=4, epochs=2, **options)
        return model.epochs()

    assert order(seed=1) == order(seed=1) != order(seed=2)
    assert order(shuffle=False) == [ROWS.tolist()] * 2
    ts.set_random_seed(1)
    assert order() == order(seed=1)


@pytest.mark.parametrize("seed", [None, 3])
def test_each_call_goes_on_with_the_shuffle(sess, seed):
    ts.set_random_seed(3)
    model, random = Recorder(sess), np.random.default_rng(3)
    for _ in range(2):
        ts.train.fit(sess, model.step, {model.x: ROWS}, batch_size=4, seed=seed)
    assert model.epochs() == [random.permutation(10).tolist() for _ in range(2)]


def test_validation_has_its_own_feeds(sess):
    x, scale = ts.placeholder("float32", [None]), ts.placeholder("float32", [], name="scale")
    mean = ts.reduce_mean(x) * scale
    options = {"batch_size": 4, "epochs": 2, "metrics": {"mean": mean}, "feed_dict": {scale: 2}}
    options["validation_data"] = {x: [1, 1, 1, 1, 6]}
    history = ts.train.fit(sess, mean, {x: ROWS}, validation_feed_dict={scale: 10}, **options)
    assert history == {"mean": [9, 9], "val_mean": [20, 20]}
    with pytest.raises(ts.ValueError, match=r"must be fed.*validation_data.*'scale'"):
        ts.train.fit(sess, mean, {x: ROWS}, **options)


def test_validation_loses_no_batch_to_its_check_and_is_named_in_errors(sess):
    x = ts.placeholder("int32", [])
    options = {"data": functools.partial(iter, [{x: ts.constant(6)}]), "metrics": {"m": 6 // x}}
    history = ts.train.fit(sess, x, validation_data=iter([{x: 1}, {x: 3}]), **options)
    assert history == {"m": [1], "val_m": [4]}
    with pytest.raises(ts.InvalidArgumentError, match="validation after epoch 1, step 1: "):
        ts.train.fit(sess, x, validation_data=[{x: 1}, {x: 0}], **options)


def test_batches_come_from_any_iterable(sess):
    model = Recorder(sess)
    metrics = {"mean": ts.reduce_mean(ts.cast(model.x, "float32"))}

    def parts(rows=ROWS):
        return ({"x": part} for part in np.split(rows, [7]))

    for data, second in [(list(parts()), 0), (parts, 0), (lambda n: parts(ROWS + n), 1)]:
        history = ts.train.fit(sess, model.step, data, epochs=2, metrics=metrics)
        assert history == {"mean": [4.5, 4.5 + second]}
        assert model.epochs() == [ROWS.tolist(), (ROWS + second).tolist()]


def test_steps_per_epoch_cuts_a_stream_and_reads_no_further(sess):
    x = ts.placeholder("int32", [])
    stream = ({x: number} for number in range(8))
    options = {"epochs": 2, "steps_per_epoch": 3, "metrics": {"x": x}}
    assert ts.train.fit(sess, x, stream, **options) == {"x": [1, 4]}
    with pytest.raises(ts.ValueError, match="step 2: data has run out"):
        ts.train.fit(sess, x, stream, **options)
    assert ts.train.fit(sess, x, [{x: 0}, {x: 3}], **options) == {"x": [1, 2]}


@pytest.mark.parametrize("as_arrays", [True, False])
def test_a_nan_loss_stops_it_at_that_step(sess, as_arrays):
    x, w = ts.placeholder("float32", [None]), ts.variable(0.0)
    step, rows = ts.train.create_global_step(), np.where(ROWS == 7, np.nan, 1)
    cost = ts.multiply(w, x, name="cost")
    train = ts.train.GradientDescentOptimizer(1).minimize(cost, global_step=step)
    data = {x: rows} if as_arrays else [{x: pair} for pair in rows.reshape(5, 2)]
    options = {"batch_size": 2 if as_arrays else None, "shuffle": False}
    for _ in range(2):  # A loop that is warm takes many steps in each call.
        sess.run(ts.global_variables_initializer())
        with pytest.raises(ts.InvalidArgumentError, match=r"step 3: the loss is nan.*'cost'"):
            ts.train.fit(sess, train, data, **options)
        assert step.read_value() == 4
    ts.train.fit(sess, train, data, stop_on_nan=False, **options)
    assert step.read_value() == 9


def test_other_metrics_and_the_losses_of_branches_not_taken_may_be_nan(sess):
    x, w = ts.placeholder("float32", [None]), ts.variable(1.0)
    nan = ts.sqrt(-w * ts.reduce_sum(x))
    idle = ts.cond(w < 0, lambda: w.assign(ts.gradients(nan, [w])[0]), lambda: w + 0)
    sess.run(w.initializer)
    assert np.isnan(ts.train.fit(sess, idle, {x: [1]}, batch_size=1, metrics={"m": nan})["m"])
    with pytest.raises(ts.InvalidArgumentError, match="step 0: the loss"):
        ts.train.fit(sess, idle, {x: [1]}, batch_size=1, metrics={"loss": nan})


def test_a_second_call_plans_nothing_anew(sess):
    x = ts.placeholder("float32", [None])
    loss, plans = ts.reduce_sum(x), []
    for _ in range(2):
        ts.train.fit(sess, loss, {x: [1]}, batch_size=1, metrics={"loss": loss})
        plans.append(len(run_cache_of(sess, x.graph).runs))
    assert plans == [1, 1]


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


def test_bad_options_are_refused_before_any_step(sess, tmp_path):
    model, scale = Recorder(sess), ts.placeholder("int64", [], name="scale")
    arrays, listed = {model.x: ROWS}, [{model.x: ROWS}]
    size, scaled = ts.size(model.x), {"m": ts.reduce_sum(model.x) * scale}
    checked = {"validation_data": arrays, "metrics": scaled, "feed_dict": {scale: 1}}
    best = ts.train.BestCheckpoint(tmp_path)
    (tmp_path / "file").touch()
    value, update = ts.metrics.mean(model.x)
    measured = {"metrics": {"n": size}}

    class AsInKeras(ts.train.Callback):
        on_epoch_end = print

    for options, cause in [
        ({"batch_size": None}, "batch_size must be"),
        ({"data": listed}, "batch_size is for arrays"),
        ({"data": [(ROWS, ROWS)], "batch_size": None}, "iterable of such dicts"),
        ({"data": lambda: arrays, "batch_size": None}, "must return an iterable"),
        ({"data": iter([ROWS]), "batch_size": None}, "each batch of data maps"),
        ({"data": [], "batch_size": None}, "data is empty"),
        ({"data": iter(listed), "batch_size": None, "epochs": 2}, "only once"),
        ({"steps_per_epoch": 2}, "for iterables"),
        ({"feed_dict": arrays}, "fed twice"),
        ({"validation_data": arrays}, "no metrics"),
        ({"validation_feed_dict": {}}, "needs validation_data"),
        ({"validation_data": arrays, "metrics": {"n": size, "val_n": size}}, "'val_n'"),
        ({**checked, "validation_feed_dict": {scale: [1, 2]}}, r"shape \[2\].*'scale'"),
        ({**measured, "validation_data": []}, "validation_data is empty"),
        ({**measured, "validation_data": {model.x: np.array(["a"])}}, "cannot feed"),
        ({**measured, "validation_data": [{model.x: [[1]]}]}, r"shape \[1, 1\]"),
        ({**measured, "validation_data": lambda: [(ROWS,)]}, "each batch of validation_data"),
        ({**measured, "validation_data": iter([{scale: 1}])}, "must be fed.*'x'"),
        ({"metrics": {1: size}}, "maps names"),
        ({"metrics": {"m": value}}, "needs the pair"),
        ({"metrics": {"m": update}}, "needs the pair"),
        ({"metrics": {"m": (update, value)}}, "needs the pair"),
        ({"callbacks": [lambda epoch, logs: None]}, "takes one argument"),
        ({"callbacks": [AsInKeras()]}, "on_epoch_end would never be called"),
        ({"callbacks": best}, "must be a list"),
        ({"callbacks": [ts.train.EarlyStopping]}, "function or a Callback object"),
        ({"callbacks": [ts.train.EarlyStopping()]}, "cannot monitor 'val_loss'"),
        ({"callbacks": [best], "checkpoint_dir": tmp_path}, "folder of its own"),
        ({"callbacks": [best, best]}, "folder of its own"),
        ({"checkpoint_steps": 5}, "needs a checkpoint_dir"),
        ({"checkpoint_dir": tmp_path / "file"}, "cannot save to"),
    ]:
        with pytest.raises(ts.TensorStreamError, match=cause):
            ts.train.fit(sess, model.step, **{"data": arrays, "batch_size": 4, **options})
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
