import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._compiler.lowering import OpLowering
from tests.checks import check_gradient, check_op

RANDOM = np.random.default_rng(0)
WEIGHTS, BIASES, X = RANDOM.normal(size=(4, 3)), RANDOM.normal(size=4), RANDOM.normal(size=(2, 3))
LABELS, HOT = [[2], [0]], np.eye(4)[[2, 0]]
LOGITS = X @ WEIGHTS.T + BIASES


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (ts.nn.sampled_softmax_loss, np.log(np.exp(LOGITS).sum(1)) - (LOGITS * HOT).sum(1)),
        (ts.nn.nce_loss, (np.logaddexp(LOGITS, 0) - LOGITS * HOT).sum(1)),
    ],
)
def test_a_sample_of_all_classes_gives_the_full_loss(loss, expected):
    def sampled(weights, biases, x):
        everything = np.arange(4), np.ones((2, 1)), np.ones(4)
        return loss(weights, biases, LABELS, x, 4, 4, 1, everything, remove_accidental_hits=True)

    check_op(sampled, WEIGHTS, BIASES, X, expected=expected)
    check_gradient(sampled, WEIGHTS, BIASES, X)


@pytest.mark.parametrize("loss", [ts.nn.nce_loss, ts.nn.sampled_softmax_loss])
def test_a_step_writes_only_the_rows_that_it_read(loss, sess, monkeypatch):
    writes, set_rows = [], OpLowering.set_rows
    monkeypatch.setattr(OpLowering, "set_rows", lambda *args: writes.append(1) or set_rows(*args))
    words, weights, biases = (ts.variable(ts.ones(s)) for s in ([500, 3], [500, 3], [500]))
    costs = loss(weights, biases, [[400], [401]], ts.nn.embedding_lookup(words, [7, 8]), 5, 500)
    step = ts.train.GradientDescentOptimizer(0.1).minimize(ts.reduce_mean(costs))
    sess.run(ts.global_variables_initializer())
    sess.run(step)
    assert len(writes) == 3
    assert 5 <= (sess.run(biases) != 1).sum() <= 7
