"""`recompute_grad` changes how much memory a derivative takes, and nothing else."""

import pickle

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._compiler.analysis.repeats import Rolls
from tensorstream_jax._runtime.compilation import tuning
from tensorstream_jax._runtime.compilation.work import Work
from tensorstream_jax._runtime.planning.planner import make_plan
from tensorstream_jax._runtime.session import prepare_run
from tests.checks import assert_same, run, sampled

X = np.random.default_rng(0).normal(size=(4, 3)).astype("f")


def unmarked(f):
    return f


def weights(seed=1, rows=3):
    return ts.variable(np.random.default_rng(seed).normal(size=(rows, 3)).astype("f") / 2)


def layers(x, w):
    return ts.tanh(ts.sin(x @ w) @ w)


def stacked(block, h, count):
    for _ in range(count):
        h = block(h)
    return h


def with_slopes(y, *sources):
    return [y, *ts.gradients(y * y, sources)]


# Each program takes `recompute_grad` or `unmarked`, an input and weights, and gives what to fetch.


def dropout_and_batch_norm(mark, x, w):
    def block(h):
        h = ts.layers.batch_normalization(ts.layers.dense(h, 3), training=ts.reduce_sum(x) < 99)
        return ts.nn.dropout(ts.tanh(h), 0.6)

    y = mark(block)(mark(block)(x @ w))
    return [*with_slopes(y, *ts.trainable_variables()), *ts.get_collection("update_ops")]


def nested_arguments_and_results(mark, x, w):
    outer = ts.cos(x)

    def block(pair, *, scale):
        h = layers(pair["a"], w) * outer * scale
        return {"h": [h, h], "given": pair["b"], "best": ts.argmax(h, 1), "w": w, "none": None}

    out = mark(block)({"a": x * 2, "b": outer}, scale=3)
    assert [out["given"] is outer, out["w"] is w, out["none"]] == [True, True, None]
    return [out["best"], *with_slopes(out["h"][0] + out["h"][1] * out["given"], x, w)]


def inner_tensors_used_outside(mark, x, w):
    inner = []

    def block(h):
        inner.extend([ts.sin(h @ w), ts.cos(h @ w)])
        return ts.tanh(inner[0] * inner[1])

    y = mark(block)(x)
    y = inner[0] * y + inner[1]
    held = ts.gradients(y, [x, w], stop_gradients=[inner[1]])
    return [*inner, *with_slopes(y, x, w, *inner), *held]


def a_part_within_a_part(mark, x, w):
    return with_slopes(mark(lambda h: layers(mark(layers)(h * h, w), w))(x), x, w)


def second_derivatives(mark, x, w):
    held = ts.cos(x @ w)
    (slope,) = ts.gradients(mark(lambda h: layers(h * held, w))(x), [x], stop_gradients=[held])
    return with_slopes(slope, x, w)


def a_derivative_within(mark, x, w):
    return with_slopes(mark(lambda h: ts.gradients(layers(h, w), [h])[0])(ts.sin(x)), x, w)


def within_a_scan(mark, x, w):
    count = ts.variable(1.0)

    def step(h, row):
        return ts.nn.dropout(layers(h + row, w), 0.7) * count.assign_add(0.5)

    return [*with_slopes(ts.scan(mark(step), x, x), x, w), count]


def within_a_while_loop(mark, x, w):
    def step(i, h, rows):
        h = layers(h, w)
        return i + 1, h, rows.write(i, h)

    rows = ts.TensorArray("float32", 0, dynamic_size=True)
    *_, rows = ts.while_loop(lambda i, *_: i < 3, mark(step), [0, x, rows])
    return with_slopes(rows.stack(), x, w)


def within_a_branch(mark, x, w):
    return with_slopes(ts.cond(x[0, 0] > 0, lambda: mark(layers)(x, w), lambda: x), x, w)


def around_loops(mark, x, w):
    def block(h):
        h = ts.scan(lambda total, row: layers(total + row, w), h, h)[-1]
        return ts.while_loop(lambda h: ts.reduce_sum(h * h) < 50, lambda h: h * 2 + w[0], [h])

    return with_slopes(mark(block)(x), x, w)


