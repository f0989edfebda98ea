import gc
import pickle
import threading
import tracemalloc
import weakref

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run

pytestmark = pytest.mark.usefixtures("eagerly")

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def test_the_flag_belongs_to_the_default_graph():
    assert ts.executing_eagerly()
    with ts.Graph().as_default():
        assert not ts.executing_eagerly()
        assert isinstance(ts.constant(1) + 1, ts.Operation)
    ts.disable_eager_execution()
    assert not ts.executing_eagerly()
    assert isinstance(ts.constant(1) + 1, ts.Operation)


def test_results_convert_to_python_and_numpy():
    x = ts.constant([[1.5, 2.0]]) * 2
    assert (x.shape, x.dtype, x.element_count, len(x)) == ([1, 2], "float32", 2, 1)
    assert x.to_a() == x.value.tolist() == np.asarray(x).tolist() == [[3.0, 4.0]]
    total = ts.reduce_sum(x)
    assert float(total) == total.to_f() == int(total) == total.to_i() == 7
    assert f"{total:.2f}" == "7.00"
    assert [10, 20, 30][ts.argmax(x[0])] == 20
    assert not ts.get_default_graph().nodes


def test_numpy_functions_give_arrays_but_operators_give_tensors():
    x = ts.constant([4.0, 9.0])
    assert np.sqrt(x).tolist() == [2, 3]
    for other in (np.ones(2), np.float32(1), jax.numpy.ones(2)):
        assert (other * x).to_a() == [4, 9]
        assert (other < x).to_a() == [True, True]


def test_a_tensor_can_be_pickled():
    restored = pickle.loads(pickle.dumps(ts.constant([1.5], "float64")))
    assert ((restored * 2).to_a(), restored.dtype) == ([3], "float64")


def test_a_checkpoint_needs_no_session(tmp_path):
    v = ts.variable([1.0, 2.0])
    saver = ts.train.Saver()
    saver.save(None, tmp_path, global_step=ts.constant(3))
    v.assign([0.0, 0.0])
    saver.restore(None, tmp_path)
    assert (v + 1).to_a() == [2, 3]


def test_editing_an_array_changes_no_tensor():
    source = np.ones(2000, np.float32)
    x = ts.constant(source)
    source[:] = 5
    x.numpy()[:] = 6
    np.asarray(x)[:] = 7
    assert float(ts.reduce_sum(x)) == 2000


def test_comparisons_give_values():
    x, v = ts.constant([1, 2]), ts.variable(3)
    assert (x == 2).to_a() == [False, True]
    assert (x != x).to_a() == [False, False]
    assert ts.constant("a") == "a"
    assert x[0] < x[1]
    assert x not in [None, "text"]
    before = v == 3
    v.assign(4)
    assert before
    assert v != 3
    with pytest.raises(ts.ValueError, match="not one element"):
        bool(x == 2)


def test_variables_can_be_looked_up_in_lists():
    a, b = ts.variable([1.0, 2.0]), ts.variable([1.0, 2.0])
    assert a in [b, a]
    assert a not in [b]
    assert (a == b).numpy().tolist() == [True, True]


