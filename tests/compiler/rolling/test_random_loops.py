"""Seeded loops whose operands come from anywhere, so that different roles meet in one tensor."""

import operator
import random

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, sampled
from tests.compiler.rolling.test_rolling import outcome

COMBINERS = [
    operator.add,
    operator.mul,
    operator.sub,
    lambda a, b: ts.tanh(a @ b),
    lambda a, b: ts.where(a > b, a, b / 2),
    lambda a, b: ts.concat([a, b], 1)[:, 1:3],
    lambda a, b: ts.cond(a[0, 0] > b[0, 0], lambda: ts.sin(a), lambda: a * b),
    lambda a, b: a + b * ts.random_uniform([2, 2], dtype="float64"),
]
# Which item of a sequence of `n` a step `t` reads.
POSITIONS = [
    lambda t, n: t,
    lambda t, n: t,
    lambda t, n: max(t - 1, 0),
    lambda t, n: min(t + 1, n - 1),
    lambda t, n: n - 1 - t,
    lambda t, n: t // 2,
    lambda t, n: 0,
    lambda t, n: n - 1,
]


def loop(choose, sequences, states):
    """Each state's values over the steps of a random body."""
    length, reads = len(sequences[0]), [(choose(sequences), choose(POSITIONS)) for _ in range(3)]
    body, known = [], len(reads) + len(states)
    for count in range(known, known + choose([2, 3, 5])):
        body.append(
            (choose(COMBINERS), choose([count - 1, choose(range(count))]), choose(range(count)))
        )
    handed_on = [-1, *(choose(range(known + len(body))) for _ in states[1:])]
    history = []
    for t in range(length):
        values = [*(sequence[position(t, length)] for sequence, position in reads), *states]
        for combine, left, right in body:
            values.append(combine(values[left], values[right]))
        history.append(states := [values[index] for index in handed_on])
    return list(zip(*history))


def results(seed, sess):
    ts.set_random_seed(seed)
    choose, length = random.Random(seed).choice, 5 + seed % 3
    x = ts.placeholder("float64", [length + 2, 2, 2])
    *rows, first, second = ts.unstack(x)
    sequences = [rows]
    for _ in range(2):
        states = [choose([first, second, rows[0]]) for _ in range(choose([1, 2, 3]))]
        sequences += (histories := loop(choose, sequences, states))
    output = choose([ts.stack, ts.add_n, operator.itemgetter(-1)])(list(histories[0]))
    feed = {x: np.random.default_rng(seed).uniform(-0.5, 0.5, x.shape.as_list())}
    return sess.run([output, histories[-1][-2], ts.gradients(output, [x])[0]], feed_dict=feed)


@pytest.mark.parametrize("seed", sampled(range(60, 90, 2), 8))
def test_rolled_gives_what_unrolled_gives(capsys, seed):
    (rolled, _), (unrolled, _) = (
        outcome(way, capsys, lambda sess: results(seed, sess)) for way in ("rolled", "unrolled")
    )
    assert isinstance(unrolled, list)
    assert_same(rolled, unrolled, 1e-9)