def around_a_branch_that_is_not_taken(mark, x, w):
    count = ts.variable(0.0)
    counted = count.assign_add(1.0)
    y = mark(lambda h: ts.cond(h[0, 0] > 99, lambda: h * counted, lambda: layers(h, w)))(x * x)
    return [*with_slopes(y, x, w), count]


def reads_around_a_write(mark, x, w):
    def block(h):
        h = layers(h, w)
        with ts.control_dependencies([h]):
            write = w.assign(w * 2)
        with ts.control_dependencies([write]):
            return layers(h, w)

    return with_slopes(mark(block)(x), x, w)


def equal_blocks(mark, x, w):
    return with_slopes(stacked(lambda h: mark(layers)(h, w) + x, x, 16), x, w)


def equal_blocks_within(mark, x, w):
    return with_slopes(mark(lambda h: stacked(lambda h: layers(h, w), h, 16))(x), x, w)


def an_embedding(mark, x, w):
    table = weights(2, rows=100)
    y = mark(lambda h: layers(ts.nn.embedding_lookup(table, [5, 7, 5, 1]) * h, w))(x)
    with ts.control_dependencies([ts.train.AdagradOptimizer(0.1).minimize(y)]):
        return [ts.identity(table), ts.identity(w)]


def host_cuts(mark, x, w):
    calls = []

    def block(h):
        scale = ts.py_func(lambda _: calls.append(0) or np.float32(len(calls)), [h], "float32")
        h = layers(h, w)
        return ts.boolean_mask(h, h > 0) * scale

    return with_slopes(mark(block)(x), x, w)


def ops_without_a_derivative(mark, x, w):
    def block(h):
        _, basis, _ = ts.svd(h, full_matrices=True)
        return ts.where(h > 0, h, h * h) * ts.stop_gradient(abs(basis[:, :3]))

    return with_slopes(mark(block)(x @ w), x, w)


def an_unused_result_with_an_infinite_slope(mark, x, w):
    y, _ = mark(lambda a, b: (layers(a, w), ts.sqrt(b)))(x, ts.sqrt(x * 0))
    return with_slopes(y, x, w)


def integer_sources(mark, x, w):
    n = ts.constant(3)
    y = mark(lambda h, n: layers(h, w) * ts.cast(n * n, "float32"))(x, n + 1)
    return with_slopes(y, n, w)


def on_two_devices(mark, x, w):
    def block(h):
        with ts.device("cpu:1"):
            h = layers(h, w)
        with ts.device("cpu:2"):
            return layers(h, w)

    return with_slopes(mark(block)(x), x, w)


PROGRAMS = [
    dropout_and_batch_norm,
    nested_arguments_and_results,
    a_part_within_a_part,
    second_derivatives,
    inner_tensors_used_outside,
    a_derivative_within,
    within_a_while_loop,
    within_a_branch,
    within_a_scan,
    around_loops,
    around_a_branch_that_is_not_taken,
    reads_around_a_write,
    an_unused_result_with_an_infinite_slope,
    equal_blocks,
    equal_blocks_within,
    an_embedding,
    host_cuts,
    ops_without_a_derivative,
    integer_sources,
    on_two_devices,
]


def outcome(program, mark, **options):
    with ts.graph().as_default():
        ts.set_random_seed(1)
        x = ts.placeholder("float32", [None, 3])
        fetches = program(mark, x, weights())
        with ts.session(**options) as sess:
            sess.run(ts.global_variables_initializer())
            return sess.run(fetches, {x: X})


@pytest.fixture
def recomputes(monkeypatch):
    """Of each stage that is traced, whether its live code has a checkpoint."""
    found, measure = [], Work.of

    def record(*arguments):
        work = measure(*arguments)
        found.append(work.recomputes)
        return work

    monkeypatch.setattr(Work, "of", record)
    return found


@pytest.mark.parametrize("program", sampled(PROGRAMS, 4))
def test_values_and_gradients_stay_the_same(recomputes, program):
    expected = outcome(program, unmarked)
    assert all(np.isfinite(value).all() for value in expected)
    assert not any(recomputes)
    assert_same(outcome(program, ts.recompute_grad), expected, 1e-4)
    assert recomputes[-1]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"devices": "all"}, {"profile_enabled": True}])
