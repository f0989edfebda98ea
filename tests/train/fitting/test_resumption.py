import functools

import numpy as np
import pytest
import yaml

import tensorstream_jax as ts

ROWS = np.random.default_rng(0).normal(size=(11, 3)).astype(np.float32)


class Crash(ts.train.Callback):
    def __init__(self, step):
        self.every = step

    def on_steps(self, state):
        raise KeyboardInterrupt


class Model:
    """With dropout, in a graph and a session of its own, as a new process would make it."""

    def __init__(self):
        ts.Graph.create_default()
        ts.set_random_seed(7)
        self.x = ts.placeholder("float32", [None, 3], name="x")
        self.w = ts.get_variable("w", shape=[3, 3])
        self.loss = ts.reduce_mean((ts.nn.dropout(self.x, 0.5) @ self.w - self.x) ** 2)
        self.train = ts.train.MomentumOptimizer(0.1, 0.9).minimize(self.loss)
        self.metrics = {"loss": self.loss, "mean": ts.metrics.mean(self.x)}
        self.sess = ts.session()
        self.sess.run(ts.global_variables_initializer())

    def fit(self, **options):
        options = {**FORMS["arrays"], "epochs": 3, "metrics": self.metrics, **options}
        history = ts.train.fit(self.sess, self.train, validation_data=[{"x": ROWS}], **options)
        return history, self.w.read_value().tobytes()


def shuffled(number):
    rows = np.random.default_rng(number).permutation(ROWS)
    return ({"x": batch} for batch in np.split(rows[:9], 3))


FORMS = {
    "arrays": {"data": {"x": ROWS}, "batch_size": 3},
    "passes": {"data": shuffled, "batch_size": None},
    "stream": {"data": shuffled, "batch_size": None, "steps_per_epoch": 4},
}


@pytest.mark.parametrize(
    ("form", "crashes"),
    [
        ("arrays", [7]),
        ("stream", [8]),
        pytest.param("arrays", [1, 4, 5, 8, 9, 12], marks=pytest.mark.slow),
        pytest.param("passes", [2, 4, 6, 9], marks=pytest.mark.slow),
    ],
)
def test_a_resumed_fit_ends_with_the_same_bits(tmp_path, form, crashes):
    options = {**FORMS[form], "checkpoint_dir": tmp_path, "checkpoint_steps": 1}
    for step in crashes:
        with pytest.raises(KeyboardInterrupt):
            Model().fit(callbacks=[Crash(step)], **options)
    assert Model().fit(**options) == Model().fit(**FORMS[form])


def test_a_fit_within_a_callback_is_resumed_too(tmp_path):
    def run(*callbacks, **options):
        ts.Graph.create_default()
        x, digest, sess = ts.placeholder("int64", [None]), ts.variable(np.int64(0)), ts.session()
        train = digest.assign((digest * 31 + x[0]) % 1000003)
        fit = functools.partial(ts.train.fit, sess, train, {x: range(4)}, batch_size=1, seed=0)

        class Inner(ts.train.Callback):
            every = 2

            def on_steps(self, state):
                fit()

        sess.run(digest.initializer)
        fit(epochs=2, callbacks=[Inner(), *callbacks], **options)
        return digest.read_value()

    with pytest.raises(KeyboardInterrupt):
        run(Crash(3), checkpoint_dir=tmp_path, checkpoint_steps=1)
    assert run(checkpoint_dir=tmp_path) == run()


@pytest.mark.slow
def test_a_saver_of_ones_own_resumes_within_an_epoch(tmp_path):
    class SaveAndStop(ts.train.Callback):
        every = 6

        def on_steps(self, state):
            ts.train.Saver().save(state.session, tmp_path)
            state.stop()

    Model().fit(callbacks=[SaveAndStop()])
    resumed = Model()
    ts.train.Saver().restore(resumed.sess, tmp_path)
    history, weights = resumed.fit(epochs=2)
    whole_history, whole_weights = Model().fit()
    assert (history["loss"], weights) == (whole_history["loss"][1:], whole_weights)


