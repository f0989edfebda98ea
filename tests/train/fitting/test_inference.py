import numpy as np
import pytest

import tensorstream_jax as ts

ROWS = np.arange(14, dtype=np.float32).reshape(7, 2) ** 2


@pytest.fixture
def x():
    return ts.placeholder("float32", [None, 2], name="x")


def both_forms(x):
    return {x: ROWS}, [{x: part} for part in np.split(ROWS, [1, 5])]


def test_every_row_counts_equally(sess, x):
    for data in both_forms(x):
        found = ts.train.evaluate(sess, {"mean": ts.reduce_mean(x)}, data, batch_size=3)
        assert found == {"mean": pytest.approx(ROWS.mean())}


def test_predictions_are_joined_in_order(sess, x):
    shift = ts.placeholder("float32", [])
    fetches = {"shifted": x + shift, "more": (ts.argmax(x, 1), "x")}
    for data in both_forms(x):
        found = ts.train.predict(sess, fetches, data, batch_size=3, feed_dict={shift: 1})
        np.testing.assert_array_equal(found["shifted"], ROWS + 1, strict=True)
        assert found["more"][0].tolist() == [1] * 7
        np.testing.assert_array_equal(found["more"][1], ROWS)


def test_what_has_no_row_for_each_row_is_refused(sess, x):
    for fetch, cause in [
        (ts.reduce_mean(x), r"shape \[\] for a batch of 3 rows"),
        (ts.transpose(x), r"shape \[2, 3\] for a batch of 3 rows"),
        (x @ ts.transpose(x), "cannot be joined"),
        ([], "nothing to fetch"),
    ]:
        with pytest.raises(ts.ValueError, match=cause):
            ts.train.predict(sess, fetch, {x: ROWS}, batch_size=3)


def test_streaming_metrics_count_each_pass_apart(sess, x):
    mean = ts.metrics.mean(x)
    metrics, seen = {"mean": mean}, []

    class Peek(ts.train.Callback):
        every = 2

        def on_steps(self, state):
            seen.append(ts.train.evaluate(sess, metrics, {x: [[1, 3]]}))

    options = {"batch_size": 3, "epochs": 2, "validation_data": {x: -ROWS}, "callbacks": [Peek()]}
    history = ts.train.fit(sess, [], {x: ROWS}, metrics=metrics, **options)
    assert history == {"mean": [ROWS.mean()] * 2, "val_mean": [-ROWS.mean()] * 2}
    assert seen == [{"mean": 2}] * 3
