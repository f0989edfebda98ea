"""float16 and bfloat16 are summed in float32."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.build import apply
from tests.checks import assert_same, sampled, slope

COUNT = 8192  # A running total of ones stops at 2,048 in float16, and at 256 in bfloat16.


@pytest.mark.parametrize("dtype", sampled(["bfloat16", "float16"], 2))
def test_sums_in_values_and_gradients(dtype, sess):
    ones, one = ts.placeholder(dtype, [COUNT]), ts.placeholder(dtype, [1])
    ids = ts.zeros([COUNT], "int32")
    table = ts.variable(ts.zeros([8 * COUNT], dtype))
    totals = [
        ts.cumsum(ones)[-1],
        ts.unsorted_segment_sum(ones, ids, 1),
        ts.scatter_add(table, ids, ones)[0],
        slope(lambda x: ts.gather(x, ids))(table)[0],
        slope(lambda x: ts.gather(x, ids))(one),
        slope(lambda x: ts.tile(x, [COUNT]))(one),
        slope(lambda x: ts.fill([COUNT], x[0]))(one),
        slope(lambda x: ones + x)(one),
        slope(lambda x: ts.where(ones > 0, x, ones))(one),
        slope(lambda x: ts.nn.bias_add(ones[:, None], x))(one),
    ]
    sess.run(table.initializer)
    found = sess.run(totals, {ones: np.ones(COUNT), one: [1]})
    assert [float(total.item()) for total in found] == [COUNT] * len(totals)


def test_nothing_overflows_on_the_way_to_a_result_that_fits(sess):
    zeros, x = ts.placeholder("float16", [70_000]), ts.placeholder("float16", [2])
    rate = ts.constant(1, dtype="float16")
    cases = [
        (ts.reduce_sum(ts.nn.softmax(zeros)), 1),
        (ts.reduce_logsumexp(zeros), np.log(70_000)),
        (ts.nn.sparse_softmax_cross_entropy_with_logits(0, zeros), np.log(70_000)),
        (ts.norm(x), 500),
        (ts.nn.l2_normalize(x), [0.6, 0.8]),
        (ts.nn.l2_normalize(zeros), 0),
        (ts.nn.l2_loss(x[0]), 45_000),
        (ts.clip_by_norm(x, 5), [3, 4]),
        (ts.clip_by_global_norm([x], 5)[0][0], [3, 4]),
        (ts.nn.batch_normalization(zeros, zeros, zeros, None, None, 1e-8), 0),
        (ts.train.exponential_decay(rate, 100_000, 100_000, 0.5), 0.5),
        (ts.train.cosine_decay(rate, 100_000, 200_000), 0.5),
    ]
    found = sess.run([tensor for tensor, _ in cases], {zeros: np.zeros(70_000), x: [300, 400]})
    for value, (tensor, expected) in zip(found, cases):
        assert value.dtype == np.float16
        np.testing.assert_allclose(value, expected, 2e-3, err_msg=tensor.name)


def optax_adam(rate):
    return ts.train.OptaxOptimizer(pytest.importorskip("optax").adam(rate))


@pytest.mark.parametrize("optimizer", sampled([ts.train.AdamOptimizer, optax_adam], 2))
def test_slots_hold_small_gradients(optimizer, sess):
    w = ts.variable(1.0, dtype="float16")
    step = optimizer(0.01).minimize(w * 0.001)
    sess.run(ts.global_variables_initializer())
    for _ in range(100):
        sess.run(step)
    sess.run_steps(step, steps=200)
    assert w.read_value().dtype == np.float16
    assert w.read_value() == pytest.approx(-2, abs=0.06)


def test_narrow_slots_restore(sess, tmp_path):
    w = ts.variable(1.0, dtype="float16")
    optimizer = ts.train.MomentumOptimizer(1, 0.5)
    step = optimizer.minimize(w * 1)
    slot, narrow = optimizer.get_slot(w, "momentum"), ts.variable(4.0, dtype="float16")
    sess.run(ts.global_variables_initializer())
    ts.train.Saver({"w": w, "slot": narrow}).save(sess, tmp_path)
    ts.train.Saver({"w": w, "slot": slot}).restore(sess, tmp_path)
    sess.run(step)
    assert (slot.dtype, slot.read_value(), w.read_value()) == ("float32", 3, -2)


def test_the_narrow_slots_of_a_graph_file_stay_narrow(sess):
    w, slot = (ts.variable(start, dtype="float16") for start in (1.0, 4.0))
    rate, momentum = ts.constant(1.0), ts.constant(0.5)
    step = apply("apply_momentum", w, slot, rate, ts.ones_like(w), momentum)
    sess.run(ts.global_variables_initializer())
    sess.run(step)
    assert_same([slot.read_value(), w.read_value()], [np.float16(3), np.float16(-2)])


def test_rows_of_a_narrow_table_have_wide_slots(sess):
    table = ts.variable(ts.zeros([64], "float16"))
    optimizer = ts.train.AdagradOptimizer(1, 1e-9)
    step = optimizer.minimize(ts.gather(table, [1, 1]) * 2**-14)
    sess.run(ts.global_variables_initializer())
    sess.run(step)
    squares = 1e-9 + 2**-26
    assert optimizer.get_slot(table, "accumulator").read_value()[1] == pytest.approx(squares)
    assert_same(table.read_value()[:2], np.float16([0, -(2**-13) / squares**0.5]))
