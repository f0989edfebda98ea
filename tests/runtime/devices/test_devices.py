"""Placement and data parallelism, on JAX's virtual CPU devices."""

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from examples import multi_device
from tensorstream_jax._graph.handle import array_of
from tensorstream_jax._graph.variable import cell_of
from tensorstream_jax._runtime.compilation import spreading
from tensorstream_jax._runtime.devices.lookup import resolve
from tensorstream_jax._runtime.session import prepare_run
from tests.checks import assert_same, sampled

CPUS = ["cpu:0", "cpu:1", "cpu:2", "cpu:3"]


def cpu(number):
    return jax.devices("cpu")[number]


def home(variable):
    return cell_of(variable).value.devices()


@pytest.fixture
def no_accelerator():
    if jax.default_backend() != "cpu":
        pytest.skip("this machine has an accelerator")


@pytest.mark.parametrize(
    ("spelling", "number"),
    [
        ("/cpu:1", 1),
        ("cpu", 0),
        ("/job:worker/task:0/device:CPU:2", 2),
        ("job:localhost/ts:ruby:cpu", 0),
        ("job:localhost/ts:jax:cpu:3", 3),
        ("/cpu:99", 3),
    ],
)
def test_spellings(sess, spelling, number):
    with ts.device(spelling):
        v = ts.variable([1.0])
    sess.run(v.initializer)
    assert (v.device, home(v)) == (spelling, {cpu(number)})


def test_listed_devices_can_be_named(sess):
    names, devices = ts.list_local_devices(), sess.list_devices()
    assert names[:2] == ["job:localhost/ts:jax:cpu:0", "job:localhost/ts:jax:cpu:1"]
    assert devices[:2] == [("cpu", "cpu"), ("cpu:1", "cpu")]
    assert [resolve(name) for name in names] == [resolve(device.name) for device in devices]
    assert len(set(map(resolve, names))) == len({*jax.devices(), *jax.devices("cpu")})


@pytest.mark.parametrize(
    "spelling", ["/gpu:0", "device:GPU:1", "ts:opencl:nvidia:0", "ts:jax:gpu:0"]
)
def test_an_absent_device_builds_but_does_not_run(sess, no_accelerator, spelling):
    with ts.device(spelling):
        y = ts.sin(0.0, name="y")
    assert sess.run(ts.constant(1)) == 1
    with pytest.raises(ts.InvalidArgumentError, match=r"no device.*ts:jax:cpu:3"):
        sess.run(y)
    assert ts.session(allow_soft_placement=True).run(y) == 0
    with pytest.raises(ts.InvalidArgumentError, match="no device"):
        ts.session(devices=spelling)


@pytest.mark.parametrize("devices", ["fast", [], ["cpu:0", "cpux"]])
def test_bad_session_devices(devices):
    with pytest.raises(ts.ValueError, match="device"):
        ts.session(devices=devices)


def test_variables_follow_the_session_that_uses_them():
    v = ts.variable(np.float64(2**-40))
    step, sessions = v.assign_add(1.0), [ts.session(devices=d) for d in ("cpu:1", "cpu:2", CPUS)]
    sessions[0].run(v.initializer)
    for count, number in enumerate([0, 0, 1, 2, 2, 0], 1):
        assert sessions[number].run(step) == count + 2**-40
        assert home(v) == [{cpu(1)}, {cpu(2)}, set(jax.devices("cpu"))][number]


@pytest.mark.parametrize("choice", [cpu, lambda _: "cpu"])
def test_jaxs_default_device_is_ours(choice):
    v, expected = ts.variable([1.0]), {cpu(0) if choice(2) == "cpu" else cpu(2)}
    with jax.default_device(choice(2)):
        ts.session().run(v.initializer)
        assert home(v) == expected
        v.assign_add([1.0]).eval()
        assert home(v) == expected
    v.eval()
    assert home(v) == {jax.devices()[0]}


def test_eager_ops_and_functions_follow_jaxs_default_device():
    ts.enable_eager_execution()
    try:
        for compute in (ts.sin, ts.function(ts.sin)):
            for number in (2, 2, 1):
                with jax.default_device(cpu(number)):
                    assert array_of(compute(np.ones(2000, "f"))).devices() == {cpu(number)}
    finally:
        ts.disable_eager_execution()


def model(first="default", second="default"):
    ts.reset_default_graph()
    ts.set_random_seed(0)
    x, labels = (
        ts.placeholder("float32", [None, 6], name="x"),
        ts.placeholder("int32", [None], name="y"),
    )
    with ts.device(first):
        w1 = ts.get_variable("w1", shape=[6, 8])
        hidden = ts.nn.dropout(ts.tanh(x @ w1, name="hidden"), 0.7)
    with ts.device(second):
        w2 = ts.get_variable("w2", shape=[8, 3])
        logits = ts.cond(ts.reduce_sum(x) > 0, ts.sin(hidden) @ w2, hidden @ w2)
        loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    train = ts.train.AdamOptimizer(0.05).minimize(loss, global_step=ts.train.create_global_step())
    return loss, train, [w1, w2]


