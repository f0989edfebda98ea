"""Loops as users unroll them. Each program takes a `Model` and returns its loss and more."""

import numpy as np

import tensorstream_jax as ts

BATCH, WIDTH, CLASSES = 3, 4, 5


class Model:
    def __init__(self, length):
        ts.set_random_seed(7)
        self.length, self._random = length, np.random.default_rng(0)
        self.feed = {}
        self.x = self.fed(self._random.normal(size=(BATCH, length, WIDTH)).astype("f"))
        self.ids = self.fed(self._random.integers(CLASSES, size=(BATCH, length), dtype="int32"))
        self.keep = self.fed(np.float32(0.7))
        self.rows = ts.unstack(self.x, axis=1)
        self.zeros = ts.zeros([ts.shape(self.x)[0], WIDTH])

    def fed(self, value):
        placeholder = ts.placeholder(value.dtype.name, [None, *value.shape[1:]][: value.ndim])
        self.feed[placeholder] = value
        return placeholder

    def weight(self, *shape):
        return ts.variable(self._random.normal(size=shape).astype("f") / 2)

    def cell(self):
        kernel, bias = self.weight(2 * WIDTH, WIDTH), self.weight(WIDTH)
        return lambda row, state: ts.tanh(ts.concat([row, state], 1) @ kernel + bias)

    def states(self, rows, cell=None, state=None):
        cell, state = cell or self.cell(), self.zeros if state is None else state
        return [state := cell(row, state) for row in rows]

    def lstm(self):
        kernel = self.weight(2 * WIDTH, 4 * WIDTH)

        def step(row, memory, output):
            write, new, keep, read = ts.split(ts.concat([row, output], 1) @ kernel, 4, axis=1)
            memory = memory * ts.sigmoid(keep + 1) + ts.sigmoid(write) * ts.tanh(new)
            return memory, ts.tanh(memory) * ts.sigmoid(read)

        return step

    def losses(self, states):
        head = self.weight(WIDTH, CLASSES)
        return [
            ts.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=state @ head)
            for state, labels in zip(states, ts.unstack(self.ids, axis=1))
        ]


def last_state(m):
    return [m.states(m.rows)[-1]]


def loss_at_each_step(m):
    states = m.states(m.rows)
    return ts.stack(m.losses(states)), states[-1]


def running_total(m):
    return [sum(m.losses(m.states(m.rows)), 0.0)]


def running_total_and_a_further_term(m):
    total = sum(m.losses(m.states(m.rows)))
    return [total + ts.reduce_sum(ts.square(ts.trainable_variables()[0]))]


def a_split_of_weights_in_each_step(m):
    cell, biases = m.cell(), m.weight(2 * WIDTH)

    def biased(row, state):
        before, after = ts.split(biases, 2)
        return cell(row + before, state) + after

    return [m.states(m.rows, biased)[-1]]


def after_a_write(m):
    cell, scale = m.cell(), m.weight(WIDTH)
    with ts.control_dependencies([scale.assign(scale * 0.5)]):
        return [m.states(m.rows, lambda row, state: cell(row * scale, state))[-1]]


def added_up(m):
    return [ts.add_n(m.losses(m.states(m.rows)))]


def subscripts_of_an_embedding(m):
    embedded = ts.nn.embedding_lookup(m.weight(CLASSES, WIDTH), m.ids)
    return [ts.concat(m.states([embedded[:, t, :] for t in range(m.length)]), 1)]


def lookup_at_each_step(m):
    table = m.weight(CLASSES, WIDTH)
    return [m.states([ts.gather(table, m.ids[:, t]) for t in range(m.length)])[-1]]


def slices(m):
    flat = ts.reshape(m.x, [-1, m.length * WIDTH]) * m.weight(1)
    rows = [ts.slice(flat, [0, t * WIDTH], [-1, WIDTH]) for t in range(m.length)]
    return [ts.stack(m.states(rows), -1)]


