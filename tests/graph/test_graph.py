from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorstream_jax as ts
from tests.checks import run


def test_a_new_graph_is_the_default_only_within_its_block():
    default, graph = ts.get_default_graph(), ts.graph()
    with graph.as_default() as bound:
        assert bound is graph is ts.Graph.get_default_graph() is ts.constant(1).graph
    assert ts.get_default_graph() is default
    assert ts.Graph.create_default() is ts.get_default_graph() is not default


def test_each_thread_has_a_default_graph_of_its_own():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(ts.get_default_graph).result() is not ts.get_default_graph()


def test_reset_empties_the_same_graph_and_leaves_sessions_usable(sess):
    graph, v = ts.get_default_graph(), ts.variable(1.0)
    ts.set_random_seed(4)
    sess.run(v.initializer)
    ts.reset_default_graph()
    assert ts.get_default_graph() is graph
    assert (graph.nodes, graph.collections, graph.random_seed, v.read_value()) == (
        {},
        {},
        None,
        None,
    )
    fresh = ts.constant(2)
    assert (fresh.name, sess.run(fresh)) == ("Const", 2)


def test_nodes_are_listed_in_order():
    graph, total = ts.get_default_graph(), ts.placeholder("int32", name="x") + 1
    assert graph.node_keys == list(graph.nodes) == ["x", "Const", "add"]
    assert graph.constants == {"Const": total.inputs[1]}
    assert graph.graph_def_versions == "producer: 26"


def test_collections():
    w, frozen = ts.variable(1.0), ts.variable(1.0, trainable=False)
    extra = ts.get_variable("extra", shape=[], collections=["mine"])
    ts.get_default_graph().add_to_collection("mine", "anything")
    assert ts.get_collection(ts.GraphKeys.GLOBAL_VARIABLES) == [w, frozen, extra]
    assert ts.trainable_variables() == ts.get_collection("trainable_variables") == [w, extra]
    assert ts.get_collection("mine") == [extra, "anything"]


def test_control_dependencies_nest_and_can_be_suspended():
    a, b = ts.variable(0), ts.variable(0)
    with ts.control_dependencies([a.assign_add(1)]), ts.control_dependencies([b.assign_add(2)]):
        total = a + b
        with ts.control_dependencies(None):
            free = a + b
    assert (run(total), run(free)) == (3, 0)


@pytest.mark.parametrize("inputs", [3, [None]])
def test_control_dependencies_are_tensors(inputs):
    with pytest.raises(ts.TypeError, match="expected a tensor"):
        ts.control_dependencies(inputs)


def test_a_variable_made_under_control_dependencies_is_initialised_without_them():
    with ts.control_dependencies([ts.assert_equal(1, 2)]):
        v = ts.variable(lambda: ts.ones([1]) * 2)
    assert run(v) == [2]


def test_blocks_without_effect_on_results():
    with ts.program() as module, ts.colocate_with(ts.constant(1)), ts.device("/job:x/cpu:0"):
        x = module.constant(2)
    assert (x.device, run(x)) == ("/job:x/cpu:0", 2)


def test_tensors_of_two_graphs_do_not_mix():
    with ts.graph().as_default():
        foreign = ts.constant(1, name="foreign")
    with pytest.raises(ts.ValueError, match=r"'foreign'.*another graph"):
        ts.constant(1) + foreign


@pytest.mark.parametrize(
    "build",
    [
        lambda one: 2 - one,
        lambda one: ts.range(0, 2, one)[1],
        lambda one: ts.index([0, 1], one),
        lambda one: ts.gather([0, 1], one),
        lambda one: ts.slice([0, 1], [one], [1]),
        lambda one: ts.strided_slice([1, 0], [0], [one]),
        lambda one: ts.reduce_sum([[1, 0]], one),
        lambda one: ts.argmax([[0, 5]], one),
        lambda one: ts.top_k([1, 0], one)[0],
        lambda one: ts.concat([[[1]]], one),
        lambda one: ts.split([1], one)[0],
        lambda one: ts.dynamic_stitch([one - 1], [1]),
        lambda one: ts.where(one > 0, 1, 0),
        lambda one: ts.cond(one > 0, lambda: ts.constant(1), 0),
        lambda one: ts.cond(True, one, 0),
        lambda one: ts.nn.l2_normalize([[3.0]], one),
        lambda one: ts.random_normal([], mean=1, stddev=one - 1),
        lambda one: ts.train.exponential_decay(2.0, one, 1, 0.5),
    ],
)
def test_literals_join_the_graph_of_the_tensors_beside_them(sess, build):
    with ts.graph().as_default():
        one = ts.constant(1)
    assert sess.run(build(one)).item() == pytest.approx(1)
    assert not ts.get_default_graph().nodes


def test_a_scope_selects_from_a_collection():
    a, b = ts.variable(1.0, name="g/w"), ts.variable(1.0, name="d/g/w")
    key = ts.GraphKeys.TRAINABLE_VARIABLES
    assert ts.get_collection(key, "g") == ts.get_collection(key, scope="g") == [a]
    assert ts.trainable_variables("d/") == ts.global_variables(scope=".*/g") == [b]
    assert ts.get_collection(key, {}) == [a, b]
    ts.add_to_collection("nameless", 1)
    assert ts.get_collection("nameless", "g") == []
    with pytest.raises(ts.ValueError, match="scope must be a regular expression"):
        ts.trainable_variables("(")


def test_a_graph_contains_the_names_of_its_nodes_and_cannot_be_iterated():
    graph = ts.constant(1.0, name="a").graph
    assert "a" in graph
    assert "b" not in graph
    with pytest.raises(TypeError, match="not iterable"):
        list(graph)


@pytest.mark.parametrize("seed", ["7", 7.0, [7]])
def test_a_seed_must_be_a_whole_number(seed):
    with pytest.raises(ts.TypeError, match="seed must be a whole number"):
        ts.set_random_seed(seed)
