"""Train a small convolutional network on handwritten digits, then freeze it and read a PNG.

By default this uses the 5,000 MNIST images that the mlxtend package ships. MNIST is by Yann
LeCun, Corinna Cortes and Christopher Burges. Run it again with the same --folder to resume.
"""

import argparse
import gzip
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mlxtend.data import mnist_data

import tensorstream_jax as ts

BATCH_SIZE = 100


class Digits(NamedTuple):
    images: np.ndarray  # [count, 28, 28, 1], from 0 to 255.
    labels: np.ndarray


def bundled_digits() -> tuple[Digits, Digits]:
    """4,000 digits to train on and 1,000 held out. They come sorted, so take every fifth."""
    pixels, labels = mnist_data()
    images = pixels.reshape(-1, 28, 28, 1).astype(np.uint8)
    held_out = np.arange(len(labels)) % 5 == 0
    return Digits(images[~held_out], labels[~held_out]), Digits(images[held_out], labels[held_out])


def read_idx(folder: Path, stem: str) -> np.ndarray:
    path = next((path for path in sorted(folder.glob(f"{stem}*ubyte*")) if path.is_file()), None)
    if path is None:
        raise SystemExit(f"{folder} has no IDX file whose name starts with {stem}")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (EOFError, IndexError, ValueError, gzip.BadGzipFile):
        raise SystemExit(f"{path} is truncated, or not an IDX file") from None


def idx_digits(folder: Path) -> tuple[Digits, Digits]:
    training, held_out = (
        Digits(read_idx(folder, f"{part}-images")[..., None], read_idx(folder, f"{part}-labels"))
        for part in ("train", "t10k")
    )
    return training, held_out


def weights(name: str, shape: list[int]) -> tuple[ts.Variable, ts.Variable]:
    with ts.variable_scope(name):
        kernel = ts.truncated_normal_initializer(stddev=0.1)
        return (
            ts.get_variable("kernel", shape=shape, initializer=kernel),
            ts.get_variable("bias", shape=shape[-1:], initializer=ts.constant_initializer(0.1)),
        )


def network(images: ts.Tensor, keep_prob: ts.Tensor) -> ts.Tensor:
    """The logits of the ten digits."""
    h = images / 255.0
    for number, (size, features, stride) in enumerate([(6, 4, 1), (5, 8, 2), (4, 12, 2)]):
        kernel, bias = weights(f"conv{number}", [size, size, h.shape[-1], features])
        h = ts.nn.relu(ts.nn.conv2d(h, kernel, [1, stride, stride, 1], "SAME") + bias)
    kernel, bias = weights("hidden", [7 * 7 * 12, 200])
    h = ts.nn.dropout(ts.nn.relu(ts.reshape(h, [-1, 7 * 7 * 12]) @ kernel + bias), keep_prob)
    kernel, bias = weights("logits", [200, 10])
    return h @ kernel + bias


def train(
    training: Digits,
    held_out: Digits,
    folder: Path,
    epochs: int,
    devices: str | None,
    precision: str,
) -> float:
    """Train on from the folder's checkpoint, if it has one. Returns the held-out accuracy."""
    ts.set_random_seed(0)
    images = ts.placeholder("float32", [None, 28, 28, 1], name="images")
    labels = ts.placeholder("int32", [None], name="labels")
    keep_prob = ts.placeholder("float32", [], name="keep_prob")
    logits = network(images, keep_prob)
    digit = ts.argmax(logits, 1, name="digit")
    accuracy = ts.reduce_mean(ts.cast(ts.equal(digit, labels), "float32"))
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    step = ts.train.create_global_step()
    rate = ts.train.exponential_decay(0.004, step, decay_steps=400, decay_rate=0.5)
    train_op = ts.train.AdamOptimizer(rate).minimize(loss, global_step=step)
    saver = ts.train.Saver(max_to_keep=2)

    with ts.session(devices=devices, precision=precision) as sess:
        if ts.train.latest_checkpoint(folder):
            saver.restore(sess, folder)
            print(f"resuming at step {sess.run(step)}")
        else:
            sess.run(ts.global_variables_initializer())
        ts.train.fit(
            sess,
            train_op,
            {images: training.images, labels: training.labels},
            batch_size=BATCH_SIZE,
            epochs=epochs,
            metrics={"loss": loss, "accuracy": accuracy},
            feed_dict={keep_prob: 0.6},
            seed=sess.run(step),
        )
        saver.save(sess, folder, global_step=step)
        ts.Freezer().convert(sess, folder, folder / "frozen.yaml", outputs=["digit"])
        score = sess.run(accuracy, {images: held_out.images, labels: held_out.labels, keep_prob: 1})
        print(f"step {sess.run(step)}: {score:.1%} right on {len(held_out.labels)} held-out digits")
    return float(score)


def classify(frozen: Path, png: Path) -> int:
    """The digit in a PNG file, light on dark, according to the frozen model alone."""
    graph = ts.YamlLoader(ts.graph()).load_from_file(frozen)
    with graph.as_default(), ts.session() as sess:
        image = ts.image.decode_png(png.read_bytes(), 1, "float32", new_shape=[28, 28])
        return int(sess.run(graph["digit"], feed_dict={"images": image[None], "keep_prob": 1})[0])


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=15, help="passes over the data in this run")
    parser.add_argument("--data", type=Path, help="a folder with MNIST's four IDX files")
    parser.add_argument("--folder", type=Path, help="keep the checkpoint and the frozen model here")
    parser.add_argument("--devices", help="a device string, or 'all' to share each batch")
    parser.add_argument("--precision", default="float32", help="such as 'mixed_bfloat16'")
    parser.add_argument("--png", type=Path, help="the image to read; by default a held-out digit")
    options = parser.parse_args(arguments)
    if options.png and not options.png.is_file():
        parser.error(f"there is no file {options.png}")

    training, held_out = idx_digits(options.data) if options.data else bundled_digits()
    with tempfile.TemporaryDirectory() as scratch, ts.graph().as_default():
        folder = options.folder or Path(scratch)
        score = train(
            training, held_out, folder, options.epochs, options.devices, options.precision
        )
        png = options.png
        if png is None:
            png = folder / f"a-{held_out.labels[0]}.png"
            png.write_bytes(ts.image.encode_png(held_out.images[0]).eval())
        print(f"the frozen model reads {png.name} as {classify(folder / 'frozen.yaml', png)}")
    return score


if __name__ == "__main__":
    main()
