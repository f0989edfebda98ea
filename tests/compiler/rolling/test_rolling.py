"""An unrolled loop is compiled as one loop, and nothing else shows it."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.compilation import programs
from tests.checks import assert_same, sampled
from tests.compiler.rolling.programs import CLASSES, OTHERS, ROLLED, Model, loss_at_each_step
from tests.ways import take_way


def training(program, length):
    """The feed, and the fetches of a step."""
    model = Model(length)
    first, *others = program(model)
    loss = ts.reduce_mean(ts.square(first - 0.3))
    return model.feed, [ts.train.GradientDescentOptimizer(0.5).minimize(loss), first, *others]


def outcome(way, capsys, work):
    """What `work` returns or raises in a new graph, and what it prints."""
    with pytest.MonkeyPatch.context() as patch, ts.graph().as_default():
        take_way(patch, "quick")
        take_way(patch, way)
        try:
            result = work(ts.session())
        except ts.errors.TensorStreamError as error:
            result = type(error), str(error)
    return result, capsys.readouterr().out


class Traced(Exception):
    pass


def code_size(monkeypatch, feed, fetches):
    """How many primitives the run's last stage has. It is not compiled."""

    def stop(stage, work):
        if stage.request is None:
            raise Traced(work.steps)
        return {}

    sess = ts.session()
    sess.run(ts.global_variables_initializer())
    monkeypatch.setattr(programs, "steady_options", stop)
    with pytest.raises(Traced) as traced:
        sess.run(fetches, feed_dict=feed)
    return traced.value.args[0]


@pytest.mark.parametrize("program", sampled(ROLLED, 4))
@pytest.mark.cpu_only("it reads the size where the effort is chosen")
def test_code_does_not_grow_with_the_steps(monkeypatch, program):
    sizes = []
    for length in (16, 32):
        with ts.graph().as_default():
            sizes.append(code_size(monkeypatch, *training(program, length)))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("program", sampled([*ROLLED[1:], *OTHERS, ROLLED[0]], 8))
def test_two_steps_of_training_are_those_unrolled(capsys, program):
    def work(sess):
        feed, fetches = training(program, 6)
        sess.run(ts.global_variables_initializer())
        steps = [sess.run(fetches, feed_dict=feed)[1:] for _ in range(2)]
        return [*steps, sess.run(ts.trainable_variables())]

    (rolled, printed), (unrolled, expected) = (
        outcome(w, capsys, work) for w in ("rolled", "unrolled")
    )
    assert isinstance(unrolled, list)
    assert_same(rolled, unrolled, 2e-4)
    assert printed == expected


def with_bad_ids(*places):
    def work(sess):
        model = Model(6)
        table = model.weight(CLASSES - 1, 4)  # The last class is a label, but cannot be looked up.
        states = model.states([ts.gather(table, model.ids[:, t]) for t in range(6)])
        loss = ts.reduce_mean(ts.stack(model.losses(states)))
        step = ts.train.GradientDescentOptimizer(0.5).minimize(loss)
        sess.run(ts.global_variables_initializer())
        before, ids = sess.run(table), np.zeros((3, 6), "int32")
        for t, value in places:
            ids[1, t] = value
        try:
            sess.run(step, {**model.feed, model.ids: ids})
        finally:
            assert_same(sess.run(table), before, 0)

    return work


@pytest.mark.parametrize("places", sampled([[(4, 9), (2, 4)], [(0, -1)], [(5, 7)]], 3))
def test_a_failed_check_names_its_own_step_and_changes_nothing(capsys, places):
    (kind, message), _ = outcome("rolled", capsys, with_bad_ids(*places))
    assert kind is ts.errors.InvalidArgumentError
    assert outcome("unrolled", capsys, with_bad_ids(*places))[0] == (kind, message)


def test_of_two_checks_that_fail_the_earlier_steps_is_raised(capsys):
    def work(sess):
        model = Model(6)
        cell = model.cell()
        states = model.states(model.rows, lambda x, h: cell(ts.check_numerics(x, "x"), h))
        loss = ts.stack(model.losses(states))
        sess.run(ts.global_variables_initializer())
        model.feed[model.x][0, 4], model.feed[model.ids][0, 2] = np.nan, 9
        sess.run(loss, model.feed)

    rolled, _ = outcome("rolled", capsys, work)
    assert "label 9" in rolled[1]
    assert rolled == outcome("unrolled", capsys, work)[0]


def test_a_misfit_names_the_step_at_which_it_shows(capsys):
    def work(sess):
        model, x = Model(1), ts.placeholder("float32")
        final = model.states([x[:, t] for t in range(6)])[-1]
        sess.run(ts.global_variables_initializer())
        sess.run(final, {**model.feed, x: np.ones((3, 4, 4))})

    rolled, _ = outcome("rolled", capsys, work)
    assert "index 5 is not in" in rolled[1]
    assert rolled == outcome("unrolled", capsys, work)[0]


@pytest.mark.slow
def test_run_steps_and_several_devices_take_a_rolled_loop():
    feed, fetches = training(loss_at_each_step, 16)
    results = []
    for devices, fused in [("cpu", False), ("cpu", True), ("all", False)]:
        sess = ts.session(devices=devices)
        sess.run(ts.global_variables_initializer())
        if fused:
            results.append(sess.run_steps(fetches, feed_dict=feed, steps=3)[1][-1])
        else:
            results.append([sess.run(fetches, feed_dict=feed)[1] for _ in range(3)][-1])
    assert_same(results[1:], results[:1] * 2)


def random_recurrence(seed):
    """A few states, each made of the others' present and earlier values by random ops."""

    def program(model):
        random, kernel = np.random.default_rng(seed), model.weight(4, 4)
        links = [
            lambda a, b, t: ts.tanh(a @ kernel + b),
            lambda a, b, t: a * ts.sigmoid(b),
            lambda a, b, t: ts.nn.dropout(a, model.keep) / 2,
            lambda a, b, t: ts.where(model.ids[:, t] > 1, a, b),
            lambda a, b, t: ts.sin(a + model.x[:, -1 - t] * (t / 10)),
            lambda a, b, t: ts.stop_gradient(a) - b / 2,
            lambda a, b, t: ts.concat(ts.split(a, 2, axis=1)[::-1], 1),
            lambda a, b, t: ts.cos(b) * float(t % 2),
            lambda a, b, t: ts.cond(model.ids[0, t] > 1, lambda: ts.nn.dropout(a, 0.9), lambda: b),
        ]
        block = [(links[random.integers(len(links))], *random.integers(1, 8, 2)) for _ in range(5)]
        values = [model.rows[0] @ kernel, *[model.zeros] * 3, *model.rows[:3]]
        for t in range(model.length):
            for link, a, b in block:
                values.append(link(values[-a], values[-b], t))
        joined = ts.concat(values[random.integers(7, 17) :: 5][:: random.choice([1, -1])], 0)
        return ts.concat([joined, values[-1]], 0), values[random.integers(len(values))]

    return program


@pytest.mark.parametrize("seed", sampled(range(8), 4))
def test_random_recurrences(capsys, seed):
    test_two_steps_of_training_are_those_unrolled(capsys, random_recurrence(seed))
