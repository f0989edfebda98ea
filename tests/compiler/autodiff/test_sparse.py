"""Row-wise updates of embedding tables give the dense result."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tensorstream_jax._compiler.lowering import OpLowering
from tensorstream_jax._core.rows import Rows
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.session import placement_of
from tests.checks import assert_same

ROW_WISE = [ts.train.GradientDescentOptimizer, ts.train.AdagradOptimizer]


def train(optimizer, table, batches, extra=lambda table: 0.0):
    """The table and its slots after one step for each batch of ids."""
    ts.reset_default_graph()
    variable, ids = ts.variable(table), ts.placeholder("int32", batches.shape[1:])
    rows = ts.nn.embedding_lookup(variable, ids) * ts.gather(variable, ids[::-1] * 0 + 1)
    step = optimizer(0.1).minimize(ts.reduce_sum(ts.sin(rows)) + extra(variable))
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        for batch in batches:
            sess.run(step, {ids: batch})
        return sess.run(ts.global_variables())


@pytest.fixture
def row_writes(monkeypatch):
    calls, original = [], OpLowering.set_rows
    monkeypatch.setattr(OpLowering, "set_rows", lambda *args: calls.append(1) or original(*args))
    return calls


@settings(max_examples=8)
@given(
    st.sampled_from(ROW_WISE),
    st.lists(st.integers(1, 3), max_size=2),
    st.lists(st.integers(1, 3), min_size=1, max_size=2),
    st.integers(0, 999),
)
def test_rows_agree_with_the_plain_lowering(row_writes, optimizer, row_shape, id_shape, seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(200, *row_shape)).astype("f")
    batches = random.integers(0, 4, (3, *id_shape)) * 66  # Few distinct ids, so some repeat.
    row_writes.clear()
    sparse = train(optimizer, table, batches)
    assert row_writes
    row_writes.clear()
    dense_options = dataclasses.replace(placement_of(ts.session()).options, sparse_gradients=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Placement, "options", dense_options)
        assert_same(sparse, train(optimizer, table, batches))
    assert not row_writes
    untouched = np.setdiff1d(np.arange(200), [1, *batches.flat])
    assert (sparse[0][untouched] == table[untouched]).all()


def test_optimizers_with_momentum_and_other_uses_of_the_table_stay_dense(row_writes):
    table, batches = np.ones((200, 2), "f"), np.array([[5], [7]])
    moved = train(ts.train.AdamOptimizer, table, batches)[0]
    assert moved[5, 0] < moved[7, 0] < moved[9, 0] == 1  # Row 5 drifts on in the second step.
    assert (train(ROW_WISE[0], table, batches, ts.reduce_sum)[0] < 1).all()
    assert not row_writes


def test_the_gradient_itself_is_a_dense_array(sess):
    table = ts.variable(np.zeros((100, 2), "f"))
    sess.run(table.initializer)
    (slope,) = ts.gradients(ts.gather(table, [3, 3, 4]), [table])
    value, doubled = sess.run(slope, slope * 2.0)
    assert value[2:6, 0].tolist() == [0, 2, 1, 0]
    assert_same(doubled, 2 * value)


@pytest.mark.parametrize("fails_after_update", [False, True])
def test_a_failed_run_leaves_the_table_alone(sess, fails_after_update):
    table, ids = ts.variable(np.ones((100, 2), "f")), ts.placeholder("int32", [2])
    step = ts.train.AdagradOptimizer(0.1).minimize(ts.gather(table, ids))
    fetches = [step, ts.assert_equal(ids[0], 0)] if fails_after_update else [step]
    sess.run(ts.global_variables_initializer())
    sess.run(fetches, {ids: [0, 1]})
    before = sess.run(ts.global_variables())
    with pytest.raises(ts.InvalidArgumentError):
        sess.run(fetches, {ids: [5, 6] if fails_after_update else [5, 100]})
    assert_same(sess.run(ts.global_variables()), before, 0)


@pytest.mark.parametrize("count", [0, 1, 40, 2000])
def test_few_and_many_repeated_ids_share_their_sums(count):
    random = np.random.default_rng(count)
    ids, values = random.integers(0, 30, count, "i"), random.integers(0, 9, (count, 2)).astype("f")
    table = np.zeros((30, 2), "f")
    np.add.at(table, ids, values)
    assert np.array_equal(Rows(ids, values, table.shape).totals(), table[ids])
