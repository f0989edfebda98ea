from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, run

MODELS = Path(__file__).parents[1] / "compat_tests" / "recordings" / "models"
X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


def exported(fn, variables, shape, dtype=np.float32):
    """`fn` after a round trip through `jax.export`, for inputs of a symbolic shape."""
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), dtype)
    blob = jax.export.export(jax.jit(fn))(variables, argument).serialize()
    return lambda x: np.asarray(jax.export.deserialize(blob).call(variables, x))


class TestAModelFromTheGem:
    @pytest.fixture(autouse=True)
    def _load(self, sess, _fresh_default_graph):
        self.graph = ts.YamlLoader().load_from_file(MODELS / "iris" / "model.yaml")
        ts.train.Saver().restore(sess, MODELS / "iris")
        self.fn, self.variables = ts.to_jax("softmax", ["x"])
        self.expected = sess.run("softmax", feed_dict={"x": X})

    def test_plain_and_jitted(self):
        assert set(self.variables) == {"w1", "w2"}
        for fn in (self.fn, jax.jit(self.fn)):
            assert_same(np.asarray(fn(self.variables, X)), self.expected)

    def test_vmap(self):
        rows = jax.vmap(self.fn, (None, 0))(self.variables, X[:, None])
        assert_same(np.asarray(rows[:, 0]), self.expected)

    def test_grad(self, sess):
        slopes = jax.grad(lambda v: self.fn(v, X)[:, 0].sum())(self.variables)
        ours = ts.gradients(
            self.graph["softmax"][:, 0], [self.graph.get_tensor_by_name(n) for n in ("w1", "w2")]
        )
        assert_same(
            [np.asarray(slopes[n]) for n in ("w1", "w2")], sess.run(ours, feed_dict={"x": X})
        )

    def test_export_with_an_open_batch_size(self):
        pytest.importorskip("flatbuffers")
        call = exported(self.fn, self.variables, "batch, 4")
        assert_same([call(X), call(X[:2])], [self.expected, self.expected[:2]])


