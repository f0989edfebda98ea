"""Random programs give equal values and gradients eagerly, under `ts.function`, and in a graph."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tests.checks import assert_same, run

# Each maps two 2×2 tensors to a third.
OPS = {
    "add": lambda a, b: a + b,
    "scale": lambda a, b: 0.5 * a - b,
    "mul": lambda a, b: ts.tanh(a * b),
    "matmul": lambda a, b: ts.sin(a @ b),
    "maximum": ts.maximum,
    "relu": lambda a, b: ts.nn.relu(a) + ts.abs(b),
    "softmax": lambda a, b: ts.nn.softmax(a) * b,
    "mean": lambda a, b: a - ts.reduce_mean(b, axis=0),
    "where": lambda a, b: ts.where(a > 0.3, a, -b),
    "stop": lambda a, b: ts.stop_gradient(a) * ts.sigmoid(b),
    "split": lambda a, b: ts.concat(ts.split(a, 2)[::-1], 0) + b[0],
    "gather": lambda a, b: ts.gather(a, [1, 1]) + ts.reshape(b, ts.shape(a)),
    "dropout": lambda a, b: ts.nn.dropout(a, 0.5) + b,
    "noise": lambda a, b: a * ts.random_normal([2, 2]),
    "cond": lambda a, b: ts.cond(a[0, 0] > 0.3, lambda: ts.cos(a) * b, lambda: a - b),
    "scan": lambda a, b: ts.scan(lambda total, row: ts.tanh(total * row), a, b[0]),
}

# Few distinct values, so that ties and kinks come up.
matrices = st.lists(st.sampled_from([-1.0, 0.0, 0.5, 2.0]), min_size=4, max_size=4).map(
    lambda values: np.reshape(values, (2, 2)).astype(np.float32)
)
operand = st.integers(1, 3)  # Counts back from the latest value.
programs = st.lists(st.tuples(st.sampled_from(list(OPS)), operand, operand), min_size=3, max_size=7)


def interpret(program, x, w):
    values = [x * w, x, w]
    for name, a, b in program:
        values.append(OPS[name](values[-a], values[-b]))
    return ts.add_n(values[3:])


@settings(max_examples=8)
@given(programs, matrices, matrices)
@pytest.mark.slow
def test_the_three_modes_agree(program, x_value, w_value):
    with ts.Graph().as_default():
        ts.set_random_seed(1)
        x, w = ts.placeholder("float32", [2, 2]), ts.variable(w_value)
        y = interpret(program, x, w)
        expected = run([y, *ts.gradients(y, [x, w])], feed_dict={x: x_value})

    def differentiate(forward, x):
        with ts.GradientTape() as tape:
            tape.watch(x)
            y = forward(x)
        return [y, *tape.gradient(y, [x, w])]

    def forward(x):
        return interpret(program, x, w)

    with ts.eager.Context.default().as_default():
        w = ts.variable(w_value)
        for mode in [
            lambda x: differentiate(forward, x),
            lambda x: differentiate(ts.function(forward), x),
            ts.function(lambda x: differentiate(forward, x)),
        ]:
            ts.set_random_seed(1)
            assert_same([tensor.numpy() for tensor in mode(ts.constant(x_value))], expected, 1e-4)
