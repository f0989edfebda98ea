"""Eager execution, which TensorFlow lets a process choose only at its start."""

import subprocess
import sys

PROGRAM = """
tf.disable_v2_behavior(), tf.disable_control_flow_v2(), tf.disable_resource_variables()
tf.disable_eager_execution()
print(tf.executing_eagerly())
tf.enable_resource_variables(), tf.enable_eager_execution()
w, unused = tf.Variable([1.0, 2.0], name="w"), tf.Variable(0.0)
print(tf.executing_eagerly(), tf.constant([7, 1]) / 2, int(tf.argmax(w)), w.numpy())
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(w * w)
slopes = tape.gradient(loss, [w, unused])
print(float(loss), slopes[0].numpy(), slopes[1], bool(loss > 4))
optimizer = tf.train.MomentumOptimizer(0.25, 0.5)
optimizer.apply_gradients(zip(slopes, [w, unused]))
optimizer.minimize(lambda: tf.reduce_sum(w), var_list=[w])
print(tf.function(lambda x: x * w)(tf.constant(2.0)))
print(tf.eye(2), [tf.eye(2), tf.constant(0.1)], tf.constant(0.1), w, unused)
print(tf.data.Dataset.range(2).make_one_shot_iterator().next())
"""


def test_an_eager_program_prints_the_same():
    def printed(module):
        command = [sys.executable, "-c", f"import {module}.compat.v1 as tf{PROGRAM}"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert printed("tensorstream_jax") == printed("tensorflow")
