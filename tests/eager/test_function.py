from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import run

pytestmark = pytest.mark.usefixtures("eagerly")


def test_traces_once_for_each_signature():
    traces = []

    @ts.function
    def scale(x, factor=2):
        traces.append(ts.executing_eagerly())
        return x * factor

    assert scale(ts.constant([1.0])).to_a() == [2]
    assert scale(np.array([3.0], np.float32)).to_a() == [6]
    assert traces == [False]
    assert scale(ts.constant([1.0, 2.0])).to_a() == [2, 4]
    assert scale(ts.constant([1])).dtype == "int32"
    assert scale(ts.constant([1.0]), factor=3).to_a() == [3]
    assert len(traces) == 4


def test_arguments_and_results_keep_their_nesting():
    @ts.function
    def mixed(batch, *, label):
        return {"sum": batch["a"] + batch["b"][0], "rest": (label + "!", None, 7)}

    result = mixed({"a": ts.constant(1), "b": [np.int32(2)]}, label=ts.constant("hi"))
    text, nothing, number = result["rest"]
    assert (int(result["sum"]), text.numpy(), nothing, int(number)) == (3, "hi!", None, 7)


def test_ops_take_effect_in_the_order_written(capsys):
    v = ts.variable(1.0)

    @ts.function
    def update(x):
        before = v * 1
        v.assign_add(x)
        ts.print(0, v, "now")
        between = v + 0
        v.assign(v * 2)
        return before, between, v

    results = [update(ts.constant(1.0)) for _ in range(3)]
    assert [list(map(float, r)) for r in results] == [[1, 2, 4], [4, 5, 10], [10, 11, 22]]
    assert capsys.readouterr().out == "now 2.0\nnow 5.0\nnow 11.0\n"


def test_branches_and_loops_keep_their_effects_to_themselves():
    v = ts.variable(0)

    def bump(amount):
        v.assign_add(amount)
        return v

    def bump_quietly():
        bump(100)

    def body(i):
        ts.cond(ts.equal(i, 1), bump_quietly, lambda: None)
        v.assign_add(10)
        return i + 1

    @ts.function
    def step(flag, count):
        seen = ts.cond(flag, lambda: (bump(1), 0.5), lambda: (bump(2), 1.5))[0]
        ts.while_loop(lambda i: i < count, body, [0])
        return seen, v + 0

    assert list(map(int, step(np.True_, np.int32(3)))) == [1, 131]
    assert list(map(int, step(np.False_, np.int32(1)))) == [133, 143]


def test_a_failed_call_changes_nothing():
    v = ts.variable(0)

    @ts.function
    def step(x):
        v.assign_add(1)
        ts.assert_equal(x, 1)

    for _ in range(3):
        assert step(np.int32(1)) is None
    with pytest.raises(ts.InvalidArgumentError, match="2 is not 1"):
        step(np.int32(2))
    assert int(v) == 3


def test_a_variable_is_passed_as_itself():
    bump = ts.function(lambda variable: variable.assign_add(1))
    a, b = ts.variable(0), ts.variable(10)
    assert [int(bump(v)) for v in (a, b, a)] == [1, 11, 2]


def test_methods_make_their_variables_in_the_first_call():
    class Total:
        total = None

        @ts.function
        def add(self, x):
            if self.total is None:
                self.total = ts.variable(x * 100)
            return self.total.assign_add(x)

    one, other = Total(), Total()
    assert [int(t.add(np.int32(x))) for t, x in [(one, 1), (one, 2), (other, 5)]] == [101, 103, 505]
    assert ts.global_variables() == [one.total, other.total]


def test_making_variables_in_every_trace_is_refused():
    fresh = ts.function(lambda x: x * ts.variable(2.0))
    fresh(ts.ones([1]))
    with pytest.raises(ts.ValueError, match="new variable each time"):
        fresh(ts.ones([2]))


def test_nested_functions_share_the_outer_ones_tensors():
    v = ts.variable(0.0)
    bump = ts.function(lambda: v.assign_add(1.0)).get_concrete_function()

    @ts.function
    def outer(x):
        bump()
        bump()
        return ts.function(lambda y: x * y + v)(x + 1)

    assert [float(outer(ts.constant(2.0))) for _ in range(2)] == [8, 10]


def test_an_input_signature_gives_one_trace():
    traces = []

    @ts.function(input_signature=[("float32", [None]), ("int32", [])])
    def first(x, count):
        traces.append(x.shape.shape)
        return x[:count]

    assert first([1, 2, 3], 2).to_a() == [1, 2]
    assert first(count=1, x=ts.constant([4.0])).to_a() == [4]
    concrete = first.get_concrete_function()
    assert (concrete.name, concrete.output_types) == ("first", ["float32"])
    assert (concrete.output_shapes, traces) == ([[None]], [[None]])
    for arguments in [([[1.0]], 1), (ts.constant([1]), 1), ([1.0],)]:
        with pytest.raises(ts.InvalidArgumentError, match="first"):
            first(*arguments)