def data(rows, steps=3):
    random = np.random.default_rng(1)
    return {"x": random.normal(size=(steps, rows, 6)), "y": random.integers(0, 3, (steps, rows))}


def trained(how, rows, placed=(), **options):
    loss, train, weights = model(*placed)
    sess, feeds = ts.session(**options), data(rows)
    sess.run(ts.global_variables_initializer())
    if how == "run":
        losses = [
            sess.run(loss, train, feed_dict={"x": x, "y": y})[0] for x, y in zip(*feeds.values())
        ]
    elif how == "run_steps":
        losses = sess.run_steps(loss, train, step_feeds=feeds)[0]
    else:
        whole = {name: np.concatenate(array)[:-1] for name, array in feeds.items()}
        losses = ts.train.fit(sess, train, whole, batch_size=rows, metrics={"loss": loss})["loss"]
    return [np.array(losses), *(w.read_value() for w in weights)], weights


def test_values_and_gradients_cross_devices(monkeypatch):
    expected, _ = trained("run", 4, devices="cpu")
    ran, original = {}, spreading._compiled

    def watched(whole, equations, inputs, outputs, device):
        def piece(*arrays):
            results = function(*arrays)
            for equation in equations:
                ran.setdefault(equation.primitive.name, set()).update(results[0].devices())
            return results

        function = original(whole, equations, inputs, outputs, device)
        return piece

    monkeypatch.setattr(spreading, "_compiled", watched)
    actual, weights = trained("run_steps", 4, ("/cpu:1", "/cpu:2"), devices="cpu")
    assert_same(actual, expected, 1e-4)
    assert [home(w) for w in weights] == [{cpu(1)}, {cpu(2)}]
    # The cosine is there only as the sine's derivative.
    assert [ran[name] for name in ("tanh", "sin", "cos")] == [{cpu(1)}, {cpu(2)}, {cpu(2)}]


def test_a_failed_run_across_devices_changes_nothing():
    _, train, (w1, _) = model("/cpu:1", "/cpu:2")
    sess = ts.session(devices="cpu")
    sess.run(ts.global_variables_initializer())
    before = w1.read_value()
    with pytest.raises(ts.InvalidArgumentError, match="label 3"):
        sess.run(train, feed_dict={"x": np.ones((1, 6)), "y": [3]})
    assert_same(w1.read_value(), before, 0)


@pytest.mark.slow
def test_the_example_runs(capsys):
    multi_device.main()
    assert capsys.readouterr().out.count("loss 0.0") == 3


def test_log_device_placement(capsys):
    with ts.device("/cpu:2"):
        a = ts.sin(ts.placeholder("float32", name="x"), name="a")
    ts.session(None, None, True, devices="cpu:1").run(ts.cos(a, name="b"), feed_dict={"x": 0.0})
    assert capsys.readouterr().out.splitlines() == [
        f"{name} : job:localhost/ts:jax:cpu:{number}" for name, number in zip("xab", "221")
    ]


@pytest.mark.parametrize("how", ["run", "run_steps", "fit"])
@pytest.mark.parametrize("rows", sampled([7, 8], 2))
def test_data_parallel_results_equal_one_devices(how, rows):
    expected, _ = trained(how, rows, devices="cpu")
    actual, weights = trained(how, rows, devices=CPUS)
    assert_same(actual, expected, 1e-4)
    assert home(weights[0]) == set(jax.devices("cpu"))


@pytest.mark.parametrize("rows", [400, 399])
@pytest.mark.parametrize("fused", [False, True])
def test_each_device_works_on_its_share_of_the_batch(monkeypatch, rows, fused):
    programs, original = [], jax.jit

    def recording_jit(function, **options):
        jitted = original(function, **options)
        if options.get("donate_argnums") is None:
            return jitted

        def call(*arguments):
            programs.append(jitted.lower(*arguments).compile().as_text())
            return jitted(*arguments)

        call.trace = jitted.trace
        return call

    loss, train, _ = model()
    sess, feeds = ts.session(devices=CPUS), data(rows, 1)
    sess.run(ts.global_variables_initializer())
    monkeypatch.setattr(jax, "jit", recording_jit)
    if fused:
        sess.run_steps(loss, train, step_feeds=feeds)
    else:
        sess.run(loss, train, feed_dict={name: array[0] for name, array in feeds.items()})
    (program,) = programs
    assert "all-reduce" in program
    assert "f32[100,8]" in program  # The hidden layer.
    assert f"f32[{rows},8]" not in program


def test_a_fed_jax_array_is_not_copied_to_the_host(sess):
    v, x = ts.variable([0.0, 0.0]), ts.placeholder("float32", [2])
    step = ts.group([v.assign_add(x)])
    sess.run(v.initializer)
    fed = jax.device_put(np.ones(2, "f"), jax.devices()[0])
    assert prepare_run(sess, (step,), [x]).convert([fed])[0][0] is fed
    sess.run(step, {x: fed})
    with jax.transfer_guard("disallow"):
        sess.run(step, {x: fed})
    assert v.read_value().tolist() == [2, 2]
