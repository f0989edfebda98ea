"""Whole jobs that are full of new work, as graph code that we and TensorFlow both run.

Each takes the library and its sizes, and returns a number that the two must agree on.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.backends.graph_code import GraphTrainer, Library, Tensor
from benchmarks.models import MODELS, Model


def expressions(tf: Library, count: int = 60, size: int = 4) -> float:
    """Different expressions of five ops on fed matrices, each run once."""
    links: list[Callable[[Tensor, Tensor], Tensor]] = [
        tf.add,
        tf.subtract,
        tf.multiply,
        tf.matmul,
        tf.maximum,
        lambda a, _: tf.tanh(a),
        lambda a, _: tf.sigmoid(a),
        lambda a, _: tf.square(a),
        lambda a, _: tf.transpose(a),
        lambda a, _: tf.nn.softmax(a),
    ]
    rng, session, total = np.random.default_rng(0), tf.Session(), 0.0
    x, y = (tf.placeholder(tf.float32, [size, size]) for _ in range(2))
    feeds = dict(zip((x, y), rng.random((2, size, size), np.float32) / size))
    for _ in range(count):
        result = x
        for link in rng.choice(len(links), 5):
            result = links[link](result, y)
        total += float(np.tanh(session.run(result, feed_dict=feeds)).mean())
    return total


def initializers(tf: Library, count: int = 20, width: int = 200) -> float:
    """Random variables of different shapes and scales. Returns the first one's deviation."""
    recipes = itertools.cycle(
        [
            lambda shape: tf.truncated_normal(shape, stddev=math.sqrt(2 / shape[0])),
            lambda shape: tf.random_normal(shape, stddev=math.sqrt(1 / shape[0])),
            lambda shape: tf.random_uniform(shape, minval=-1 / shape[0], maxval=1 / shape[0]),
        ]
    )
    variables = [
        tf.get_variable(f"weight_{i}", initializer=recipe([width + 7 * i, width + 10 * i]))
        for i, recipe in zip(range(count), recipes)
    ]
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return float(session.run(variables[0]).std())


def layers(tf: Library, depth: int = 8, width: int = 64, batch: int = 32) -> float:
    """Dense layers: fetch each one's output, then its gradient, once."""
    rng = np.random.default_rng(0)
    outputs = [tf.placeholder(tf.float32, [None, width])]
    for i in range(depth):
        outputs.append(tf.tanh(_dense(tf, rng, f"layer_{i}", outputs[-1], width, width)))
    loss, session = tf.reduce_mean(tf.square(outputs[-1])), tf.Session()
    session.run(tf.global_variables_initializer())
    feeds = {outputs[0]: rng.random((batch, width), np.float32)}
    fetches = [*outputs[1:], *(tf.gradients(loss, [y])[0] for y in outputs[1:])]
    return sum(float(abs(session.run(fetch, feed_dict=feeds)).sum()) for fetch in fetches)


def growing(tf: Library, length: int = 64, width: int = 64, blocks: int = 2) -> float:
    """Causal attention blocks on a sequence that grows by one token at each run."""
    rng, vocabulary, heads = np.random.default_rng(0), 100, 4
    tokens = tf.placeholder(tf.int32, [None])
    count = tf.shape(tokens)[0]
    x = tf.gather(_weight(tf, rng, "tokens", vocabulary, width), tokens)
    x += _weight(tf, rng, "positions", length, width)[:count]
    positions = tf.range(count)
    hidden = tf.cast(positions[:, None] < positions[None, :], tf.float32) * -1e9

    def normalized(x: Tensor) -> Tensor:
        mean, variance = tf.nn.moments(x, [1], keep_dims=True)
        return (x - mean) * tf.rsqrt(variance + 1e-5)

    def by_head(name: str, x: Tensor) -> Tensor:
        projected = _dense(tf, rng, name, x, width, width)
        return tf.transpose(tf.reshape(projected, [-1, heads, width // heads]), [1, 0, 2])

    for block in range(blocks):
        inputs = normalized(x)
        queries, keys, values = (by_head(f"{role}_{block}", inputs) for role in "qkv")
        scores = tf.matmul(queries, keys, transpose_b=True) / math.sqrt(width // heads)
        mixed = tf.transpose(tf.matmul(tf.nn.softmax(scores + hidden), values), [1, 0, 2])
        x += _dense(tf, rng, f"out_{block}", tf.reshape(mixed, [-1, width]), width, width)
        wide = tf.nn.relu(_dense(tf, rng, f"up_{block}", normalized(x), width, 4 * width))
        x += _dense(tf, rng, f"down_{block}", wide, 4 * width, width)
    next_token = tf.nn.softmax(_dense(tf, rng, "head", normalized(x), width, vocabulary))[-1]
    session, text = tf.Session(), rng.integers(vocabulary, size=length, dtype=np.int32)
    session.run(tf.global_variables_initializer())
    ends = range(1, length + 1)
    return sum(float(session.run(next_token, feed_dict={tokens: text[:n]}).max()) for n in ends)


def training(tf: Library, model: Model, steps: int) -> float:
    """Build, initialize at random, and train. Returns how many steps had a finite loss."""
    trainer, (inputs, labels) = GraphTrainer(tf, model, None), model.data()
    results: list[Any] = [
        trainer.step(inputs[step % model.steps], labels[step % model.steps])
        for step in range(steps)
    ]
    trainer.wait()
    return sum(all(np.isfinite(value).all() for value in result[1:]) for result in results)


def batch_sizes(tf: Library, count: int = 40) -> float:
    """Training steps of the mlp, each on a batch of another size. Returns the last loss."""
    model = MODELS["mlp"]
    trainer, (inputs, labels) = GraphTrainer(tf, model, model.initial_weights()), model.data()
    sizes = range(model.batch - count, model.batch)
    results: list[Any] = [trainer.step(inputs[0, :size], labels[0, :size]) for size in sizes]
    return float(results[-1][1])


def _weight(tf: Library, rng: np.random.Generator, name: str, rows: int, columns: int) -> Tensor:
    value = rng.normal(size=(rows, columns)).astype(np.float32) / math.sqrt(rows)
    return tf.get_variable(name, initializer=tf.constant(value))


def _dense(
    tf: Library, rng: np.random.Generator, name: str, x: Tensor, inputs: int, outputs: int
) -> Tensor:
    bias = tf.get_variable(f"{name}_bias", initializer=tf.zeros([outputs]))
    return tf.matmul(x, _weight(tf, rng, name, inputs, outputs)) + bias
