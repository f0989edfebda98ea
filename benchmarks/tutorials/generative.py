"""Autoencoders, adversarial networks and an agent."""

import numpy as np

from benchmarks.tutorials.lesson import Digits

__all__ = ["adversarial_nets", "deep_q_network", "variational_autoencoder"]


def variational_autoencoder(tf, lesson):
    digits = Digits()
    x = tf.placeholder(tf.float32, [None, 784])
    hidden = tf.layers.dense(x, 512, tf.nn.tanh)
    mean, log_variance = tf.split(tf.layers.dense(hidden, 4), 2, axis=1)
    noise = tf.random_normal(tf.shape(mean), 0, 1 - lesson.keep(0.0))
    code = mean + tf.exp(log_variance / 2) * noise
    picture = tf.layers.dense(tf.layers.dense(code, 512, tf.nn.tanh), 784, tf.nn.sigmoid)
    likelihood = x * tf.log(1e-6 + picture) + (1 - x) * tf.log(1e-6 + 1 - picture)
    divergence = tf.square(mean) + tf.exp(log_variance) - 1 - log_variance
    loss = tf.reduce_mean(tf.reduce_sum(divergence, 1) / 2 - tf.reduce_sum(likelihood, 1))
    train = tf.train.RMSPropOptimizer(0.001).minimize(loss)
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        losses = [
            sess.run([train, loss], {x: digits.next_batch(64)[0]}) for _ in lesson.steps(1000)
        ]
        return losses, sess.run(picture, {code: [[0, 0], [1, -1]]})


def adversarial_nets(tf, lesson):
    digits = Digits()

    def generator(noise):
        with tf.variable_scope("generator"):
            net = tf.reshape(tf.layers.dense(noise, 7 * 7 * 32, tf.nn.tanh), [-1, 7, 7, 32])
            net = tf.layers.conv2d_transpose(net, 16, 4, 2, "same", activation=tf.nn.relu)
            return tf.sigmoid(tf.layers.conv2d_transpose(net, 1, 4, 2, "same"))

    def critic(images, reuse=False):
        with tf.variable_scope("critic", reuse=reuse):
            net = tf.layers.conv2d(images, 16, 5, 2, activation=tf.nn.leaky_relu)
            net = tf.layers.average_pooling2d(tf.layers.conv2d(net, 32, 5), 2, 2)
            return tf.layers.dense(tf.layers.flatten(net), 1)

    def entropy(logits, like):
        return tf.reduce_mean(
            tf.nn.sigmoid_cross_entropy_with_logits(labels=like(logits), logits=logits)
        )

    noise, real = tf.placeholder(tf.float32, [None, 32]), tf.placeholder(tf.float32, [None, 784])
    on_real = critic(tf.reshape(real, [-1, 28, 28, 1]))
    on_fake = critic(generator(noise), reuse=True)
    losses = {
        "critic": entropy(on_real, tf.ones_like) + entropy(on_fake, tf.zeros_like),
        "generator": entropy(on_fake, tf.ones_like),
    }
    steps = {
        scope: tf.train.AdamOptimizer(2e-4, 0.5).minimize(
            loss, var_list=tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope)
        )
        for scope, loss in losses.items()
    }
    history = []
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        for _ in lesson.steps(400):
            feed = {real: digits.next_batch(32)[0], noise: digits.random.uniform(-1, 1, (32, 32))}
            history += [sess.run([steps[scope], losses[scope]], feed) for scope in steps]
    return history, [v.name for v in tf.trainable_variables()]


def deep_q_network(tf, lesson):
    random = np.random.default_rng(0)
    state, after = (tf.placeholder(tf.float32, [None, 4], name) for name in ("state", "after"))
    action, reward = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [None])

    def network(x, scope):
        with tf.variable_scope(scope, initializer=tf.random_normal_initializer(0, 0.3)):
            keys = [scope, tf.GraphKeys.GLOBAL_VARIABLES]
            hidden = tf.nn.relu(tf.matmul(x, tf.get_variable("w1", [4, 20], collections=keys)))
            return tf.matmul(hidden, tf.get_variable("w2", [20, 2], collections=keys))

    values, later = network(state, "online"), network(after, "target")
    chosen = tf.gather_nd(values, tf.stack([tf.range(tf.shape(action)[0]), action], axis=1))
    aim = tf.stop_gradient(reward + 0.9 * tf.reduce_max(later, axis=1))
    loss = tf.reduce_mean(tf.squared_difference(aim, chosen))
    train = tf.train.RMSPropOptimizer(0.01).minimize(loss)
    copy = list(map(tf.assign, tf.get_collection("target"), tf.get_collection("online")))
    sess, history = tf.Session(), []
    lesson.initialize(tf, sess)
    for step in lesson.steps(5000):
        states, actions = random.normal(size=(33, 4)), random.integers(2, size=32)
        if step % 100 == 1:
            sess.run(copy)
        feed = {state: states[:-1], after: states[1:], action: actions, reward: states[:-1, 0]}
        history.append((sess.run(values, {state: states[:1]}), sess.run([train, loss], feed)))
    return history
