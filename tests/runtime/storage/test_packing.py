"""Packed slots give the plain results, and nothing that uses a slot can tell."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.variable import cell_of
from tensorstream_jax._runtime.execution.failures import explain
from tensorstream_jax._runtime.session import prepare_run
from tensorstream_jax._runtime.storage import packing
from tests.checks import assert_same


class Model:
    def __init__(self, shape=(3, 2)):
        ts.reset_default_graph()
        self.x = x = ts.placeholder("float32", [None, shape[0]])
        self.w, b = ts.variable(np.ones(shape, "f")), ts.variable(0.5)
        self.loss = ts.reduce_mean(ts.sin(ts.check_numerics(x, "x") @ self.w + b))
        optimizer = ts.train.AdamOptimizer(0.1)
        self.train, self.slot = optimizer.minimize(self.loss), optimizer.get_slot(self.w, "m")
        self.sess, self.width = ts.session(), shape[0]
        self.sess.run(ts.global_variables_initializer())

    def step(self, rows=2, value=1.0, also=()):
        self.sess.run([*also, self.train], {self.x: np.full((rows, self.width), value, "f")})

    def values(self):
        return [variable.read_value() for variable in ts.global_variables()]


@pytest.fixture
def gathers(monkeypatch):
    calls, original = [], packing.Pack.gather
    monkeypatch.setattr(packing.Pack, "gather", lambda pack: calls.append(1) or original(pack))
    return calls


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_uses_agrees_with_the_plain_lowering(monkeypatch, gathers, tmp_path, seed):
    def history():
        random = np.random.default_rng(seed)
        model = Model(tuple(random.integers(1, 6, 2).tolist()))
        sess, saver, halve = model.sess, ts.train.Saver(), model.slot.assign(model.slot / 2)

        def fail():
            with pytest.raises(ts.InvalidArgumentError):
                model.step(value=np.nan)

        uses = [
            fail,
            lambda: sess.run(model.slot),
            lambda: sess.run(halve),
            lambda: sess.run(ts.global_variables_initializer()),
            lambda: sess.run_steps(model.train, step_feeds={model.x: np.ones((2, 1, model.width))}),
            lambda: ts.session(devices="cpu:1").run(halve),
            lambda: saver.restore(sess, tmp_path),
        ]
        model.step()
        saver.save(sess, tmp_path)
        seen = []
        for use in [*random.permutation(uses), *random.permutation(uses)]:
            model.step()
            use()
            model.step()
            model.step()
            seen += model.values()
        return seen

    packed = history()
    assert gathers
    gathers.clear()
    monkeypatch.setattr(packing, "LARGEST_SLOT", -1)
    assert_same(packed, history(), 1e-4)
    assert not gathers


def test_slots_stay_packed_across_shapes_fetches_and_reads_of_the_weights(gathers):
    model = Model()

    def one_round():
        model.step(rows=2)
        model.step(rows=3)
        model.step(also=[model.loss])
        model.sess.run(model.w)

    one_round()
    gathers.clear()
    one_round()
    assert not gathers


def test_a_slot_that_is_read_inside_a_users_jit_stays_a_real_array():
    model = Model()
    model.step()
    model.step()
    traced = jax.jit(lambda: model.slot.read_value())()
    assert_same(model.sess.run(model.slot), np.asarray(traced))
    assert traced.all()


def test_the_slots_of_a_pack_that_went_down_with_a_step_are_named():
    model = Model()
    model.step()
    cell_of(model.slot).supplier.whole.value.delete()
    error = explain(MemoryError(), prepare_run(ts.session(), (model.w, model.slot), []))
    assert f"could not be kept: {model.slot.name}." in str(error)
    assert model.slot.read_value() is None


def test_slots_stay_packed_between_calls_of_steps_that_run_singly(gathers):
    x, filters = ts.placeholder("float32"), ts.variable(np.ones((2, 2, 1, 1), "f"))
    loss = ts.reduce_sum(ts.nn.conv2d(x, filters, [1, 1, 1, 1], "VALID"))
    train, sess = ts.train.AdamOptimizer(0.1).minimize(loss), ts.session(devices="cpu")
    sess.run(ts.global_variables_initializer())
    for _ in range(3):
        sess.run_steps(train, step_feeds={x: np.ones((2, 1, 2, 2, 1), "f")})
    assert len(gathers) == 1
