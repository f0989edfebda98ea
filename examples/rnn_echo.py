"""An unrolled recurrent network learns to repeat a stream of bits three steps late.

The state is carried from one window to the next, and gradients stop at a window's start.
"""

import numpy as np

import tensorstream_jax as ts

DELAY, WINDOW, BATCH, STATE = 3, 10, 16, 16


def main() -> None:
    ts.set_random_seed(0)
    bits = ts.placeholder("float32", [BATCH, WINDOW])
    echo = ts.placeholder("int32", [BATCH, WINDOW])
    first_state = ts.placeholder("float32", [BATCH, STATE])
    cell = ts.get_variable("cell", shape=[1 + STATE, STATE])
    bias = ts.variable(ts.zeros([STATE]), name="bias")
    readout = ts.get_variable("readout", shape=[STATE, 2])

    state, states = first_state, []
    for column in ts.split(bits, WINDOW, axis=1):
        state = ts.tanh(ts.concat([column, state], 1) @ cell + bias)
        states.append(state)
    logits = ts.stack(states, axis=1) @ readout
    loss = ts.reduce_mean(
        ts.nn.sparse_softmax_cross_entropy_with_logits(labels=echo, logits=logits)
    )
    accuracy = ts.reduce_mean(ts.cast(ts.equal(ts.argmax(logits, 2), echo), "float32"))
    train_op = ts.train.AdamOptimizer(0.02).minimize(loss)

    stream = np.random.default_rng(0).integers(2, size=(BATCH, 200 * WINDOW))
    windows = zip(np.hsplit(stream, 200), np.hsplit(np.roll(stream, DELAY, axis=1), 200))
    carried = np.zeros((BATCH, STATE))
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        for step, (given, wanted) in enumerate(windows, start=1):
            feed = {bits: given, echo: wanted, first_state: carried}
            _, carried, score = sess.run(train_op, state, accuracy, feed_dict=feed)
            if step % 40 == 0:
                print(f"window {step}: {score:.0%} of the bits are right")

    assert score > 0.98, "the model did not learn"


if __name__ == "__main__":
    main()
