"""Regression, and classifiers of images."""

import numpy as np

from benchmarks.tutorials.lesson import Digits

__all__ = [
    "conv_net", "layers_and_datasets", "linear_regression", "nearest_neighbour",
    "perceptron_with_summaries", "softmax_regression",
]  # fmt: skip


def linear_regression(tf, lesson):
    xs = np.linspace(3, 10, 17)
    ys = 0.25 * xs + 0.8 + np.sin(7 * xs) / 4
    x, y = tf.placeholder("float"), tf.placeholder("float")
    slope, offset = tf.Variable(0.5, name="slope"), tf.Variable(-0.5, name="offset")
    cost = tf.reduce_sum(tf.pow(tf.add(tf.multiply(x, slope), offset) - y, 2)) / (2 * len(xs))
    train = tf.train.GradientDescentOptimizer(0.01).minimize(cost)
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        for _ in lesson.steps(1000):
            for one_x, one_y in zip(xs, ys):
                sess.run(train, feed_dict={x: one_x, y: one_y})
        return sess.run(cost, {x: xs, y: ys}), sess.run(slope), offset.eval()


def nearest_neighbour(tf, lesson):
    digits = Digits(5200)
    known, asked = tf.placeholder("float", [None, 784]), tf.placeholder("float", [784])
    distance = tf.reduce_sum(tf.abs(tf.add(known, tf.negative(asked))), reduction_indices=1)
    nearest = tf.arg_min(distance, 0)
    with tf.Session() as sess:
        return [
            sess.run(nearest, {known: digits.images[:5000], asked: digits.images[5000 + i]})
            for i in lesson.steps(200)
        ]


def softmax_regression(tf, lesson):
    digits, sess = Digits(), tf.InteractiveSession()
    x, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.float32, [None, 10])
    y = tf.nn.softmax(tf.matmul(x, tf.Variable(tf.zeros([784, 10]))) + tf.Variable(tf.zeros([10])))
    entropy = tf.reduce_mean(-tf.reduce_sum(labels * tf.log(y), reduction_indices=[1]))
    train = tf.train.GradientDescentOptimizer(0.5).minimize(entropy)
    lesson.initialize(tf, sess)
    for _ in lesson.steps(1000):
        train.run(dict(zip([x, labels], digits.next_batch(100))))
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(y, 1), tf.argmax(labels, 1)), "float"))
    feed = {x: digits.images, labels: digits.labels}
    results = accuracy.eval(feed), entropy.eval(feed), str(y)
    sess.close()
    return results


def perceptron_with_summaries(tf, lesson):
    digits = Digits()
    x = tf.placeholder(tf.float32, [None, 784], name="images")
    labels = tf.placeholder(tf.float32, [None, 10], name="labels")

    def layer(inputs, size, name):
        with tf.name_scope(name):
            w = tf.Variable(tf.random_normal([int(inputs.shape[1]), size], stddev=0.1), name="w")
            tf.summary.histogram("weights", w)
            return tf.matmul(inputs, w) + tf.Variable(tf.constant(0.1, shape=[size]), name="b")

    logits = layer(tf.nn.relu(layer(tf.nn.relu(layer(x, 256, "first")), 256, "second")), 10, "out")
    with tf.name_scope("loss"):
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    with tf.name_scope("train"):
        train = tf.train.AdamOptimizer(0.001).minimize(loss)
    tf.summary.scalar("loss", loss)
    merged, saver, losses = tf.summary.merge_all(), tf.train.Saver(), []
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        writer = tf.summary.FileWriter(str(lesson.folder / "logs"), graph=tf.get_default_graph())
        for step in lesson.steps(1000):
            feed = dict(zip([x, labels], digits.next_batch(100)))
            _, value, summary = sess.run([train, loss, merged], feed)
            writer.add_summary(summary, step)
            losses.append(value)
            if step % 100 == 0:
                saver.save(sess, str(lesson.folder / "model.ckpt"), global_step=step)
    with tf.Session() as sess:
        saver.restore(sess, tf.train.get_checkpoint_state(str(lesson.folder)).model_checkpoint_path)
        return losses, sess.run(logits, feed), [v.name for v in tf.global_variables()]


def conv_net(tf, lesson):
    digits = Digits(500)
    x, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.float32, [None, 10])
    keep_prob = tf.placeholder(tf.float32)

    def weights(*shape):
        return tf.Variable(tf.truncated_normal(shape, stddev=0.1))

    net = tf.reshape(x, shape=[-1, 28, 28, 1])
    for channels in (32, 64):
        kernel = weights(5, 5, net.get_shape().as_list()[-1], channels)
        net = tf.nn.bias_add(tf.nn.conv2d(net, kernel, [1, 1, 1, 1], "SAME"), weights(channels))
        net = tf.nn.max_pool(tf.nn.relu(net), [1, 2, 2, 1], [1, 2, 2, 1], padding="SAME")
    net = tf.nn.relu(tf.matmul(tf.reshape(net, [-1, 7 * 7 * 64]), weights(7 * 7 * 64, 1024)))
    logits = tf.matmul(tf.nn.dropout(net, keep_prob), weights(1024, 10))
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels=labels, logits=logits))
    train = tf.train.AdamOptimizer(1e-4).minimize(loss)
    accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1))))
    reports = []
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        for step in lesson.steps(200):
            feed = dict(zip([x, labels], digits.next_batch(50)))
            sess.run(train, {**feed, keep_prob: lesson.keep(0.5)})
            if step % 10 == 2:
                reports.append(sess.run([loss, accuracy], {**feed, keep_prob: 1.0}))
        return reports, accuracy.eval({x: digits.images, labels: digits.labels, keep_prob: 1})


def layers_and_datasets(tf, lesson):
    digits = Digits()
    images, classes = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int32, [None])
    data = tf.data.Dataset.from_tensor_slices((images, classes))
    data = data.shuffle(1 if lesson.equalize else 1000).batch(50).repeat()
    iterator = data.make_initializable_iterator()
    x, y = iterator.get_next()
    training = tf.placeholder_with_default(False, [])
    net = tf.reshape(x, [-1, 28, 28, 1])
    for filters in (16, 32):
        net = tf.layers.conv2d(net, filters, 3, padding="same", use_bias=False)
        net = tf.nn.relu(tf.layers.batch_normalization(net, training=training, momentum=0.9))
        net = tf.layers.max_pooling2d(net, 2, 2)
    net = tf.layers.dropout(tf.layers.flatten(net), 1 - lesson.keep(0.7), training=training)
    logits = tf.layers.dense(net, 10)
    loss = tf.losses.sparse_softmax_cross_entropy(labels=y, logits=logits)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
    accuracy = tf.metrics.accuracy(labels=y, predictions=tf.argmax(logits, axis=1))[1]
    with tf.Session() as sess:
        lesson.initialize(tf, sess)
        sess.run(iterator.initializer, {images: digits.images, classes: digits.classes})
        losses = [sess.run([train, loss], {training: True})[1] for _ in lesson.steps(600)]
        return losses, sess.run([accuracy, loss], {x: digits.images, y: digits.classes})