BATCH_SIZED = {
    "reshape": lambda x: ts.reshape(x, [ts.shape(x)[0], 2, -1]),
    "flatten": lambda x: ts.layers.flatten(ts.reshape(x, [-1, 2, 2])),
    "arithmetic": lambda x: ts.reshape(x, [ts.shape(x)[0] * 2, 2]),
    "divided": lambda x: ts.reshape(x, [ts.size(x) // 2, 2]),
    "zeros": lambda x: ts.concat([x, ts.zeros([ts.shape(x)[0], 1])], 1),
    "fill": lambda x: ts.fill(ts.shape(x), 2.0) + ts.ones_like(x),
    "tile": lambda x: ts.tile([[1.0, 2.0]], [ts.shape(x)[0], 1]),
    "as a number": lambda x: (
        x / ts.cast(ts.shape(x)[0], "float32") + ts.cast(ts.size(x), "float32")
    ),
    "as an integer": lambda x: ts.argmax(x, 1) + ts.shape(x)[0],
    "as a result": ts.shape,
    "compared": lambda x: ts.where(ts.shape(x)[0] > 3, x, -x),
    "range": lambda x: ts.range(ts.shape(x)[0]),
    "mean": lambda x: ts.reduce_mean(x, 0) + ts.reduce_max(x),
    "gather": lambda x: ts.gather(x, ts.argmax(x, 0)),
    "slice": lambda x: x[:, 1:, None],
    "gradient": lambda x: ts.gradients(ts.reduce_mean(x * x), x)[0],
    "scan": lambda x: ts.scan(ts.add, x, ts.zeros([4])),
    "normalization": lambda x: ts.layers.batch_normalization(x, training=True),
    "images": lambda x: ts.layers.max_pooling2d(ts.layers.conv2d(x[:, :, None, None], 2, 1), 1, 2),
}


@pytest.mark.parametrize("case", BATCH_SIZED)
def test_export_of_ops_on_an_open_batch_size(case):
    pytest.importorskip("flatbuffers")
    x = ts.placeholder("float32", [None, 4])
    y = BATCH_SIZED[case](x)
    expected = run(y, feed_dict={x: X})
    assert_same(exported(*ts.to_jax(y, x), "batch, 4")(X), expected)


class TestToJax:
    def test_keeps_the_structure_and_leaves_the_graph_alone(self, sess):
        x, w = ts.placeholder("float32", []), ts.variable(2.0, name="w")
        sess.run(w.initializer)
        fn, variables = ts.to_jax({"a": [x * w], "b": (ts.constant(1), w)}, [x])
        sess.run(w.assign_add(1))
        assert fn(variables, 3) == {"a": [6], "b": (1, 2)}
        assert fn({"w": 10}, 3)["a"] == [30]
        assert w.read_value() == 3

    def test_random_ops_draw_from_the_key(self):
        fn, _ = ts.to_jax([ts.random_normal([]), ts.random_normal([])], [])
        draws = np.array([jax.jit(fn)({}, key=jax.random.key(seed)) for seed in (0, 0, 1)])
        assert len(np.unique(draws)) == 4
        assert (draws[0] == draws[1]).all()

    def test_a_key_is_needed_only_where_a_random_op_may_run(self):
        x, training = ts.placeholder("float32", [5, 4]), ts.placeholder_with_default(False, [])
        y = ts.layers.dropout(x, training=training)
        assert_same(np.asarray(ts.to_jax(y, x)[0]({}, X)), X)
        with pytest.raises(ts.ValueError, match="needs the argument key"):
            jax.jit(ts.to_jax(y, [x, training])[0])({}, X, True)

    def test_a_bounded_loop_differentiates(self):
        x = ts.placeholder("float32", [])
        fn, _ = ts.to_jax(
            ts.while_loop(lambda y: y < 10, lambda y: y * x, [x], maximum_iterations=9), x
        )
        slopes = jax.vmap(jax.grad(fn, 1), (None, 0))({}, jnp.array([2.0, 4.0]))
        assert slopes.tolist() == [32, 8]

    @pytest.mark.parametrize(("wide", "bits"), [(False, 32), (True, 64)])
    def test_64_bit_tensors_follow_jaxs_mode(self, wide, bits):
        x, step = ts.placeholder("float64", [4]), ts.train.create_global_step()
        y = ts.reduce_sum(x * ts.cast(step + 2, "float64"))
        run(step)
        with jax.enable_x64(wide):
            fn, variables = ts.to_jax([y, ts.argmax(x, output_type="int64")], x)
            total, position = jax.jit(fn)(variables, X[0])
            slope = jax.jit(jax.grad(lambda x: fn(variables, x)[0]))(X[0])
        assert (total.dtype, position.dtype) == (f"float{bits}", f"int{bits}")
        assert (float(total), int(position)) == (pytest.approx(2 * X[0].sum()), X[0].argmax())
        assert slope.tolist() == [2] * 4

    def test_a_failed_check_raises_or_else_gives_nan(self):
        index = ts.placeholder("int32", [])
        fn, _ = ts.to_jax(ts.gather([1.0, 2.0], index), index)
        for bad in (2, jnp.array(2)):
            with pytest.raises(ts.InvalidArgumentError, match="index 2 is not in"):
                fn({}, bad)
        results = jax.jit(jax.vmap(fn, (None, 0)))({}, jnp.array([1, 2]))
        assert_same(np.asarray(results), np.float32([2, np.nan]))

    def test_prints_with_each_call(self, capsys):
        x = ts.placeholder("int32", [])
        fn = jax.jit(ts.to_jax(ts.print(x, x, message="x is"), x)[0])
        fn({}, 1), fn({}, 2)
        jax.effects_barrier()
        assert capsys.readouterr().out.split() == ["x", "is", "1", "x", "is", "2"]

    @pytest.mark.parametrize("dtype", ["float32", "float64"])
    def test_a_sharded_variable_stays_sharded_and_is_a_copy(self, dtype):
        large, small = ts.variable(np.ones((8, 512), dtype), name="large"), ts.variable(2.0)
        total = ts.cast(ts.reduce_sum(large), "float32") * small
        with ts.session(devices=[f"cpu:{n}" for n in range(4)], shard_variables=True) as sess:
            sess.run(ts.global_variables_initializer())
            fn, variables = ts.to_jax(total, [])
            double = large.assign(large * 2.0)
            sess.run(double), sess.run(double)
        assert [shard.data.size for shard in variables["large"].addressable_shards] == [1024] * 4
        assert variables["large"].dtype == np.float32
        assert jax.jit(fn)(variables) == 8192

    def test_refuses_what_a_jax_function_cannot_do(self):
        x, v = ts.placeholder("int32", [None]), ts.variable(1, name="v")
        with pytest.raises(ts.ValueError, match="cannot assign"):
            ts.to_jax(v.assign(2) + 1, [])
        with pytest.raises(ts.FailedPreconditionError, match="not initialised"):
            ts.to_jax(v, [])
        with pytest.raises(ts.ValueError, match="arrays of numbers"):
            ts.to_jax(ts.constant("a"), [])
        with pytest.raises(ts.ValueError, match="to the host"):
            jax.jit(ts.to_jax(ts.where(x > 0), x)[0])({}, jnp.ones(2, int))

    def test_refuses_arguments_that_do_not_fit(self):
        x, v = ts.placeholder("float32", [2], name="x"), ts.variable(1.0, name="v")
        run(v)
        fn, variables = ts.to_jax(x * v, x)
        with pytest.raises(ts.TypeError, match=r"takes \(variables, x\)"):
            fn(variables)
        with pytest.raises(ts.KeyError, match="lack 'v'"):
            fn({}, [1, 2])
        with pytest.raises(ts.ValueError, match=r"shapes \[2\] and \[3\] differ"):
            jax.jit(fn)(variables, jnp.ones(3))


class TestFromJax:
    def test_nested_arguments_and_plain_options(self):
        @ts.from_jax
        def summarize(parts, axis, *, scale=1):
            """Sums."""
            return {"sum": (parts["x"] + parts["y"]).sum(axis) * scale, "at": parts["x"].argmax()}

        x = ts.placeholder("float32", [None, 4])
        result = summarize({"x": x, "y": [1.0, 2, 3, 4]}, 1, scale=2)
        assert summarize.__doc__ == "Sums."
        assert (result["sum"].shape, result["at"].dtype) == ([None], "int32")
        values = run(result, feed_dict={x: X})
        assert_same([values["sum"], values["at"]], [(X.sum(1) + 10) * 2, np.int32(X.argmax())])

    def test_static_shapes_hold_for_any_batch(self):
        x = ts.placeholder("float32", [None, 4])
        assert ts.from_jax(lambda x: x[:10].T)(x).shape == [4, None]

    def test_differentiates_twice(self):
        swish = ts.from_jax(lambda x, y: jax.nn.swish(x) * y)
        check_gradient(swish, X, X[0])
        check_gradient(lambda x, y: ts.gradients(swish(x, y), [x, y]), X, X[0])

    def test_a_custom_gradient_counts(self):
        rounded = jax.custom_vjp(lambda x: jnp.round(x))
        rounded.defvjp(lambda x: (jnp.round(x), None), lambda _, slope: (slope * 3,))
        x = ts.constant(1.4)
        y = ts.from_jax(rounded)(x)
        assert run(y, ts.gradients(y, x)) == [1, [3]]

    def test_a_64_bit_tensor_elsewhere_changes_nothing(self):
        def noisy(x):
            noise = jax.random.normal(jax.random.key(0), x.shape) + jnp.linspace(0, 1, 4)
            return jnp.sort(x * noise).cumsum(0) * jnp.argmax(x, 1)[:, None]

        x = ts.constant(X)
        y = ts.from_jax(noisy)(x)
        value, (slope,), _ = run(y, ts.gradients(y, x), ts.train.create_global_step())
        assert_same(value, np.asarray(noisy(X)))
        assert_same(slope, np.asarray(jax.grad(lambda x: noisy(x).sum())(X)))

    def test_inverts_to_jax(self):
        x = ts.placeholder("float32", [None, 4])
        fn, variables = ts.to_jax(ts.from_jax(jnp.sin)(x), x)
        assert_same(run(ts.from_jax(fn)(variables, X)), np.sin(X))

    @pytest.mark.parametrize(
        ("function", "argument", "message"),
        [
            (jnp.sin, lambda: ts.placeholder("float32"), "rank is known"),
            (jnp.sin, lambda: ts.constant("a"), "strings"),
            (lambda x: x @ x, lambda: X, r"fails on shapes \[5, 4\]"),
        ],
    )
    def test_refuses(self, function, argument, message):
        with pytest.raises(ts.ValueError, match=message):
            ts.from_jax(function)(argument())

    def test_a_graph_file_cannot_hold_it(self):
        with pytest.raises(ts.ValueError, match=r"cannot write from_jax 'sin'.*Python"):
            ts.Yaml().get_string(ts.from_jax(jnp.sin)(X))


@pytest.fixture
def optax():
    return pytest.importorskip("optax")


def regression(transformation):
    ts.Graph.create_default()
    w, b = ts.variable(X[0], name="w"), ts.variable(1.0, name="b")
    loss = ts.reduce_mean((ts.reduce_sum(X * w, 1) + b) ** 2)
    optimizer = ts.train.OptaxOptimizer(transformation)
    return optimizer.minimize(loss, global_step=ts.train.create_global_step()), w, optimizer


class TestOptaxOptimizer:
    @pytest.mark.parametrize(
        "make",
        [
            lambda optax: optax.sgd(0.1),
            lambda optax: optax.adamw(
                optax.cosine_decay_schedule(0.1, 5), mask={"w": True, "b": False}
            ),
            lambda optax: optax.chain(optax.clip_by_global_norm(0.1), optax.add_noise(1, 0, key=0)),
            lambda optax: optax.MultiSteps(optax.adam(0.1), 2),
            lambda optax: optax.contrib.schedule_free_sgd(0.1),
        ],
    )
    def test_steps_as_optax_does(self, optax, sess, make):
        transformation = make(optax)
        step, w, _ = regression(transformation)
        sess.run(ts.global_variables_initializer())
        params = {"w": jnp.array(X[0]), "b": jnp.float32(1)}
        state = transformation.init(params)

        @jax.jit
        def expected_step(params, state):
            slopes = jax.grad(lambda p: (((X * p["w"]).sum(1) + p["b"]) ** 2).mean())(params)
            updates, state = transformation.update(slopes, state, params)
            return optax.apply_updates(params, updates), state

        for count in range(1, 5):
            assert sess.run(step) == count
            params, state = expected_step(params, state)
        assert_same(w.read_value(), np.asarray(params["w"]), 1e-4)
        assert [v.name for v in ts.global_variables() if "64" in v.dtype] == ["global_step"]

    def test_names_its_state(self, optax):
        _, w, optimizer = regression(optax.adam(0.1))
        assert optimizer.get_slot_names() == ["mu", "nu"]
        assert optimizer.get_slot(w, "mu").name == "Optax/0/mu/w"
        assert len(ts.trainable_variables()) == 2

    def test_two_steps_in_one_run_both_count(self, optax):
        w = ts.variable(0.0)
        optimizer = ts.train.OptaxOptimizer(optax.sgd(1.0, momentum=0.5))
        run([optimizer.apply_gradients([(1.0, w)]) for _ in range(2)])
        assert w.read_value() == -2.5

    def test_a_checkpoint_resumes_once_the_graph_is_built_again(self, optax, sess, tmp_path):
        step, w, _ = regression(optax.adam(0.1))
        run(step)
        ts.train.Saver().save(sess, tmp_path)
        sess.run(step)
        resumed_step, resumed, _ = regression(optax.adam(0.1))
        ts.train.Saver().restore(sess, tmp_path)
        assert sess.run(resumed_step) == 2
        assert_same(resumed.read_value(), w.read_value())

    @pytest.mark.parametrize("wrap", [lambda same: same, ts.function], ids=["eager", "function"])
    def test_outside_a_graph(self, optax, wrap):
        ts.enable_eager_execution()
        w = ts.variable(0.0)
        optimizer = ts.train.OptaxOptimizer(optax.sgd(1.0, momentum=0.5))

        @wrap
        def step():
            with ts.GradientTape() as tape:
                loss = ts.from_jax(jnp.negative)(w)
            optimizer.apply_gradients([(tape.gradient(loss, w), w)])

        step(), step()
        assert w.numpy() == 2.5

    def test_refuses_a_function_that_was_not_called(self, optax):
        with pytest.raises(ts.TypeError, match=r"such as optax\.adam"):
            ts.train.OptaxOptimizer(optax.adam)
