"""Add this release's files: `python -m compat_tests.releases.record`. Never change earlier ones."""

import json
from pathlib import Path

import numpy as np

import tensorstream_jax as ts

FEED = {"x": [[1.0, -2.0, 0.5], [0.0, 3.0, 1.0]], "labels": [1, 0]}


def losses(sess, steps=3):
    """Train the default graph, and return the loss before each step."""
    return [float(sess.run("loss", "train", feed_dict=FEED)[0]) for _ in range(steps)]


def _build():
    ts.set_random_seed(11)
    x = ts.placeholder("float32", [None, 3], name="x")
    labels = ts.placeholder("int32", [None], name="labels")
    with ts.variable_scope("hidden"), ts.device("/cpu:0"):
        w = ts.get_variable("w", initializer=np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4))
    scale = ts.variable(0.5, name="scale", trainable=False)
    ts.variable(["no", "yes"], name="classes", trainable=False)
    left, right = ts.split(ts.nn.elu(ts.matmul(x, w)), 2, axis=1)
    _, logits = ts.while_loop(
        lambda i, _: i < 2, lambda i, t: (i + 1, t + right * scale), [0, left], maximum_iterations=2
    )
    ts.nn.softmax(ts.cond(scale > 0, logits[:, ::-1], logits), name="y")
    errors = ts.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    loss = ts.reduce_mean(errors, name="loss")
    ts.add_to_collection("losses", loss)
    step = ts.train.create_global_step()
    ts.train.AdamOptimizer(0.1).minimize(loss, global_step=step, name="train")


def record(folder):
    folder.mkdir()
    with ts.Graph().as_default() as graph, ts.session() as sess:
        _build()
        ts.train.write_graph(graph, folder, "graph.yaml")
        sess.run(ts.global_variables_initializer())
        expected = {"first_losses": losses(sess), "y": sess.run("y", feed_dict=FEED).tolist()}
        ts.train.Saver().save(sess, folder / "saved", global_step="global_step")
        ts.Freezer().convert(sess, folder / "saved", folder / "frozen.yaml", outputs=["y"])
        expected["later_losses"] = losses(sess)
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    record(Path(__file__).parent / ts.__version__)
