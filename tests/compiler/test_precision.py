"""A session's `precision`: in the program for an accelerator, and in results on this device."""

import re
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._compiler.analysis.narrowing import find_narrowed
from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.tracing.interpreter import interpret
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._core.registry import OPS, Kind
from tensorstream_jax._graph.tensor import known_value
from tensorstream_jax._runtime.planning.planner import make_plan
from tests.checks import sampled
from tests.compiler.rolling.programs import Model

MIXED = "mixed_bfloat16"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


def weight(*shape):
    return ts.variable(normal(*shape) / np.prod(shape[:-1]) ** np.float32(0.5), dtype="float32")


def data(*shape):
    return ts.variable(normal(*shape), trainable=False)


def as_function(fetches, precision):
    """The run as an accelerator gets it, and examples of its variables."""
    plan, nodes = make_plan(fetches, {})
    literals = {index: known_value(nodes[index]) for index in plan.of_kind(Kind.CONSTANT)}
    spec = ProgramSpec(plan, Options(precision), [], literals)
    keys = np.zeros((len(plan.of_kind(Kind.RANDOM)), 2), "uint32")
    variables = (plan[index] for index in plan.of_kind(Kind.VARIABLE))
    examples = [jax.ShapeDtypeStruct(v.dims, v.dtype.as_numpy_dtype) for v in variables]
    return lambda *values: interpret(spec, [*values, keys])[:2], examples


def for_cuda(fetches, precision=MIXED):
    function, examples = as_function(fetches, precision)
    return jax.export.export(jax.jit(function), platforms=["cuda"])(*examples).mlir_module()


def lines_of(text, *ops):
    return re.findall(rf"= \"?stablehlo\.(?:{'|'.join(ops)})\b.*", text)


def dtypes_of(text, *ops):
    """How often those ops give each dtype."""
    return Counter(
        re.findall(r"(\w+?\d+)>", line.replace("x", " "))[-1] for line in lines_of(text, *ops)
    )


def precisions_of(text):
    products = lines_of(text, "dot_general", "convolution")
    return Counter((re.findall("HIGHEST|HIGH", line) or ["DEFAULT"])[0] for line in products)


def narrowed_ops(*fetches):
    plan, _ = make_plan(fetches, {})
    return [plan[index].op.name for index in sorted(find_narrowed(plan, Rolls()))]


def results(fetches, precision, feed=None):
    with ts.session(precision=precision) as sess:
        sess.run(ts.global_variables_initializer())
        return sess.run(fetches, feed_dict=feed)


def assert_near_float32(fetches, feed=None, tolerance=0.03):
    """Each result has float32's dtype and, in norm, nearly its value. Not all have all its bits."""
    pairs = list(zip(results(fetches, MIXED, feed), results(fetches, "float32", feed)))
    for mixed, exact in pairs:
        assert mixed.dtype == exact.dtype
        assert np.linalg.norm(mixed - exact) <= tolerance * np.linalg.norm(exact)
    assert not all(np.array_equal(*pair) for pair in pairs)


def with_gradients(y):
    loss = ts.reduce_mean(ts.square(y - 1))
    return [y, *ts.gradients(loss, ts.trainable_variables())]


def image_loss():
    h = ts.tanh(ts.nn.conv2d(data(8, 6, 6, 2), weight(3, 3, 2, 4), [1] * 4, "SAME") + weight(4))
    h = ts.reshape(ts.nn.max_pool(h, 2, 2, "VALID"), [8, 36])
    h = ts.nn.gelu(h @ weight(36, 16) + weight(16))
    logits = h @ weight(16, 3) + weight(3)
    return ts.reduce_mean(ts.nn.softmax_cross_entropy_with_logits(np.eye(8, 3, dtype="f"), logits))


