"""Writes `sample/` with TensorFlow itself, so that the other tests need none."""

import contextlib
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

if __name__ == "__main__":
    tf.disable_v2_behavior()
    rows = tf.constant_initializer([[1, 2], [3, 4]])
    tf.get_variable("parts", [4, 2], initializer=rows, partitioner=tf.fixed_size_partitioner(2))
    tf.Variable(np.array([[0.5, 1.5, 2.5]], np.float32), name="layer/w")
    tf.Variable(np.complex64(1j), name="wave")
    with tf.device("/cpu:1"):
        tf.Variable(np.int64(7), name="global_step")
        tf.Variable(["no", "jä"], name="words")
    config = tf.ConfigProto(device_count={"CPU": 2})
    with contextlib.chdir(Path(__file__).parent), tf.Session(config=config) as sess:
        Path("sample").mkdir(exist_ok=True)
        sess.run(tf.global_variables_initializer())
        tf.train.Saver(sharded=True).save(sess, "sample/model", write_meta_graph=False)
