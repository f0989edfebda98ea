"""Add what `compat.v1`'s Saver writes: a checkpoint under a prefix, with its `.meta` file."""

from pathlib import Path

import numpy as np

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf


def record_prefix(release):
    with tf.Graph().as_default(), tf.Session() as sess:
        w = tf.get_variable("layer/w", initializer=np.ones(1100, np.float32))
        rows = tf.gather(w, tf.placeholder(tf.int32, name="ids"), name="rows")
        rows.set_shape([2])
        tf.add_to_collection("losses", loss := tf.reduce_sum(rows**2, name="loss"))
        train = tf.train.GradientDescentOptimizer(0.25).minimize(loss)
        saver = tf.train.Saver({"key": w}, save_relative_paths=True)
        sess.run(w.initializer)
        sess.run(train, {"ids:0": [0, 1]})
        saver.save(sess, release / "prefix/model", global_step=1)


if __name__ == "__main__":
    record_prefix(Path(__file__).parent / ts.__version__)