def test_products_and_activations_are_bfloat16_and_the_loss_and_optimizer_are_not():
    text = for_cuda([ts.train.AdamOptimizer().minimize(image_loss())])
    assert dtypes_of(text, "dot_general", "convolution") == {"bf16": 8}
    assert dtypes_of(text, "tanh") == {"bf16": 1}
    assert dtypes_of(text, "log", "sqrt", "reduce").keys() == {"f32"}
    assert "bf16" not in re.search(r"func public @main.*", text)[0]


def test_bfloat16_alone_narrows_only_products():
    text = for_cuda([image_loss()], "bfloat16")
    assert dtypes_of(text, "dot_general", "convolution") == {"bf16": 3}
    assert dtypes_of(text, "tanh") == {"f32": 1}


@pytest.mark.parametrize("activation", [ts.tanh, ts.sigmoid, ts.nn.relu, ts.nn.gelu])
def test_what_the_backward_pass_keeps_of_activations_is_bfloat16(activation):
    h = data(32, 4)
    for _ in range(2):
        h = activation(h @ weight(h.shape[1], 16) + weight(16))
    function, examples = as_function([h @ weight(16, 2)], MIXED)
    pull_back = jax.eval_shape(lambda *values: jax.vjp(function, *values)[1], *examples)
    kept = {leaf.dtype.name for leaf in jax.tree.leaves(pull_back) if leaf.shape == (32, 16)}
    assert kept - {"bool"} == {"bfloat16"}


def test_an_op_is_narrowed_only_if_products_alone_take_its_result():
    product = data(4, 4) @ weight(4, 4)
    p = ts.sigmoid(product)
    last = (p * 2) @ weight(4, 4)
    assert narrowed_ops(last + 1) == ["mat_mul", "sigmoid", "mul", "mat_mul"]
    assert narrowed_ops(last, ts.shape(p), p > 0.5, ts.gradients(last, p)[0]) == narrowed_ops(last)
    for needs_digits in (p, ts.log(1 - p + 1e-8), ts.reduce_mean(p), weight(4, 4).assign(p)):
        assert narrowed_ops(last, needs_digits) == ["mat_mul", "mul", "mat_mul"]


def test_masks_counters_and_other_dtypes_are_left_alone():
    x, step = data(4, 4), ts.cast(ts.variable(100_001), "float32")
    masked = x @ x * 0.5 + (1 - ts.eye(4)) * -1e9
    assert narrowed_ops(ts.nn.softmax(masked) @ (x * (step - 100_000))) == ["mat_mul"] * 2
    wide = ts.cast(x, "float64")
    assert narrowed_ops(ts.tanh(wide @ wide) @ wide, ts.einsum("ij->i", x)) == []


def test_dropout_under_a_condition_is_narrowed():
    h = data(4, 4) @ weight(4, 4)
    dropped = ts.cond(ts.placeholder("bool", []), lambda: ts.nn.dropout(h, 0.9), lambda: h)
    assert {"mul", "case"} < set(narrowed_ops(dropped @ weight(4, 4)))


def test_products_of_an_optimizer_stay_float32():
    w, slot = weight(4, 4), data(4, 4)
    (gradient,) = ts.gradients(data(4, 4) @ w, w)
    _, whitened = ts.while_loop(lambda i, _: i < 2, lambda i, g: (i + 1, g @ g), [0, gradient])
    text = for_cuda([gradient @ slot, whitened, slot.assign(slot @ slot)])
    assert precisions_of(text)["HIGHEST"] == dtypes_of(text, "dot_general")["f32"] == 3


def test_a_broadcast_operand_keeps_its_digits():
    x, one = ts.placeholder("float32", [None, 1]), np.ones((1, 1), "f")
    assert results((x @ one - 256.75) @ one, MIXED, {x: [[256]] * 2}).tolist() == [[-0.75]] * 2


def test_the_gradient_of_a_bias_is_summed_in_float32():
    bias, one = ts.variable([0.0]), np.ones((1, 1), "f")
    y = (data(1001, 1) @ one + bias) @ one
    assert results(ts.gradients(y, bias)[0], MIXED).tolist() == [1001]


