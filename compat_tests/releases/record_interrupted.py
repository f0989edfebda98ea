"""After `record`, add the checkpoint of a `fit` that has stopped within its second epoch."""

import json
from pathlib import Path

import numpy as np

import tensorstream_jax as ts


def history(**options):
    """Of a seeded model with dropout, in a graph and session of its own."""
    with ts.Graph().as_default(), ts.session() as sess:
        ts.set_random_seed(5)
        x, w = ts.placeholder("float32", [None], name="x"), ts.variable(0.0, name="w")
        loss = ts.reduce_mean((ts.nn.dropout(x, 0.5) * w - x) ** 2)
        train = ts.train.GradientDescentOptimizer(0.1).minimize(loss)
        metrics = {"loss": loss, "w": ts.metrics.mean(w)}
        sess.run(ts.global_variables_initializer())
        data = {x: np.linspace(0, 2, 10)}
        return ts.train.fit(sess, train, data, batch_size=3, epochs=3, metrics=metrics, **options)


class _Stop(ts.train.Callback):
    every = 6

    def on_steps(self, state):
        state.stop()


if __name__ == "__main__":
    folder = Path(__file__).parent / ts.__version__ / "interrupted"
    folder.mkdir()
    history(checkpoint_dir=folder, callbacks=[_Stop()])
    (folder / "history.json").write_text(json.dumps(history(), indent=2) + "\n")