@pytest.mark.slow
def test_other_batches_start_the_epoch_again(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Model().fit(callbacks=[Crash(7)], checkpoint_dir=tmp_path, checkpoint_steps=1)
    with pytest.warns(UserWarning, match="epoch 2 starts again"):
        history, _ = Model().fit(batch_size=11, checkpoint_dir=tmp_path)
    assert history["mean"] == pytest.approx([ROWS.mean()] * 3)


def test_a_part_of_a_checkpoint_brings_no_position_along(sess, tmp_path):
    ts.set_random_seed(0)
    x, seen, body = ts.placeholder("int32", []), ts.variable(0), ts.variable(0)
    noise, batches = ts.random_normal([]), [{x: 1}, {x: 10}, {x: 100}]
    train, start = seen.assign_add(x), ts.global_variables_initializer()
    _, first = sess.run(start, noise)
    with pytest.raises(KeyboardInterrupt):
        ts.train.fit(
            sess, train, batches, callbacks=[Crash(3)], checkpoint_dir=tmp_path, checkpoint_steps=1
        )
    other = ts.session()
    other.run(start)
    ts.train.Saver([body]).restore(other, tmp_path)
    ts.train.fit(other, train, batches)
    assert (seen.read_value(), other.run(noise)) == (111, first)


def test_weights_that_are_nan_replace_no_checkpoint(sess, tmp_path):
    x, w = ts.placeholder("float32", [None]), ts.variable(1.0, name="w")
    train = ts.train.GradientDescentOptimizer(1).minimize(ts.reduce_sum(ts.sqrt(w * x)))
    sess.run(w.initializer)
    options = {"batch_size": 1, "shuffle": False, "checkpoint_dir": tmp_path, "checkpoint_steps": 1}
    with pytest.raises(ts.InvalidArgumentError, match="step 1: 'w' holds NaN"):
        ts.train.fit(sess, train, {x: [1, 0]}, **options)
    ts.train.Saver().restore(sess, tmp_path)
    best = ts.train.BestCheckpoint(tmp_path, "loss")
    with pytest.raises(ts.InvalidArgumentError, match="step 0: 'w' holds NaN"):
        ts.train.fit(sess, train, [{x: [0]}], metrics={"loss": w}, callbacks=[best])
    assert ts.train.load_variable(tmp_path, "w") == 0.5


def saved_after_two_draws(folder, seed):
    """A noise op, a Saver, the session that saved, and the two draws that it made next."""
    ts.set_random_seed(seed)
    noise, w, sess = ts.random_normal([]), ts.variable(0), ts.session()
    sess.run(w.initializer)
    saver = ts.train.Saver()
    sess.run_steps(noise, steps=2)
    saver.save(sess, folder)
    return noise, saver, sess, [sess.run(noise), sess.run(noise)]


def test_seeded_draws_go_on_and_go_back_only_on_request(tmp_path):
    noise, saver, _, later = saved_after_two_draws(tmp_path, seed=1)
    sess, drawn = ts.session(), []
    for rewind in (False, False, True):
        saver.restore(sess, tmp_path, rewind=rewind)
        drawn.append(sess.run(noise))
    assert drawn == [*later, later[0]]


def test_a_position_survives_a_session_that_does_not_draw(tmp_path):
    noise, saver, _, later = saved_after_two_draws(tmp_path, seed=1)
    for sess in (ts.session(), ts.session()):
        saver.restore(sess, tmp_path)
        saver.save(sess, tmp_path)
    assert sess.run(noise) == later[0]


def test_unseeded_draws_never_repeat(tmp_path):
    noise, saver, first, later = saved_after_two_draws(tmp_path, seed=None)
    for sess in (first, ts.session()):
        saver.restore(sess, tmp_path, rewind=True)
        assert sess.run(noise) not in later


@pytest.mark.parametrize(
    "progress", [3, {"random_runs": [-1]}, {"shufflers": {"1": {"state": 2}}}, {"fit": {}}]
)
def test_damaged_progress_is_refused(tmp_path, progress):
    _, saver, sess, _ = saved_after_two_draws(tmp_path, seed=1)
    path = tmp_path / "model-.ckpt"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"progress": progress}))
    with pytest.raises(ts.ValueError, match=r"model-\.ckpt: its `progress` is damaged"):
        saver.restore(sess, tmp_path)
