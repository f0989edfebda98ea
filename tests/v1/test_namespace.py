"""What the namespace leaves out, and what it does not import."""

import subprocess
import sys
from operator import attrgetter

import pytest

import tensorstream_jax.compat.v1 as tf


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("estimator", "tf.layers"),
        ("keras", "tf.layers"),
        ("contrib", "tf.nn.rnn_cell"),
        ("FIFOQueue", "from_generator"),
        ("train.start_queue_runners", "from_generator"),
        ("train.AdamOptimiser", "nearest names are AdamOptimizer"),
        ("nn.ctc_loss", "from_jax"),
    ],
)
def test_a_missing_name_says_what_to_use(name, advice):
    with pytest.raises(AttributeError, match=f"tf.{name} is not in .*{advice}"):
        attrgetter(name)(tf)


def test_so_does_a_missing_method():
    with pytest.raises(AttributeError, match=r"Session\.partial_run is not in .*a second run"):
        tf.Session().partial_run()
    with pytest.raises(AttributeError, match=r"gradient_override_map is not in .*from_jax"):
        tf.Graph().gradient_override_map({})
    with pytest.raises(AttributeError, match=r"Dataset\.window is not in .*from_generator"):
        tf.data.Dataset.range(3).window(2)


@pytest.mark.parametrize("statement", ["from {} import keras", "from {}.contrib import rnn"])
def test_so_does_an_import(statement):
    with pytest.raises(ImportError, match="is left out; use"):
        exec(statement.format(tf.__name__))


@pytest.mark.second_process
def test_training_and_saving_import_no_tensorflow(tmp_path):
    program = f"""
import sys, tensorstream_jax.compat.v1 as tf
loss = tf.Variable(1.0) ** 2
train, summary = tf.train.AdamOptimizer().minimize(loss), tf.summary.scalar("loss", loss)
with tf.Session() as sess:
    tf.global_variables_initializer().run()
    writer = tf.summary.FileWriter({str(tmp_path)!r}, sess.graph_def)
    writer.add_summary(sess.run([train, summary])[1])
    tf.train.Saver().save(sess, {str(tmp_path / "model")!r})
print([name for name in sys.modules if name.partition(".")[0] in ("tensorflow", "keras")])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("[]\n", 0), done.stderr


def test_a_summary_does_not_cut_a_step_into_stages(compilations):
    w = tf.Variable([1.0, 2.0])
    train = tf.train.GradientDescentOptimizer(0.1).minimize(w * w)
    summary = tf.summary.histogram("w", w * 2)
    with tf.Session() as sess:
        w.initializer.run()
        compilations.clear()
        written = tf.Summary.FromString(sess.run([train, summary])[1])
        assert (written.value[0].histo.sum, len(compilations)) == (6, 1)
        with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
            sess.run(summary, {w: [float("nan"), 1]})