def test_other_kinds_of_session(options):
    expected = outcome(dropout_and_batch_norm, unmarked)
    assert_same(outcome(dropout_and_batch_norm, ts.recompute_grad, **options), expected, 1e-3)


def test_no_roll_takes_ops_out_of_their_checkpoint():
    def is_rolled(mark):
        fetches = equal_blocks_within(mark, ts.placeholder("float32", [4, 3]), weights())
        return bool(Rolls(make_plan(fetches, {})[0]).places)

    assert [is_rolled(unmarked), is_rolled(ts.recompute_grad)] == [True, False]


def test_an_inner_tensor_can_be_fed():
    x, w = ts.placeholder("float32", name="x"), ts.variable(2.0)
    y = ts.recompute_grad(lambda h: ts.square(h, name="inner") * w)(x)
    inner = ts.get_default_graph()["inner"]
    assert run(y, *ts.gradients(y, [w]), feed_dict={inner: 5}) == [10, 5]
    assert run(ts.gradients(y, [x]), feed_dict={inner: 5, x: 3}) == [12]


def test_effects_happen_once_and_updates_only_on_demand(capsys):
    x, count = ts.constant(3.0), ts.variable(0.0)
    y, _ = ts.recompute_grad(lambda h: (ts.square(h.print("h")), count.assign_add(1.0)))(x)
    assert run(*ts.gradients(y, [x]), count) == [6, 0]
    assert capsys.readouterr().out == "h 3.0\n"


@pytest.mark.slow
def test_a_bad_gradient_is_blamed_on_its_op():
    x = ts.placeholder("float32")
    y = ts.recompute_grad(lambda h: ts.sin(ts.sqrt(h, name="root")))(x)
    ts.add_check_numerics_ops()
    with pytest.raises(ts.errors.InvalidArgumentError, match=r"backward pass.*'root'"):
        run(ts.gradients(y, [x]), feed_dict={x: 0})


def test_bad_uses():
    with pytest.raises(ts.errors.TypeError, match="f must be a function"):
        ts.recompute_grad(3)
    with ts.graph().as_default():
        x = ts.constant(1.0)
    with pytest.raises(ts.ValueError, match="'sin' is not in the graph of the function's arg"):
        ts.recompute_grad(lambda: ts.sin(x))()


def small_model():
    x, w = ts.placeholder("float32", [4, 3], name="x"), weights()
    y = ts.identity(ts.recompute_grad(layers)(x, w), name="y")
    ts.identity(ts.gradients(y, [x])[0], name="slope")
    return y.graph


def values_in(graph, *names):
    with graph.as_default():
        return run([graph[name] for name in names], feed_dict={graph["x"]: X})


@pytest.mark.slow
def test_copies_and_files_keep_the_mark(tmp_path):
    graph = small_model()
    expected = values_in(graph, "y", "slope")
    ts.Yaml().serialize(tmp_path / "model.yaml", graph)
    loaded = ts.YamlLoader(ts.graph()).load_from_file(tmp_path / "model.yaml")
    for copy in (pickle.loads(pickle.dumps(graph)), loaded):
        assert copy["recompute_grad"].to_h() == graph["recompute_grad"].to_h()
        assert_same(values_in(copy, "y", "slope"), expected)


@pytest.mark.parametrize(("name", "portable"), [("model.yaml", True), ("model.pbtxt", False)])
def test_other_programs_get_an_identity(tmp_path, name, portable):
    graph, path = small_model(), tmp_path / name
    expected = values_in(graph, "y")
    ts.Freezer().convert(None, None, path, outputs=["y"], portable=portable)
    if portable:
        frozen = ts.YamlLoader(ts.graph()).load_from_file(path)
    else:
        frozen = ts.Graph.parse_from_string(path.read_text("utf-8"))
    assert "recompute_grad" not in {node.operation for node in frozen.nodes.values()}
    assert_same(values_in(frozen, "y"), expected)