@pytest.mark.parametrize(
    "build",
    [
        lambda x: 1 - x @ ts.transpose(x) / 2,
        lambda x: ts.cast(x, "float64") ** 2 + 1e-12,
        lambda x: ts.cast(x, "int64") * 2**40 // 7,
        lambda x: ts.cast(x, "int32") + x,
        lambda x: ts.reshape(x, [ts.shape(x)[1], -1]),
        lambda x: ts.zeros([ts.cast(ts.reduce_max(x), "int32")]),
        lambda x: x[::-1, ts.argmax(x[0]), None],
        lambda x: ts.split(x, [1, 2], axis=1),
        lambda x: ts.top_k(x, 2),
        lambda x: ts.where(x > 0),
        lambda x: ts.dynamic_partition(x[0], ts.cast(x[0] > -1, "int32"), 2),
        lambda x: ts.cast(x, "string") + "!",
        lambda x: ts.cast(ts.cast(x, "string"), "float32"),
        lambda x: ts.identity(ts.stack(["a", "b"]))[1],
        lambda x: ts.nn.softmax_cross_entropy_with_logits(labels=ts.nn.softmax(x), logits=x),
        lambda x: ts.nn.conv2d(x[None, ..., None], ts.ones([2, 2, 1, 2]), [1, 1, 1, 1], "SAME"),
        lambda x: ts.nn.embedding_lookup([x, x + 1], [3, 0]),
        lambda x: ts.cond(x[0, 0] < 0, lambda: [x, 1], lambda: [-x, 2]),
        lambda x: ts.cond(x[0, 0] > 0, x[0, 1], 0),
        lambda x: ts.scan(lambda total, row: total * row, x),
        lambda x: ts.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, x]),
    ],
)
def test_ops_give_what_a_graph_gives(build):
    with ts.Graph().as_default():
        expected = run(build(ts.constant(MATRIX)))
    on_host, on_device = ts.convert_to_tensor(MATRIX), ts.constant(MATRIX)
    # The second time takes the shortcuts.
    for x in (on_host, on_host, on_device, on_device, ts.variable(MATRIX)):
        assert_same(jax.tree.map(lambda tensor: tensor.numpy(), build(x)), expected)


def test_images_are_encoded_and_decoded():
    pytest.importorskip("PIL")
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    assert_same(ts.image.decode_png(ts.image.encode_png(image), 3).numpy(), image)


def test_only_the_chosen_branch_runs():
    v = ts.variable(0)
    pairs = [(v > 0, lambda: v.assign_add(1)), (v > -1, lambda: v.assign_add(10))]
    assert int(ts.case(pairs, default=lambda: v.assign_add(100))) == int(v) == 10
    with pytest.raises(ts.ValueError, match="more than one"):
        ts.case([(True, 1), (True, 2)], exclusive=True)
    with pytest.raises(ts.InvalidArgumentError, match="no default"):
        ts.case([(False, 1)])


def test_printing_happens_once_and_at_once(capsys):
    for _ in range(2):
        ts.print(0, ts.constant([1, 2]), "k")
    assert capsys.readouterr().out == "k [1, 2]\n" * 2


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: ts.placeholder("float32"), ts.FailedPreconditionError, "no placeholders"),
        (lambda: ts.gradients(ts.ones([]), ts.ones([])), ts.FailedPreconditionError, "Tape"),
        (lambda: ts.ones([2]) + ts.ones([3]), ts.ValueError, "cannot be broadcast"),
        (lambda: ts.add(ts.ones([2]), ts.constant(1)), ts.ValueError, "one dtype"),
        (lambda: ts.constant(1) * 0.5, ts.ValueError, "fraction"),
        (lambda: ts.constant(1) + 2**31, ts.ValueError, "does not fit"),
        (lambda: ts.constant(1) / 1 / 0, ts.InvalidArgumentError, "division by zero"),
        (lambda: ts.gather(ts.ones([2]), 2), ts.InvalidArgumentError, "index 2"),
        (lambda: ts.check_numerics(ts.log(0.0), "log"), ts.InvalidArgumentError, "log: .* -inf"),
        (lambda: ts.assert_equal("a", "b"), ts.InvalidArgumentError, "a is not b"),
        (lambda: ts.variable([1.0]).assign([1.0, 2.0]), ts.ValueError, "cannot store shape"),
    ],
)
def test_mistakes_raise_at_once(build, error, message):
    with pytest.raises(error, match=message) as caught:
        build()
    assert caught.value.__context__ is None or caught.value.__suppress_context__


