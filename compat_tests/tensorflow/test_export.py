"""TensorFlow runs what we export."""

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.peer import Peer, assert_agree, tf
from tests.formats.graphdef_programs import PROGRAMS, X, check_export


@pytest.mark.parametrize("shape", [[2, 3], None], ids=["shaped", "unshaped"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, shape):
    check_export(PROGRAMS[name], shape, lambda text: Peer(text).run, assert_agree)


@pytest.mark.parametrize(
    "draw",
    [
        lambda n: ts.random_uniform([n], minval=2, maxval=5),
        lambda n: ts.random_uniform([n], dtype="int16", minval=2, maxval=5),
        lambda n: ts.random_normal([n], mean=3, stddev=2),
        lambda n: ts.truncated_normal([n], "float64", mean=3, stddev=2),
        lambda n: ts.glorot_uniform_initializer()([n]) * 100,
        lambda n: ts.multinomial([[0.0, 1.0, 2.0]], n),
        lambda n: ts.random_shuffle(ts.range(n) % 3),
        lambda n: ts.nn.uniform_candidate_sampler([[0]], 1, n, False, 5)[0],
        lambda n: ts.nn.log_uniform_candidate_sampler([[0]], 1, n, True, 2 * n)[2],
        lambda n: ts.nn.dropout(ts.ones([n]), 0.75),
    ],
)
def test_seeded_draws_repeat_and_have_our_distribution(draw, sess):
    ts.set_random_seed(0)
    noise = draw(20_000)
    first, second = (Peer(noise.graph.as_graph_def()).run([noise.name])[0] for _ in range(2))
    ours = sess.run(noise)
    assert first.dtype == ours.dtype
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose([first.mean(), first.std()], [ours.mean(), ours.std()], atol=0.08)


def test_tensorflow_differentiates_a_binary_export(sess, tmp_path):
    weight = ts.variable(X.T, name="w")
    loss = ts.reduce_mean(ts.tanh(ts.matmul(X, weight) / 9), name="loss")
    ts.Pbtext().serialize(tmp_path / "g.pb", loss)
    with tf.Graph().as_default(), tf.Session() as theirs:
        message = tf.GraphDef.FromString((tmp_path / "g.pb").read_bytes())
        y, x = tf.import_graph_def(message, return_elements=["loss:0", "w:0"], name="")
        theirs.run("init")
        sess.run(weight.initializer)
        assert_agree(sess.run(ts.gradients(loss, weight)), theirs.run(tf.gradients(y, x)))


def test_a_write_in_a_group_waits_for_an_earlier_fresh_read():
    v, seen = ts.variable(1.0, name="v"), ts.variable(0.0, name="seen")
    slow = ts.reduce_sum(ts.random_normal([1000, 1000]))
    with ts.control_dependencies([slow]):
        before = v * 1.0
    step = ts.group([seen.assign(before), v.assign(2.0)])
    peer = Peer(step.graph.as_graph_def())
    peer.run(["init"])
    peer.run([step.name])
    assert peer.run(["seen", "v"]) == [1, 2]
