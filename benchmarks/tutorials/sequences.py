"""Recurrent networks and word vectors."""

import numpy as np

from benchmarks.tutorials.lesson import Digits

__all__ = ["bidirectional_rnn", "character_model", "rnn_of_varying_length", "word_vectors"]


def _classify(tf, lesson, features, labels, feeds):
    logits = tf.matmul(features, tf.get_variable("out", [features.shape[1], labels.shape[1]]))
    loss = tf.losses.softmax_cross_entropy(labels, logits)
    train = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        losses = [sess.run([loss, train], feed)[0] for feed in feeds]
    return losses, [(v.name, v.shape.as_list()) for v in tf.global_variables()]


def bidirectional_rnn(tf, lesson):
    digits = Digits()
    x, labels = tf.placeholder("float", [None, 784]), tf.placeholder("float", [None, 10])
    rows = tf.unstack(tf.reshape(x, [-1, 28, 28]), 28, 1)
    cells = [tf.nn.rnn_cell.BasicLSTMCell(128, forget_bias=1.0) for _ in range(2)]
    outputs, _, _ = tf.nn.static_bidirectional_rnn(*cells, rows, dtype=tf.float32)
    feeds = (dict(zip([x, labels], digits.next_batch(128))) for _ in lesson.steps(200))
    return _classify(tf, lesson, outputs[-1], labels, feeds)


def rnn_of_varying_length(tf, lesson):
    random = np.random.default_rng(0)
    x, labels = tf.placeholder("float", [None, 20, 1]), tf.placeholder("float", [None, 2])
    lengths = tf.placeholder(tf.int32, [None])
    outputs, _ = tf.nn.static_rnn(
        tf.nn.rnn_cell.GRUCell(64), tf.unstack(x, 20, 1), dtype=tf.float32, sequence_length=lengths
    )
    outputs = tf.transpose(tf.stack(outputs), [1, 0, 2])
    last = tf.range(0, tf.shape(outputs)[0]) * 20 + (lengths - 1)

    def feed():
        values = random.random((128, 20, 1))
        classes = np.eye(2)[np.int32(values[:, 0, 0] > 0.5)]
        return {x: values, labels: classes, lengths: random.integers(3, 21, 128).tolist()}

    features = tf.gather(tf.reshape(outputs, [-1, 64]), last)
    return _classify(tf, lesson, features, labels, (feed() for _ in lesson.steps(500)))


def character_model(tf, lesson):
    text = np.arange(20_000) ** 2 // 7 % 60
    ids, targets = (tf.placeholder(tf.int32, [None, None]) for _ in range(2))
    keep_prob, cells = tf.placeholder_with_default(1.0, []), tf.nn.rnn_cell
    cell = cells.MultiRNNCell(
        [cells.DropoutWrapper(cells.LSTMCell(128), output_keep_prob=keep_prob) for _ in range(2)]
    )
    first = cell.zero_state(tf.shape(ids)[0], tf.float32)
    inputs = tf.nn.embedding_lookup(tf.get_variable("embedding", [60, 64]), ids)
    outputs, last = tf.nn.dynamic_rnn(cell, inputs, initial_state=first)
    logits = tf.layers.dense(outputs, 60)
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=targets, logits=logits)
    loss, variables = tf.reduce_mean(entropy), tf.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 5)
    train = tf.train.AdamOptimizer(0.002).apply_gradients(zip(gradients, variables))
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        rows, losses = text.reshape(32, -1), []
        state = sess.run(first, {ids: rows})
        for step in lesson.steps(200):
            window = rows[:, step % 20 * 30 :][:, :31]
            feed = {ids: window[:, :-1], targets: window[:, 1:], keep_prob: lesson.keep(0.8)}
            value, state, _ = sess.run([loss, last, train], {**feed, first: state})
            losses.append(value)
        written, state = [0], sess.run(first, {ids: [[0]]})
        for _ in lesson.steps(300):
            scores, state = sess.run([logits, last], {ids: [written[-1:]], first: state})
            written.append(int(scores.argmax()))
    return losses, written, state


def word_vectors(tf, lesson):
    random, words, size = np.random.default_rng(0), 50_000, 128
    centre, context = tf.placeholder(tf.int32, [128]), tf.placeholder(tf.int32, [128, 1])
    with tf.device("/cpu:0"):
        vectors = tf.Variable(tf.random_uniform([words, size], -1.0, 1.0))
        weights = tf.Variable(tf.truncated_normal([words, size], stddev=size**-0.5))
        biases = tf.Variable(tf.zeros([words]))
    fixed = np.arange(64), np.full((128, 1), 0.1, "f"), np.full(64, 0.1, "f")
    losses = tf.nn.nce_loss(
        weights,
        biases,
        context,
        tf.nn.embedding_lookup(vectors, centre),
        num_sampled=64,
        num_classes=words,
        sampled_values=fixed if lesson.equalize else None,
    )
    loss = tf.reduce_mean(losses)
    train = tf.train.GradientDescentOptimizer(1.0).minimize(loss)
    unit = vectors / tf.sqrt(tf.reduce_sum(tf.square(vectors), 1, keep_dims=True))
    similarity = tf.matmul(tf.gather(unit, tf.constant([1, 5, 9])), unit, transpose_b=True)
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        history = []
        for _ in lesson.steps(5000):
            pairs = random.zipf(1.2, (128, 2)) % words
            history.append(sess.run([train, loss], {centre: pairs[:, 0], context: pairs[:, 1:]}))
        return history, similarity.eval()