def split_rows(m):
    rows = ts.split(ts.reshape(ts.transpose(m.x, [1, 0, 2]), [-1, WIDTH]), m.length)
    return [ts.concat(m.states(rows), 0)]


def two_lstm_layers_with_dropout(m):
    cells, states, outputs = [m.lstm(), m.lstm()], [(m.zeros, m.zeros)] * 2, []
    for row in m.rows:
        for layer, cell in enumerate(cells):
            states[layer] = cell(row, *states[layer])
            row = ts.nn.dropout(states[layer][1], m.keep)
        outputs.append(row)
    return ts.stack(outputs), *states[0], *states[1]


def noise_in_the_state(m):
    cell = m.cell()

    def noisy(row, state):
        return ts.nn.dropout(cell(row, state), 0.5) + ts.random_normal(ts.shape(state), seed=3)

    return [m.states(m.rows, noisy)[-1]]


def both_directions_then_a_layer(m):
    ahead, back = m.states(m.rows), m.states(m.rows[::-1])[::-1]
    return [m.states([a * b for a, b in zip(ahead, back)])[-1]]


def encoder_and_decoder(m):
    state, cell, head = m.states(m.rows)[-1], m.cell(), m.weight(WIDTH, WIDTH)
    outputs = [m.zeros]
    for _ in m.rows:
        state = cell(outputs[-1], state)
        outputs.append(ts.nn.softmax(state @ head))
    return [ts.stack(outputs[1:], 1)]


def one_cell_on_two_sequences(m):
    cell = m.cell()
    return [m.states(m.rows, cell)[-1] * m.states(ts.unstack(m.x * 2, axis=1), cell)[-1]]


def masked_by_length(m):
    cell, lengths, state = m.cell(), m.ids[:, 0] + 2, m.zeros
    for t, row in enumerate(m.rows):
        state = ts.where(t < lengths, cell(row, state), state)
    return [state]


def state_in_a_variable(m):
    kept = ts.variable(np.ones((BATCH, WIDTH), "f"), trainable=False)
    final = m.states(m.rows, state=kept)[-1]
    return final, kept.assign(final)


def two_steps_back(m):
    stiffness, before, now = m.weight(WIDTH, WIDTH), m.zeros, m.rows[0]
    for _ in m.rows:
        before, now = now, 1.5 * now - 0.9 * before + 0.1 * ts.sin(now @ stiffness)
    return [now]