def test_variables_start_initialised_and_reads_do_not_change():
    v = ts.get_variable("v", shape=[2], initializer=ts.ones_initializer())
    first, assigned = ts.identity(v), v.assign_add([1.0, 2.0])
    ts.session().run(ts.global_variables_initializer())
    double = ts.function(lambda: v.assign(v * 2))
    for _ in range(3):
        double()
    assert (first.to_a(), assigned.to_a(), v.to_a()) == ([1, 1], [2, 3], [16, 24])
    with ts.variable_scope(ts.get_variable_scope(), reuse=True):
        assert ts.get_variable("v") is v


def test_a_variable_is_listed_for_as_long_as_it_lives():
    kept, dropped = ts.variable(1.0), ts.variable(2.0)
    assert ts.trainable_variables() == [kept, dropped]
    gone = weakref.ref(dropped)
    del dropped
    assert gone() is None
    assert ts.global_variables() == [kept]


def test_seeded_draws_are_those_of_a_graphs_first_run():
    def draw():
        ts.set_random_seed(7)
        return [ts.random_normal([3]), ts.random_normal([3]), ts.random_uniform([3], seed=1)]

    with ts.Graph().as_default():
        expected = run(draw())
    for _ in range(2):
        assert_same([tensor.numpy() for tensor in draw()], expected)
    assert ts.random_uniform([3], seed=1).to_a() != expected[2].tolist()


def test_unseeded_draws_differ():
    assert ts.random_normal([3]).to_a() != ts.random_normal([3]).to_a()


def test_eager_tensors_serve_in_graphs_as_feeds_and_constants():
    value, variable = ts.sin(ts.constant([0.0, 0.0])) + 2, ts.variable(10.0)
    ts.disable_eager_execution()
    assert (value * 2).to_a() == [4, 4]
    x = ts.placeholder("float32", [2])
    with ts.session() as sess:
        for _ in range(2):
            assert sess.run(x * value + variable, feed_dict={x: value}).tolist() == [14, 14]
        assert sess.run(value).tolist() == [2, 2]


def test_nodes_built_before_enabling_are_computed():
    ts.disable_eager_execution()
    node = ts.constant(2.0) * 3
    ts.enable_eager_execution()
    assert float(node + 1) == 7


@pytest.mark.skipif("jax.default_backend() == 'tpu'", reason="needs a machine without a TPU")
def test_device_blocks_place_results_and_inputs_follow():
    with ts.device("/cpu:1"):
        a, v = ts.constant([1.0]), ts.variable([5.0])
    with ts.device("/cpu:2"):
        b = a + 1
    assert (a.device, b.device, (b * 2).device) == ("/cpu:1", "/cpu:2", "/cpu:2")
    assert [(a + b).to_a() for _ in range(2)] == [[3], [3]]
    assert v.assign_add(b).device == "/cpu:1"
    with ts.device("/tpu:0"), pytest.raises(ts.InvalidArgumentError, match="no device"):
        ts.sin(a)


def test_new_values_compile_nothing(compilations):
    x = ts.cos(ts.ones([5]))
    for step in range(5):
        compilations.clear()
        x = ts.exp(ts.sin(x) * (step / 7))
    assert not compilations


def test_threads_update_one_variable():
    v, context = ts.variable(0), ts.eager.Context.default()

    def count():
        with context.as_default():
            for _ in range(50):
                v.assign_add(1)

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int(v) == 200


@pytest.mark.slow
def test_memory_stays_flat():
    optimizer = ts.train.AdamOptimizer(0.1)

    def steps(count):
        for step in range(count):
            w = ts.variable(ts.random_normal([4]))
            with ts.name_scope("step"), ts.GradientTape() as tape:
                loss = ts.reduce_sum(ts.nn.dropout(w, 0.5) * float(step))
            optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(jax.live_arrays())

    steps(5)
    tracemalloc.start()
    try:
        (before, arrays_before), (after, arrays_after) = steps(80), steps(80)
    finally:
        tracemalloc.stop()
    assert arrays_after <= arrays_before
    assert after - before < 80 * 100  # The interpreter's own caches are still filling.
    assert not ts.get_default_graph().nodes
