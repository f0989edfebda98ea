"""RNN cells and loops beside TensorFlow's."""

import jax
import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import (
    Static,
    Unnamed,
    equal_weights,
    numbers,
    on_both,
    raised,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated and will be removed")

BATCH, STEPS, FEATURES = 3, 4, 2
DATA, LENGTHS = numbers(BATCH, STEPS, FEATURES, seed=9), [2, 4, 0]


def sequences(tf, steps=STEPS):
    return tf.placeholder_with_default(DATA, [None, steps, FEATURES])


def observed(tf, results, x=None, feed=None):
    """Shapes, values and variables; given `x`, also the gradients in it and in them."""
    gradients = []
    if x is not None:
        total = tf.add_n([tf.reduce_sum(tf.sin(part)) for part in jax.tree.leaves(results)])
        gradients = tf.gradients(total, [x, *tf.trainable_variables()])
    with tf.Session() as sess:
        equal_weights(tf, sess)
        values = sess.run([results, gradients], feed)
    return Static([Unnamed(results), tf.global_variables()]), values


CELLS = {
    "basic": lambda cells: cells.BasicRNNCell(3, "relu"),
    "basic_lstm": lambda cells: cells.BasicLSTMCell(3, forget_bias=0.5),
    "lstm": lambda cells: cells.LSTMCell(4, True, 0.2, num_proj=3, proj_clip=0.03, name="mine"),
    "gru": lambda cells: cells.GRUCell(3),
    "joined_state": lambda cells: cells.MultiRNNCell(
        [
            cells.BasicLSTMCell(3, state_is_tuple=False),
            cells.LSTMCell(3, num_proj=2, state_is_tuple=False),
        ],
        state_is_tuple=False,
    ),
    "shared": lambda cells: cells.MultiRNNCell([cells.BasicLSTMCell(FEATURES)] * 3),
    "wrapped": lambda cells: cells.MultiRNNCell(
        [
            cells.ResidualWrapper(cells.GRUCell(FEATURES)),
            cells.ResidualWrapper(cells.BasicRNNCell(FEATURES), lambda x, y: x * y),
            cells.DeviceWrapper(cells.DropoutWrapper(cells.LSTMCell(3)), "/cpu:0"),
        ]
    ),
}


@pytest.mark.parametrize("kind", CELLS)
@on_both
def test_cells(tf, kind):
    cell, x = CELLS[kind](tf.nn.rnn_cell), sequences(tf)
    results = tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)
    return cell.state_size, cell.output_size, Static(results[0]), observed(tf, results, x)


@on_both
def test_first_values_of_variables(tf):
    cells, x = tf.nn.rnn_cell, tf.constant(DATA, tf.float64)
    half = tf.constant_initializer(0.5)
    with tf.variable_scope("model", initializer=tf.constant_initializer(0.1)):
        stack = cells.MultiRNNCell(
            [
                cells.GRUCell(2),
                cells.GRUCell(2, kernel_initializer=half, bias_initializer=half),
                cells.LSTMCell(2, use_peepholes=True, initializer=half),
            ]
        )
        results = tf.nn.dynamic_rnn(stack, x, dtype=tf.float64, scope="encoder")
    return stack.variables, stack.trainable_weights, Unnamed(results)


@pytest.mark.parametrize("time_major", [False, True])
@on_both
def test_dynamic_rnn_with_unknown_sizes_and_fed_lengths(tf, time_major):
    x, lengths = tf.placeholder(tf.float32, [None, None, FEATURES]), tf.placeholder(tf.int64)
    cell = tf.nn.rnn_cell.LSTMCell(3)
    results = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32, time_major=time_major)
    return observed(tf, results, x, {x: DATA.swapaxes(0, time_major * 1), lengths: LENGTHS})


@pytest.mark.parametrize("lengths", [None, np.array(LENGTHS)])
@on_both
def test_bidirectional_dynamic_rnn(tf, lengths):
    cells, x = tf.nn.rnn_cell, sequences(tf, None)
    start = tf.constant(numbers(BATCH, 2))
    results = tf.nn.bidirectional_dynamic_rnn(
        cells.LSTMCell(3), cells.GRUCell(2), x, lengths, initial_state_bw=start, dtype=tf.float32
    )
    return observed(tf, results, x)


