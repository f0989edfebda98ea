"""AdamW, moving averages, polynomial decay and warm starts agree with their originals."""

import numpy as np
import pytest

import tensorstream_jax as ts
from compat_tests.tensorflow.peer import Peer, assert_agree, tf

tensorflow = pytest.importorskip("tensorflow")

RANDOM = np.random.default_rng(0)
START = {"table": RANDOM.normal(size=(32, 2)).astype("float32"), "bias": np.float32([1, -2])}
IDS = RANDOM.integers(0, 32, (20, 3), "int32")


def in_both(program):
    """What `program(module, session)` gives here and in TensorFlow."""
    with tf.Graph().as_default(), tf.Session() as session:
        theirs = program(tf, session)
    with ts.session() as session:
        return program(ts, session), theirs


def adamw_step():
    table, bias = (ts.variable(value, name=name) for name, value in START.items())
    ids, step = ts.placeholder("int32", [3], "ids"), ts.train.create_global_step()
    rate = ts.train.polynomial_decay(0.1, step, 20, 0.01)
    optimizer = ts.train.AdamWOptimizer(rate, 0.3, exclude_from_weight_decay=["bias"])
    loss = ts.reduce_sum((ts.gather(table, ids) + bias) ** 2)
    return ids, optimizer.minimize(loss, global_step=step)


@pytest.fixture
def by_adamw(sess):
    ids, train = adamw_step()
    sess.run(ts.global_variables_initializer())
    sess.run_steps(train, step_feeds={ids: IDS})
    return sess.run(ts.trainable_variables())


def test_adamw_agrees_with_keras(by_adamw):
    keras = tensorflow.keras
    table, bias = (keras.Variable(value, name=name) for name, value in START.items())
    rate = keras.optimizers.schedules.PolynomialDecay(0.1, 20, 0.01)
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.3, epsilon=1e-8)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    for ids in IDS:
        with tensorflow.GradientTape() as tape:
            loss = tf.reduce_sum((tf.gather(table.value, ids) + bias) ** 2)
        slopes = map(tf.convert_to_tensor, tape.gradient(loss, [table, bias]))
        optimizer.apply(list(slopes), [table, bias])
    assert_agree(by_adamw, [table.numpy(), bias.numpy()])


def test_adamw_agrees_with_optax(by_adamw):
    jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
    mask = {"table": True, "bias": False}
    optimizer = optax.adamw(optax.linear_schedule(0.1, 0.01, 20), weight_decay=0.3, mask=mask)
    params, state = START, optimizer.init(START)
    slope = jax.grad(lambda p, ids: ((p["table"][ids] + p["bias"]) ** 2).sum())
    for ids in IDS:
        updates, state = optimizer.update(slope(params, ids), state, params)
        params = optax.apply_updates(params, updates)
    assert_agree(by_adamw, [np.asarray(params[name]) for name in START])


def test_tensorflow_runs_an_exported_adamw_step_with_averages(sess):
    w, slope = ts.variable(START["bias"], name="w"), ts.placeholder("float32", [2], "slope")
    train = ts.train.AdamWOptimizer(0.1, 0.3).apply_gradients([(slope * w, w)])
    ema = ts.train.ExponentialMovingAverage(0.8)
    with ts.control_dependencies([train]):
        step = ema.apply()
    peer = Peer(step.graph.as_graph_def())
    sess.run(ts.global_variables_initializer())
    peer.run(["init"])
    for row in START["table"]:
        sess.run(step, {slope: row})
        peer.run([step.name], {"slope": row})
    variables = [w, ema.average(w)]
    assert_agree(sess.run(variables), peer.run([variable.name for variable in variables]))


@pytest.mark.parametrize("cycle", [False, True])
@pytest.mark.parametrize("options", [{}, {"end_learning_rate": 0.02, "power": 0.5}], ids=str)
def test_polynomial_decay(cycle, options):
    def rates(m, session):
        step = m.placeholder("int64", [])
        # TensorFlow multiplies by 1 / decay_steps, and for 7 its cycles then end a step early.
        rate = m.train.polynomial_decay(0.1, step, 8, cycle=cycle, **options)
        return np.array([session.run(rate, feed_dict={step: count}) for count in range(50)])

    assert_agree(*in_both(rates), 1e-5)


@pytest.mark.parametrize("zero_debias", [False, True])
@pytest.mark.parametrize("counted", [False, True])
def test_moving_averages(counted, zero_debias):
    def averages(m, session):
        with m.variable_scope("net"):
            w = m.get_variable("w", initializer=START["bias"])
        x, step = m.placeholder("float32", [2], name="x"), m.train.create_global_step()
        ema = m.train.ExponentialMovingAverage(0.6, step if counted else None, zero_debias)
        with m.control_dependencies([m.assign_add(w, x), m.assign_add(step, 1)]):
            update = ema.apply([w, x])
        session.run(m.global_variables_initializer())
        seen = []
        for row in START["table"]:
            seen += session.run([ema.average(w), ema.average(x)])
            session.run(update, feed_dict={x: row})
        collected = [
            v.name.removesuffix(":0") for v in m.get_collection("moving_average_variables")
        ]
        names = [ema.average_name(w), ema.average_name(x), *collected]
        return [np.array(seen), " ".join([*names, *sorted(ema.variables_to_restore())]).encode()]

    assert_agree(*in_both(averages))


@pytest.mark.parametrize(
    "mapping",
    [
        {"old/": "new/"},
        {"/": "new/"},
        {"old/inner/": "new/inner/", "a": "a"},
        {"old/": "/"},
        {"/": "/", "old/a": "new/a"},
        {"old/inner/b": None},
    ],
    ids=str,
)
def test_starting_from_a_checkpoint(tmp_path, mapping):
    wanted = ["a", "new/a", "new/inner/b"]
    saved = dict.fromkeys([*wanted, "inner/b", "old/inner/b", *(f"old/{name}" for name in wanted)])

    def started(m, session):
        with m.Graph().as_default(), m.Session() as writer:
            for number, name in enumerate(saved, 1):
                m.get_variable(name, initializer=np.float32([number, -number]))
            writer.run(m.global_variables_initializer())
            path = m.train.Saver().save(writer, str(tmp_path / m.__name__))
        variables = [m.get_variable(name, initializer=np.float32([0, 0])) for name in wanted]
        m.train.init_from_checkpoint(path, {k: v or variables[0] for k, v in mapping.items()})
        session.run(m.global_variables_initializer())
        listing = str(m.train.list_variables(path)).encode()
        return [listing, m.train.load_variable(path, "old/a:0"), *session.run(variables)]

    assert_agree(*in_both(started), 0)
