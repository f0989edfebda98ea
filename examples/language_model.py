"""Train a character-level language model, kill it, resume it, and write text from its frozen file.

    python language_model.py train FOLDER   # Goes on from the folder's checkpoint, if it has one.
    python language_model.py write FOLDER
    python language_model.py                # Both, with a `kill -9` in the middle of training.

The text is the start of Python's language reference, as it comes with the interpreter.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import tensorstream_jax as ts

CHARACTERS, CONTEXT, WIDTH, BATCH_SIZE = 128, 32, 64, 32


def encoded(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8).astype(np.int32)


def windows(length: int) -> np.ndarray:
    """Rows of `CONTEXT` characters and the one after them."""
    text = encoded(" ".join(" ".join(topics.values()).split())[:length])
    return np.lib.stride_tricks.sliding_window_view(text, CONTEXT + 1)[::CONTEXT]


def next_character_logits(characters: ts.Tensor, training: ts.Tensor) -> ts.Tensor:
    """Dilated convolutions, in which no position sees those after it."""
    x = ts.gather(ts.get_variable("embedding", shape=[CHARACTERS, WIDTH]), characters)
    for reach in (1, 2, 4):
        normal = ts.layers.layer_normalization(x)
        mixed = ts.layers.conv1d(normal, WIDTH, 3, padding="causal", dilation_rate=reach)
        x += ts.layers.dropout(ts.nn.relu(mixed), 0.1, training=training)
    return ts.layers.dense(x, CHARACTERS)


def train(folder: Path, length: int, epochs: int) -> None:
    ts.set_random_seed(0)
    rows = np.random.default_rng(0).permutation(windows(length))
    held_out, rows = np.split(rows, [len(rows) // 10])

    x = ts.placeholder("int32", [None, CONTEXT], name="characters")
    y = ts.placeholder("int32", [None, CONTEXT])
    training = ts.placeholder_with_default(False, [])
    logits = next_character_logits(x, training)
    ts.identity(ts.multinomial(logits[:, -1] / 0.7, 1)[:, 0], name="next")
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    step = ts.train.create_global_step()
    rate = ts.train.polynomial_decay(0.01, step, epochs * len(rows) // BATCH_SIZE)
    optimizer = ts.train.AdamWOptimizer(rate, weight_decay=0.01)

    def report(state: ts.train.FitState) -> None:
        print(f"epoch {state.epoch}:", *(f"{k} {v:.3f}" for k, v in state.metrics.items()))

    train_op = optimizer.minimize(loss, global_step=step)
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        history = ts.train.fit(
            sess,
            train_op,
            {x: rows[:, :-1], y: rows[:, 1:]},
            batch_size=BATCH_SIZE,
            epochs=epochs,
            metrics={"loss": loss, "accuracy": ts.metrics.accuracy(y, ts.argmax(logits, 2))},
            feed_dict={training: True},
            validation_data={x: held_out[:, :-1], y: held_out[:, 1:]},
            callbacks=[
                report,
                ts.train.EarlyStopping(patience=2),
                ts.train.BestCheckpoint(folder / "best"),
            ],
            checkpoint_dir=folder / "last",
            checkpoint_steps=25,
            progress=False,
        )
    assert min(history["val_loss"]) < 3, "the model has learned no more than letter frequencies"
    ts.Freezer().convert(None, folder / "best", folder / "frozen.yaml", outputs=["next"])


def write(folder: Path, text: str = "The value of the expression list is ") -> None:
    """Needs the frozen file alone. That has no seed, so each call writes something new."""
    model = ts.YamlLoader(ts.Graph()).load_from_file(folder / "frozen.yaml")
    with ts.session() as sess:
        for _ in range(200):
            feed = {model["characters"]: encoded(text[-CONTEXT:])[None]}
            text += chr(sess.run(model["next"], feed_dict=feed)[0])
    print(text)


def train_until_killed(folder: Path, options: list[str]) -> None:
    with subprocess.Popen([sys.executable, __file__, "train", folder, *options]) as child:
        while not ts.train.latest_checkpoint(folder / "last"):
            assert child.poll() is None, "training has ended without a checkpoint"
            time.sleep(0.01)
        child.kill()
    print(f"killed; going on from step {ts.train.load_variable(folder / 'last', 'global_step')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", nargs="?", choices=["train", "write", "both"], default="both")
    parser.add_argument("folder", nargs="?", type=Path, help="by default, a temporary one")
    parser.add_argument("--length", type=int, default=300_000, help="of the text, in characters")
    parser.add_argument("--epochs", type=int, default=6)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.folder or Path(temporary)
        if given.action == "both":
            train_until_killed(folder, [f"--length={given.length}", f"--epochs={given.epochs}"])
        if given.action != "write":
            train(folder, given.length, given.epochs)
        if given.action != "train":
            write(folder)


if __name__ == "__main__":
    main()