@pytest.mark.parametrize("signature", [[], [("int32", [])] * 2, ["int32"], [("no", [])]])
def test_an_input_signature_must_describe_each_parameter(signature):
    with pytest.raises(ts.InvalidArgumentError, match="input_signature"):
        ts.eager.function(lambda x: x, input_signature=signature)


def test_draws_differ_between_calls_and_follow_the_seed():
    draw = ts.function(lambda: ts.random_uniform([2]))
    sequences = []
    for _ in range(2):
        ts.set_random_seed(3)
        sequences.append([draw().to_a() for _ in range(2)])
    assert sequences[0] == sequences[1]
    assert sequences[0][0] != sequences[0][1]


def test_a_repeated_training_step_compiles_once(compilations):
    table, optimizer = ts.variable(np.ones((64, 2), np.float32)), ts.train.AdagradOptimizer(0.5)

    @ts.function
    def step(ids):
        with ts.GradientTape() as tape:
            loss = ts.reduce_sum(ts.square(ts.gather(table, ids)))
        optimizer.apply_gradients([(tape.gradient(loss, table), table)])
        return loss

    losses = [step(np.array([1, 1], np.int32))]
    compilations.clear()
    losses += [step(np.array([1, 1], np.int32)) for _ in range(3)]
    assert not compilations
    assert np.all(np.diff([float(loss) for loss in losses]) < 0)
    assert table.numpy()[0].tolist() == [1, 1]


@pytest.mark.parametrize("wrap", [lambda fn: fn, ts.function])
def test_layers_update_their_averages_at_once(wrap):
    @wrap
    def normalize(x, training):
        return ts.layers.batch_normalization(x, momentum=0.5, training=training, reuse=True)

    for training in (np.True_, np.False_, np.True_):
        normalize(ts.constant([[3.0], [5.0]]), ts.constant(training))
    assert ts.global_variables()[2].to_a() == [3]
    assert not ts.get_collection(ts.GraphKeys.UPDATE_OPS)


def test_without_eager_execution_values_run_and_graph_tensors_build():
    ts.disable_eager_execution()
    square = ts.function(lambda x: x * x)
    assert float(square(np.float32(3))) == 9
    x = ts.placeholder("float32")
    assert run(ts.gradients(square(x), x), feed_dict={x: 4}) == [8]


def test_tensors_cannot_cross_a_functions_edge_unannounced():
    leaked = []
    ts.function(lambda x: leaked.append(x + 1))(np.float32(1))
    with pytest.raises(ts.FailedPreconditionError, match="return it"):
        leaked[0] + 1
    with ts.Graph().as_default():
        foreign = ts.placeholder("float32")
    with pytest.raises(ts.ValueError, match="pass it as an argument"):
        ts.function(lambda: foreign + 1)()
    with pytest.raises(ts.TypeError, match=r"ts\.cond"):
        ts.function(lambda x: 1 if x > 0 else 0)(np.float32(1))


def test_a_function_sees_the_variables_of_a_scope():
    ts.enable_eager_execution()
    kept = [ts.variable(1.0, name="a/w"), ts.variable(2.0, name="b/w")]
    assert ts.function(lambda: ts.add_n(ts.trainable_variables("b")))() == kept[1].read_value()


def test_a_returned_variable_outlives_later_updates():
    v = ts.variable([0.0])
    read, step = ts.function(lambda: v), ts.function(lambda: v.assign_add([1.0]))
    seen = []
    for _ in range(3):
        seen.append(read())
        step()
    assert [value.to_a() for value in seen] == [[0], [1], [2]]


def test_a_comparison_sees_a_variable_as_it_was_when_written():
    v, w = ts.variable(0.0), ts.variable(0.0)

    @ts.function
    def compare_then_write(x):
        assert v in [w, v]
        results = [x == v, v == x]
        v.assign_add(1.0)
        return results

    assert [bool(result) for result in compare_then_write(ts.constant(0.0))] == [True, True]


def test_calls_from_other_threads_continue_a_functions_draws():
    draw = ts.function(lambda: ts.random_uniform([], seed=3))
    with ThreadPoolExecutor(1) as pool:
        seen = [draw(), pool.submit(draw).result(), draw(), pool.submit(draw).result()]
    assert len(set(map(float, seen))) == 4
