"""What layers and RNNs do that needs no TensorFlow to check."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax.compat.v1.nn.rnn_cell import BasicRNNCell, GRUCell, LSTMCell, MultiRNNCell

DATA = np.random.default_rng(0).normal(size=(3, 30, 2)).astype(np.float32)


def scans_in(output, x):
    def fn(inputs):
        return function(variables, inputs)

    ts.session().run(ts.global_variables_initializer())
    function, variables = ts.to_jax(output, x)
    return str(jax.make_jaxpr(fn)(DATA)).count(" scan[")


@pytest.mark.parametrize("lengths", [None, [1, 30, 7]])
@pytest.mark.parametrize("is_static", [False, True])
def test_a_stack_of_cells_lowers_to_one_scan(is_static, lengths):
    x, cell = tf.placeholder(tf.float32, [None, 30, 2]), MultiRNNCell([LSTMCell(3), GRUCell(2)])
    rnn, inputs = (tf.nn.static_rnn, tf.unstack(x, axis=1)) if is_static else (tf.nn.dynamic_rnn, x)
    outputs, _ = rnn(cell, inputs, sequence_length=lengths, dtype=tf.float32)
    assert scans_in(outputs, x) == 1
    assert sum(op.name.endswith("/MatMul") for op in tf.get_default_graph().get_operations()) == 2


def test_an_example_stops_at_its_length_in_both_directions():
    with tf.variable_scope("sums", initializer=tf.ones_initializer()):
        cells = BasicRNNCell(1, "linear"), BasicRNNCell(1, "linear")
        x = np.float32([[[1], [2], [4]], [[1], [2], [4]]])
        results = tf.nn.bidirectional_dynamic_rnn(*cells, x, [3, 2], dtype=tf.float32)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        (forward, backward), states = sess.run(results)
    assert forward[..., 0].tolist() == [[1, 3, 7], [1, 3, 0]]
    assert backward[..., 0].tolist() == [[7, 6, 4], [3, 2, 0]]
    assert np.ravel(states).tolist() == [7, 3, 7, 3]


def test_a_scopes_regularizer_reaches_the_weights_of_a_cell():
    with tf.variable_scope("s", initializer=tf.ones_initializer(), regularizer=tf.reduce_sum):
        tf.nn.dynamic_rnn(BasicRNNCell(3), DATA, dtype=tf.float32)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == [15, 0]


def test_a_layer_builds_in_the_graph_of_its_input():
    with tf.Graph().as_default() as graph:
        x = tf.ones([2, 3])
    assert tf.layers.dense(x, 2, name="d").graph is graph
    assert [variable.name for variable in graph.get_collection("variables")] == [
        "d/kernel:0",
        "d/bias:0",
    ]


@pytest.mark.parametrize(
    ("build", "kind", "message"),
    [
        (lambda: tf.layers.dense(DATA, 2, "rleu"), ValueError, "one of elu, .* not 'rleu'"),
        (lambda: tf.layers.dense(DATA), TypeError, "dense: missing .* 'units'"),
        (lambda: tf.layers.conv2d(DATA, 2, 3), ValueError, r"rank 4, not shape \(3, 30, 2\)"),
        (lambda: tf.layers.batch_normalization(DATA, renorm=True), NotImplementedError, "renorm"),
        (lambda: LSTMCell(2, num_unit_shards=2), NotImplementedError, "num_unit_shards"),
        (lambda: tf.nn.dynamic_rnn(GRUCell(2), DATA), ValueError, "initial_state, or the dtype"),
        (lambda: tf.nn.dynamic_rnn(GRUCell, DATA, dtype=tf.float32), TypeError, "not an RNNCell"),
        (
            lambda: tf.nn.dynamic_rnn(GRUCell(2), DATA, [1, 2], dtype=tf.float32),
            ValueError,
            "sequence_length must have one entry for each example",
        ),
    ],
)
def test_errors_name_their_cause(build, kind, message):
    with pytest.raises(kind, match=message):
        build()