@pytest.mark.parametrize("lengths", [None, LENGTHS])
@on_both
def test_static_rnns(tf, lengths):
    cells, x = tf.nn.rnn_cell, sequences(tf)
    lengths = lengths and tf.placeholder_with_default(lengths, [None])
    steps, options = tf.unstack(x, axis=1), {"dtype": tf.float32, "sequence_length": lengths}
    one_way = tf.nn.static_rnn(cells.BasicLSTMCell(3), steps, **options)
    both = tf.nn.static_bidirectional_rnn(cells.GRUCell(2), cells.LSTMCell(3), steps, **options)
    return observed(tf, [one_way, both], x)


@on_both
def test_the_state_is_fetched_and_fed_back(tf):
    cells, batch = tf.nn.rnn_cell, tf.placeholder(tf.int32, [])
    cell = cells.MultiRNNCell([cells.DropoutWrapper(cells.BasicLSTMCell(3)), cells.GRUCell(2)])
    fixed, sized = cell.zero_state(BATCH, tf.float32), cell.zero_state(batch, tf.float32)
    finals = [tf.nn.dynamic_rnn(cell, sequences(tf), initial_state=s)[1] for s in (fixed, sized)]
    with tf.Session() as sess:
        equal_weights(tf, sess)
        states = [sess.run(fixed), sess.run(sized, {batch: 2})]
        states.append(sess.run(finals[0], {fixed: states[0]}))
        states.append(sess.run(finals[1], {sized: states[-1]}))
        states.append(sess.run(finals[0], {fixed[0].h: states[-1][0].h}))
    pair = cells.LSTMStateTuple(*fixed[0])
    return Static([fixed, sized, Unnamed(finals)]), states, pair.dtype.name


@on_both
def test_a_batch_size_that_is_a_tensor(tf):
    cell, x = tf.nn.rnn_cell.GRUCell(2), sequences(tf)
    sizes = tf.shape(x)[0], tf.shape(x)[:1], tf.constant(3), tf.constant(DATA).shape[0]
    states = [cell.zero_state(size, tf.float64) for size in sizes]
    return Unnamed([states, cell.get_initial_state(x[:, 0])])


@on_both
def test_a_state_of_unknown_shape(tf):
    state = tf.placeholder(tf.float32)
    results = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), tf.constant(DATA), initial_state=state)
    return observed(tf, results, feed={state: numbers(BATCH, 3)})


@on_both
def test_cells_called_by_hand(tf):
    cells, x = tf.nn.rnn_cell, sequences(tf)
    cell = cells.MultiRNNCell([cells.BasicLSTMCell(3), cells.GRUCell(2)])
    state, outputs = cell.zero_state(BATCH, tf.float32), []
    with tf.variable_scope("RNN"):
        for step in range(STEPS):
            if step:
                tf.get_variable_scope().reuse_variables()
            output, state = cell(x[:, step], state)
            outputs.append(output)
    outputs += [cells.BasicRNNCell(2)(output, output, scope)[0] for scope in (None, None, "own")]
    return observed(tf, [outputs, state], x)


@on_both
def test_a_second_model_reuses_the_first(tf):
    cells, x, outputs = tf.nn.rnn_cell, sequences(tf), []
    for reuse in (None, True, tf.AUTO_REUSE):
        with tf.variable_scope("model", reuse=reuse):
            stack = cells.MultiRNNCell([cells.LSTMCell(2) for _ in range(2)])
            outputs.append(tf.nn.dynamic_rnn(stack, x, dtype=tf.float32)[0])
    for reuse in (False, True):
        outputs.append(tf.nn.dynamic_rnn(cells.GRUCell(2, reuse=reuse), x, dtype=tf.float32)[0])
    return observed(tf, outputs)


@pytest.mark.parametrize("is_static", [False, True])
@on_both
def test_cells_that_users_write(tf, is_static):
    cells = tf.nn.rnn_cell

    class Leaky(cells.RNNCell):
        state_size = output_size = 2

        def call(self, inputs, state):
            leak = tf.sigmoid(tf.get_variable("leak", [2]))
            state = leak * state + tf.layers.dense(inputs, 2, tf.tanh)
            return state, state

    class OldStyle(cells.RNNCell):
        state_size, output_size = (2, tf.TensorShape([2, 2])), (2, 1)

        def __init__(self):
            pass

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "old"):
                h = tf.tanh(tf.matmul(inputs + state[0], tf.get_variable("w", [2, 2])))
            return (h, h[:, :1]), (h, state[1] + h[:, None])

    class Doubled(cells.BasicRNNCell):
        def call(self, inputs, state):
            output, state = super().call(inputs, state)
            return self._num_units * output, state

    leaky, x = Leaky(), sequences(tf)
    stack = cells.MultiRNNCell([leaky, Doubled(2), OldStyle()])
    rnn, inputs = (tf.nn.static_rnn, tf.unstack(x, axis=1)) if is_static else (tf.nn.dynamic_rnn, x)
    results = rnn(stack, inputs, sequence_length=LENGTHS, dtype=tf.float32)
    return Static(leaky.variables), observed(tf, results, x)