def test_steps_too_small_for_bfloat16_add_up():
    w = ts.variable(np.ones((2, 2), "f"))
    optimizer = ts.train.MomentumOptimizer(2**-16, 0.0)
    train = optimizer.minimize(ts.reduce_sum(np.eye(2, dtype="f") @ w))
    with ts.session(precision=MIXED) as sess:
        sess.run(ts.global_variables_initializer())
        for _ in range(3):
            sess.run(train)
        value, slot = sess.run([w, optimizer.get_slot(w, "momentum")])
    assert value.dtype == slot.dtype == np.float32
    assert (value == 1 - 3 * 2**-16).all()


def test_the_averages_of_batch_normalization_are_float32():
    # The product is exact, and bfloat16 would round the sum to multiples of 8.
    values = np.arange(8, dtype="f")[:, None] / 4
    h = ts.variable(values) @ np.ones((1, 1), "f") + 1025
    y = ts.nn.relu(ts.layers.batch_normalization(h, momentum=0.0, training=True)) @ weight(1, 2)
    updates = ts.get_collection(ts.GraphKeys.UPDATE_OPS)
    _, (mean, variance) = results([y, updates], MIXED)
    np.testing.assert_allclose([*mean, *variance], [1025 + values.mean(), values.var()], 1e-6)
    assert "max" in narrowed_ops(y, *updates)


BETWEEN = {
    "arithmetic": lambda h: -(h * h + h - 0.1) / (2 + ts.sigmoid(h)),
    "extremes": lambda h: ts.minimum(ts.nn.relu(h), 1.5) + ts.nn.relu6(h) + ts.nn.leaky_relu(h),
    "smooth": lambda h: ts.nn.elu(h) + ts.nn.softplus(ts.nn.bias_add(h, weight(4))),
    "gelu": lambda h: ts.nn.gelu(h) + ts.nn.gelu(h, approximate=True),
    "pooling": lambda h: ts.nn.avg_pool(ts.nn.max_pool(h, 2, 1, "SAME"), 3, 1, "SAME"),
    "convolutions": lambda h: ts.nn.conv2d_transpose(
        ts.nn.depthwise_conv2d(h, weight(3, 3, 4, 1), 1, "SAME"), weight(2, 2, 4, 4), h.shape, 1
    ),
    "joins": lambda h: ts.stack(ts.unstack(ts.concat(ts.split(h, 2, 1), 2), axis=1), 2),
    "slices": lambda h: ts.strided_slice(ts.slice(h[1], [0, 1, 0], [4, 3, 4]), [1], [3])[..., 0, :],
    "shapes": lambda h: ts.reverse(
        ts.transpose(ts.squeeze(ts.expand_dims(h, 0)), [1, 0, 2, 3]), [0]
    ),
    "copies": lambda h: ts.pad(ts.tile(h, [9, 1, 1, 1]), [[1, 1]] * 3 + [[0, 0]], "REFLECT"),
    "broadcast": lambda h: ts.broadcast_to(ts.reshape(h, [-1, 4]), [300, 128, 4]),
}


def around(name):
    h = ts.nn.conv2d(data(8, 4, 4, 2), weight(3, 3, 2, 4), [1] * 4, "SAME")
    return ts.tensordot(BETWEEN[name](h), weight(4, 3), 1)


@pytest.mark.parametrize("name", sampled(BETWEEN, 6))
def test_ops_between_products_and_their_gradients(name):
    assert_near_float32(with_gradients(around(name)), tolerance=0.05)


def test_those_cases_narrow_every_op_that_can_be():
    covered = {op for name in BETWEEN for op in narrowed_ops(around(name))}
    assert {op.name for op in OPS.values() if op.narrows} - covered == set()


def test_second_derivatives():
    x = data(16, 4)
    (slope,) = ts.gradients(ts.tanh(x @ weight(4, 8) + weight(8)) @ weight(8, 1), x)
    assert_near_float32(with_gradients(slope))


