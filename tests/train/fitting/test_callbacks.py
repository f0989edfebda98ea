import math
import pickle

import pytest

import tensorstream_jax as ts


class Scripted:
    """A model of three steps an epoch, whose metrics follow a list with one entry for each."""

    def __init__(self, sess, values):
        self.sess, self.x = sess, ts.placeholder("float32", [None])
        self.steps = ts.variable(0, name="steps")
        self.count = self.steps.assign_add(1)
        self.is_validation = ts.placeholder("int32", [])
        self.value = ts.gather(ts.constant(values, "float32"), self.steps // 3 - self.is_validation)
        self.epochs = len(values)
        sess.run(self.steps.initializer)

    def fit(self, *callbacks, **options):
        return ts.train.fit(
            self.sess,
            self.count,
            {self.x: [0] * 3},
            batch_size=1,
            metrics={"error": self.value, "accuracy": -self.value},
            feed_dict={self.is_validation: 0},
            validation_data={self.x: [0]},
            validation_feed_dict={self.is_validation: 1},
            callbacks=callbacks,
            **{"epochs": self.epochs, **options},
        )


def test_callbacks_are_called_in_order_and_can_stop_within_an_epoch(sess):
    model, calls = Scripted(sess, [3, 2, 1]), []

    class Log(ts.train.Callback):
        every = 2

        def on_begin(self, state):
            calls.append("begin")

        def on_steps(self, state):
            calls.append((state.step, model.steps.read_value(), state.metrics["error"]))
            if state.step == 4:
                state.stop()

        def on_end(self, state):
            calls.append("end")

    history = model.fit(
        Log(), lambda state: calls.append((state.epoch, state.metrics["val_error"]))
    )
    assert calls == ["begin", (2, 2, 3), (1, 3), (4, 4, 2), "end"]
    assert history["val_error"] == [3]


@pytest.mark.parametrize(
    ("options", "epochs"),
    [
        ({}, 3),
        ({"patience": 2}, 6),
        ({"patience": 2, "min_delta": 0.6}, 4),
        ({"patience": 3}, 7),
        ({"monitor": "val_accuracy", "patience": 2}, 6),
        ({"mode": "max"}, 2),
    ],
)
def test_early_stopping(sess, options, epochs):
    model = Scripted(sess, [5, 4, 4, 3.5, math.nan, 6, 7, 8])
    history = model.fit(ts.train.EarlyStopping(**{"monitor": "val_error", **options}))
    assert len(history["error"]) == epochs


def test_a_run_that_stopped_early_stays_stopped(sess, tmp_path):
    model, stopping = Scripted(sess, [1, 2, 0, 0]), ts.train.EarlyStopping("error")
    assert model.fit(stopping, checkpoint_dir=tmp_path)["error"] == [1, 2]
    for callbacks, epochs in [([stopping], 4), ([], 2)]:
        with pytest.warns(UserWarning, match="nothing is trained.*after epoch 2"):
            assert model.fit(*callbacks, epochs=epochs, checkpoint_dir=tmp_path)["error"] == [1, 2]


def test_a_resumed_run_is_not_stopped_by_a_metric_that_is_new(sess, tmp_path):
    model = Scripted(sess, [3, 2, 1])
    ts.train.fit(sess, model.count, [{}] * 3, checkpoint_dir=tmp_path)
    history = model.fit(ts.train.EarlyStopping("val_error"), checkpoint_dir=tmp_path)
    assert history["val_error"][1:] == [2, 1]


def test_a_variable_that_cannot_be_saved_is_found_before_any_step(sess, tmp_path):
    model, _ = Scripted(sess, [1]), ts.variable(0.0, name="late")
    best = pickle.loads(pickle.dumps(ts.train.BestCheckpoint(tmp_path, "error")))
    for callbacks, folder in [([best], None), ([], tmp_path)]:
        with pytest.raises(ts.FailedPreconditionError, match="not initialised: 'late'"):
            model.fit(*callbacks, checkpoint_dir=folder)
    assert model.steps.read_value() == 0


def test_a_monitor_needs_a_direction():
    with pytest.raises(ts.ValueError, match="which way 'score' improves"):
        ts.train.EarlyStopping("score")
    with pytest.raises(ts.ValueError, match="mode must be"):
        ts.train.BestCheckpoint("best", mode="lowest")


def test_the_best_checkpoint_is_kept_across_calls(sess, tmp_path):
    model = Scripted(sess, [3, 1, 2, 4, 5])
    best = ts.train.BestCheckpoint(tmp_path, "val_error")
    model.fit(best, epochs=3)
    model.fit(best, epochs=2)
    assert model.steps.read_value() == 15
    ts.train.Saver().restore(sess, tmp_path)
    assert model.steps.read_value() == 6


def test_the_best_is_restored_after_a_resumed_run_too(sess, tmp_path):
    model = Scripted(sess, [3, 1, 2, 4, 5])
    for epochs in (3, 5):
        best = ts.train.BestCheckpoint(tmp_path / "best", "val_error", restore=True)
        history = model.fit(best, epochs=epochs, checkpoint_dir=tmp_path / "last")
        assert history["val_error"] == [3, 1, 2, 4, 5][:epochs]
        assert model.steps.read_value() == 6


def test_tensorboard_gets_both_curves(sess, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    Scripted(sess, [3, 2]).fit(ts.train.TensorBoard(tmp_path, every=2))
    curves = {
        run: events.EventAccumulator(str(tmp_path / run)).Reload().Scalars("error")
        for run in ("train", "validation")
    }
    assert [(e.step, e.value) for e in curves["validation"]] == [(3, 3), (6, 2)]
    assert {e.step: e.value for e in curves["train"]} == {2: 3, 3: 3, 4: 2, 6: 2}