@pytest.mark.slow
def test_jax_differentiates_through_it(sess):
    x, w = ts.placeholder("float32", [4, 3]), weights()
    sess.run(w.initializer)
    (slope,) = ts.gradients(ts.recompute_grad(lambda h: layers(ts.cos(h), w))(x), [w])
    function, variables = ts.to_jax(slope, x)
    expected = sess.run(ts.gradients(slope, [x])[0], {x: X})
    for transform in (jax.grad, jax.jacfwd):
        found = transform(lambda x: function(variables, x).sum())(X)
        assert_same(np.asarray(found), expected, 1e-4)


@pytest.mark.slow
def test_tapes_and_functions(recomputes):
    ts.enable_eager_execution()
    x, w = ts.constant(X), weights()

    def slope(block):
        with ts.GradientTape() as tape:
            y = block(x, w)
        return tape.gradient(y, w)

    marked = ts.recompute_grad(layers)
    expected = slope(layers).numpy()
    assert_same(slope(marked).numpy(), expected)
    assert_same(slope(ts.function(marked)).numpy(), expected, 1e-4)
    assert_same(ts.function(lambda: slope(marked))().numpy(), expected, 1e-4)
    assert recomputes[-1]


def dense(h):
    return ts.layers.dense(h, 64, activation=ts.tanh)


def dropped(h):
    return ts.nn.dropout(dense(h), 0.9)


def normalized(h):
    return ts.nn.relu(ts.layers.batch_normalization(ts.layers.dense(h, 64), training=True))


def reading_afresh(h):
    w = ts.variable(np.eye(64, dtype="f"))
    with ts.control_dependencies([h]):
        return ts.tanh(h @ w)


def convolved(h):
    images = ts.layers.conv2d(ts.reshape(h, [-1, 32, 32, 16]), 16, 3, padding="same")
    return ts.reshape(ts.tanh(images), [-1, 64])


def scanned(block, h, count):
    return ts.scan(lambda h, _: block(h), ts.range(0, count), h)[-1]


def training_step(mark, layer, repeat=stacked, depth=5):
    """The session's compiled stage for `depth` blocks of as many layers, and its arguments."""
    with ts.graph().as_default():
        x, labels = ts.placeholder("float32", [None, 64]), ts.placeholder("int32", [None])
        logits = repeat(mark(lambda h: stacked(layer, h, depth)), x, depth)
        losses = ts.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        loss = ts.reduce_mean(losses)
        train = ts.train.GradientDescentOptimizer(0.1).minimize(loss)
        sess = ts.session(devices="cpu")
        sess.run(ts.global_variables_initializer())
        bound = prepare_run(sess, (loss, train, *ts.get_collection("update_ops")), [x, labels])
    feeds, signature = bound.convert([np.ones((4096, 64), "f"), np.zeros(4096, "i")])
    bound.prepare(feeds)
    arguments = bound.arguments(feeds)
    return bound.program.stage(bound.first_path(signature), arguments, {}), arguments


def temporary_bytes(compiled, arguments):
    step = jax.jit(compiled.in_place, donate_argnums=compiled.stage.written)
    return step.lower(*arguments).compile(compiled.options).memory_analysis().temp_size_in_bytes


@pytest.mark.skipif(not tuning.WAS_MEASURED, reason="XLA's own options may undo the saving")
@pytest.mark.parametrize(
    "model",
    sampled([[dense], [dropped], [normalized], [convolved], [reading_afresh], [dense, scanned]], 6),
)
def test_a_training_step_takes_less_memory(model):
    kept, recomputed = (
        temporary_bytes(*training_step(mark, *model)) for mark in (unmarked, ts.recompute_grad)
    )
    assert recomputed < 0.5 * kept


def test_a_gpus_program_computes_each_layer_twice():
    def counts(mark):
        compiled, arguments = training_step(mark, dense, depth=2)
        exported = jax.export.export(jax.jit(compiled.stage.in_place), platforms=["cuda"])
        text = exported(*arguments).mlir_module()
        return text.count("stablehlo.tanh"), text.count("stablehlo.optimization_barrier")

    assert counts(unmarked) == (4, 0)
    assert counts(ts.recompute_grad) == (8, 4)  # A barrier before and after each block's gradients.