def runge_kutta(m):
    field, y = m.weight(WIDTH, WIDTH), m.rows[0]
    for _ in m.rows:
        slopes = [ts.tanh(y @ field)]
        for share in (0.05, 0.05, 0.1):
            slopes.append(ts.tanh((y + share * slopes[-1]) @ field))
        y += (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 60
    return [y]


def transposed_at_each_step(m):
    kernel, bias = m.weight(WIDTH, WIDTH), m.weight(2 * WIDTH)

    def cell(row, state):
        return ts.tanh(row + state @ ts.transpose(kernel) + bias[:WIDTH])

    return [m.states(m.rows, cell)[-1]]


def second_derivative(m):
    (slope,) = ts.gradients(m.states(m.rows)[-1], [m.x])
    return [slope]


def between_a_print_and_a_branch(m):
    rows = ts.unstack(ts.print(m.x, m.keep), axis=1)
    final = m.states(rows)[-1]
    return [ts.cond(m.keep < 1, lambda: final * 2, lambda: final)]


def dropout_while_training(m):
    cell, training = m.cell(), m.fed(np.True_)

    def dropped(row, state):
        state = cell(ts.layers.dropout(row, 0.2, training=training), state)
        return ts.cond(training, lambda: ts.nn.dropout(state, m.keep), lambda: state)

    return [ts.stack(m.states(m.rows, dropped))]


def a_branch_on_the_state(m):
    cell = m.cell()

    def bounded(row, state):
        state = cell(row, state)
        # The look-up would fail where it is not chosen.
        at = ts.cast(ts.reduce_sum(state) <= 0, "int32") * 99
        return ts.cond(ts.reduce_sum(state) > 0, lambda: state * ts.gather(row, at), lambda: -state)

    return [m.states(m.rows, bounded)[-1]]


def a_fed_size_in_each_step(m):
    cell, batch = m.cell(), m.fed(np.int32(BATCH))
    return [m.states(m.rows, lambda row, state: cell(ts.reshape(row, [batch, -1]), state))[-1]]


def each_step_with_the_last(m):
    cell = m.cell()
    states = m.states(m.rows, lambda row, state: cell(row * m.rows[-1], state))
    return [ts.stack([ts.reduce_sum(state * states[-1], 1) for state in states])]


# Their compiled code is no longer at 32 steps than at 16.
ROLLED = [
    last_state,
    loss_at_each_step,
    running_total,
    added_up,
    running_total_and_a_further_term,
    a_split_of_weights_in_each_step,
    after_a_write,
    subscripts_of_an_embedding,
    lookup_at_each_step,
    slices,
    split_rows,
    two_lstm_layers_with_dropout,
    noise_in_the_state,
    both_directions_then_a_layer,
    encoder_and_decoder,
    one_cell_on_two_sequences,
    masked_by_length,
    state_in_a_variable,
    two_steps_back,
    runge_kutta,
    transposed_at_each_step,
    between_a_print_and_a_branch,
    a_fed_size_in_each_step,
    dropout_while_training,
    each_step_with_the_last,
]


def a_placeholder_for_each_step(m):
    return [m.states([m.fed(m.feed[m.x][:, t]) for t in range(m.length)])[-1]]


def a_fetch_for_each_step(m):
    states = m.states(m.rows)
    return states[-1], *map(ts.nn.softmax, states)


def gradient_of_a_middle_state(m):
    states = m.states(m.rows)
    return states[-1], *ts.gradients(states[-1], [states[3], m.rows[5]])


def stopped_half_way(m):
    states = m.states(m.rows)
    return states[-1], *ts.gradients(states[-1], [m.x], stop_gradients=[states[4]])


def a_state_that_grows(m):
    scale, state = m.weight(1), m.zeros
    for row in m.rows:
        state = ts.tanh(ts.concat([state, row], 1) * scale + 1)
    return [state]


def layers_of_their_own(m):
    state = m.rows[0]
    for _ in m.rows:
        state = ts.tanh(state @ ts.identity(m.weight(WIDTH, WIDTH)) + 1)
    return [state]


def a_write_half_way(m):
    kernel, state, states = m.weight(WIDTH, WIDTH), m.zeros, []
    late = ts.variable(1.0, trainable=False)
    for row in m.rows:
        state = ts.tanh(row + state @ kernel)
        states.append(state * late)
    return states[2] * 0 + late.assign(3.0), ts.stack(states)


def a_print_in_each_step(m):
    cell = m.cell()
    return [m.states(m.rows, lambda row, state: ts.print(cell(row, state), m.keep))[-1]]


def a_counter_that_slices(m):
    cell, state, count = m.cell(), m.zeros, ts.constant(0)
    for _ in m.rows:
        count += 1
        state = cell(ts.reduce_sum(m.x[:, :count], 1), state)
    return [state]


def steps_that_may_be_skipped(m):
    cell, state = m.cell(), m.zeros
    for t, row in enumerate(m.rows):
        state = ts.cond(t < m.ids[0, 0], lambda x=row, h=state: cell(x, h), lambda h=state: h)
    return [state]


def a_long_table(m):
    table = m.weight(300_000, WIDTH)
    return [m.states([ts.gather(table, m.ids[:, t]) for t in range(m.length)])[-1]]


# These are rolled in part, or not at all.
OTHERS = [
    a_placeholder_for_each_step,
    a_fetch_for_each_step,
    gradient_of_a_middle_state,
    stopped_half_way,
    a_state_that_grows,
    layers_of_their_own,
    a_write_half_way,
    a_print_in_each_step,
    a_counter_that_slices,
    a_long_table,
    a_branch_on_the_state,
    steps_that_may_be_skipped,
    second_derivative,
]