@pytest.mark.parametrize("variational", [False, True])
@pytest.mark.parametrize("part", ["input", "state", "output"])
@on_both
def test_dropout_wrapper(tf, part, variational):
    cells, keep = tf.nn.rnn_cell, tf.placeholder(tf.float32)

    class Echo(cells.RNNCell):
        state_size, output_size = cells.LSTMStateTuple(200, 200), 200

        def call(self, inputs, state):
            ones = tf.ones_like(inputs)
            return state.h if part == "state" else inputs, cells.LSTMStateTuple(ones, ones)

    options = {f"{part}_keep_prob": keep, "variational_recurrent": variational, "seed": 3}
    cell = cells.DropoutWrapper(Echo(), input_size=200, dtype=tf.float32, **options)
    outputs, state = tf.nn.dynamic_rnn(cell, tf.ones([2, 3, 200]), dtype=tf.float32)
    with tf.Session() as sess:
        (dropped, memory), again = (sess.run([outputs, state.c], {keep: 0.25}) for _ in range(2))
        kept = sess.run(outputs, {keep: 1.0})
    repeats = [(dropped[:, 1] == dropped[:, 2]).all(), (dropped[0] == dropped[1]).all()]
    facts = np.unique(dropped), abs(dropped[:, 1:].mean() - 1) < 0.5, (dropped == again[0]).all()
    return Static(outputs), kept, memory, repeats, facts


@on_both(tolerance=1e-4)
def test_a_language_model_trains_alike(tf):
    cells, words = tf.nn.rnn_cell, np.random.default_rng(0).integers(7, size=(BATCH, STEPS + 1))
    x = tf.nn.embedding_lookup(tf.get_variable("embedding", [7, 4]), words[:, :-1])
    cell = cells.MultiRNNCell([cells.BasicLSTMCell(4) for _ in range(2)])
    start = cell.zero_state(BATCH, tf.float32)
    outputs, final = tf.nn.static_rnn(cell, tf.unstack(x, axis=1), start)
    logits = tf.layers.dense(tf.stack(outputs, 1), 7)
    errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=words[:, 1:], logits=logits)
    loss = tf.reduce_mean(errors)
    step = tf.train.AdamOptimizer(0.05).minimize(loss)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        state, losses = sess.run(start), []
        for _ in range(5):
            value, state, _ = sess.run([loss, final, step], {start: state})
            losses.append(value)
    return losses, state, Static(tf.global_variables())


@on_both
def test_bad_input(tf):
    cells, x, zero = tf.nn.rnn_cell, sequences(tf), {"dtype": tf.float32}
    lengths = tf.placeholder(tf.int32, [None])
    outputs, _ = tf.nn.dynamic_rnn(cells.GRUCell(2), x, lengths, **zero)
    unknown = tf.placeholder(tf.float32, [2, 3, None])
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        too_few = raised(tf, sess.run, outputs, {lengths: [1]})
    return [
        too_few,
        raised(tf, tf.nn.dynamic_rnn, cells.GRUCell(2), x, **zero),
        raised(tf, tf.nn.dynamic_rnn, cells.LSTMCell(2), x),
        raised(tf, tf.nn.dynamic_rnn, cells.LSTMCell(2), x[0], **zero),
        raised(tf, tf.nn.dynamic_rnn, cells.LSTMCell(2), unknown, **zero),
        raised(tf, tf.nn.dynamic_rnn, cells.LSTMCell(2), x, [[1]], **zero),
        raised(tf, tf.nn.dynamic_rnn, cells.LSTMCell(2), tf.cast(x, tf.int32), dtype=tf.int32),
        raised(tf, tf.nn.dynamic_rnn, "cell", x, **zero),
        raised(tf, tf.nn.static_rnn, cells.LSTMCell(2), x, **zero),
        raised(tf, tf.nn.static_rnn, cells.LSTMCell(2), [], **zero),
        raised(tf, cells.MultiRNNCell, []),
        raised(tf, cells.MultiRNNCell, cells.GRUCell(2)),
        raised(tf, cells.MultiRNNCell, [cells.LSTMCell(2)], state_is_tuple=False),
        raised(tf, cells.DropoutWrapper, cells.GRUCell(2), 1.5),
        raised(tf, cells.DropoutWrapper, cells.GRUCell(2), 0.5, variational_recurrent=True),
    ]