@pytest.mark.parametrize("loop", ["scan", "while_loop"])
def test_the_state_of_a_loop_keeps_small_steps(loop):
    w, start = ts.variable(np.eye(2, dtype="f")), ts.ones([1, 2])

    def step(state):
        return state + 2**-12 * (ts.nn.relu(state @ w) @ w)

    if loop == "scan":
        last = ts.scan(lambda state, _: step(state), ts.zeros([8]), start)[-1]
    else:
        _, last = ts.while_loop(lambda i, _: i < 8, lambda i, s: (i + 1, step(s)), [0, start])
    assert narrowed_ops(last) == ["mat_mul", "max", "mat_mul"]
    value, slope = results([last, ts.gradients(last, w)[0]], MIXED)
    np.testing.assert_allclose(value, 1 + 8 * 2**-12, 1e-5)
    np.testing.assert_allclose(slope, 16 * 2**-12, 0.01)


def test_a_roll_is_narrowed_only_where_all_its_passes_are():
    model = Model(16)
    states = model.states(model.rows)
    y = states[-1] @ model.weight(4, 2)

    def narrowed_in_roll(*fetches):
        plan, _ = make_plan(fetches, {})
        rolls = Rolls(plan)
        return {plan[i].op.name for i in find_narrowed(plan, rolls) & rolls.places.keys()}

    assert {"mat_mul", "tanh"} <= narrowed_in_roll(y)
    assert narrowed_in_roll(y, states[8]) == {"mat_mul"}
    assert_near_float32(with_gradients(y), model.feed)


@pytest.mark.slow
def test_layers_and_cells_of_compat_v1():
    h = tf.layers.conv2d(tf.constant(normal(8, 6, 6, 2)), 4, 3, activation=tf.nn.relu)
    h = tf.layers.batch_normalization(h, training=True)
    h = tf.layers.dropout(tf.layers.max_pooling2d(h, 2, 1), 0.1, seed=1, training=True)
    h = tf.layers.dense(h, 4)
    h, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(8), tf.reshape(h, [8, 9, 4]), dtype="float32")
    y = tf.layers.dense(tf.layers.dense(h, 8, tf.tanh), 2)
    fetches = [
        ts.convert_to_tensor(item) for item in [y, *tf.gradients(y, tf.trainable_variables())]
    ]
    assert {"conv2d", "max_pool", "tanh"} < set(narrowed_ops(*fetches))
    ts.set_random_seed(0)
    assert_near_float32(fetches, tolerance=0.15)


@pytest.mark.parametrize(
    ("precision", "expected"),
    [("float32", "HIGHEST"), ("tf32", "HIGH"), ("bfloat16", "DEFAULT"), (MIXED, "HIGHEST")],
)
def test_a_jax_function_and_its_own_derivative_take_the_precision(precision, expected):
    @jax.custom_vjp
    def squared(x):
        return x @ x

    squared.defvjp(lambda x: (x @ x, x), lambda x, g: (g @ x.T + x.T @ g,))

    def function(x):
        image = jax.jit(jnp.matmul)(squared(x), x)[None, None]
        return jax.lax.conv(image, image, (1, 1), "SAME")

    x = weight(4, 4)
    text = for_cuda(ts.gradients(ts.from_jax(function)(x), x), precision)
    assert precisions_of(text) == {expected: 8}


def test_a_jax_functions_own_precision_wins():
    def function(x):
        with jax.default_matmul_precision("high"):
            return jnp.matmul(x, x, precision="default") @ x

    x = weight(4, 4)
    text = for_cuda(ts.gradients(ts.from_jax(function)(x), x), "float32")
    assert precisions_of(text) == {"DEFAULT": 3, "HIGH": 2}


@pytest.mark.parametrize("precision", sampled(["float32", MIXED], 2))
def test_optax_multiplies_in_float32(precision):
    optax = pytest.importorskip("optax")
    train = ts.train.OptaxOptimizer(optax.contrib.muon(0.1)).minimize(ts.reduce_sum(weight(4, 4)))
    assert precisions_of(for_cuda([train], precision)).keys() == {"HIGHEST"}
