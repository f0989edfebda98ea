"""Pickles and deep copies."""

import copy
import multiprocessing
import operator
import pickle

import numpy as np
import optax
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same
from tests.formats.gem_files import const, load, node

copiers = pytest.mark.parametrize(
    "copier", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["deepcopy", "pickle"]
)
ROWS = np.float32([[1, 2], [3, 4]])


class Model:
    def __init__(self, optimizer):
        self.x = ts.placeholder("float32", [None, 2], name="x")
        with ts.variable_scope("m", initializer=ts.random_normal_initializer(seed=1)) as self.scope:
            self.layer = ts.layers.Dense(2, kernel_initializer=ts.glorot_uniform_initializer(1))
            self.loss = ts.reduce_sum(self.layer(self.x) ** 2)
        self.optimizer, self.train = optimizer, optimizer.minimize(self.loss)
        self.sess = ts.session()
        self.sess.run(ts.global_variables_initializer())

    def step(self):
        return self.sess.run(self.loss, self.train, feed_dict={self.x: ROWS})[0]


@copiers
@pytest.mark.parametrize(
    "make", [ts.train.AdamOptimizer, lambda rate: ts.train.OptaxOptimizer(optax.adam(rate))]
)
def test_a_copy_trains_on_as_the_original_does_and_apart_from_it(copier, make):
    model = Model(make(0.1))
    model.step()
    twin = copier(model)
    losses = [twin.step(), twin.step()]
    assert [model.step(), model.step()] == losses
    assert losses[1] < losses[0]
    slot = twin.optimizer.get_slot(twin.layer.kernel, twin.optimizer.get_slot_names()[0])
    assert slot.graph is twin.x.graph is not model.x.graph


@copiers
def test_a_copied_graph_keeps_its_names_collections_and_seed_and_can_grow(copier):
    ts.set_random_seed(3)
    v, noise = ts.variable([1.0], name="v"), ts.random_normal([2], name="noise")
    ts.add_to_collection("mine", noise)
    unset = ts.variable(2.0, name="unset")
    ts.session().run(v.initializer)
    graph = copier(ts.get_default_graph())
    assert graph.node_keys == v.graph.node_keys
    assert graph.get_tensor_by_name(unset.name).read_value() is None
    with graph.as_default(), ts.session() as sess:
        assert_same(sess.run(ts.get_collection("mine")[0]), ts.session().run(noise))
        assert ts.variable(0.0, name="v").name == "v_1"
        assert sess.run(ts.trainable_variables()[0].assign_add([1.0])) == [2]
    assert v.read_value() == [1]


@copiers
@pytest.mark.parametrize("start", ["first", "last", "graph"])
def test_depth_costs_no_recursion(copier, start):
    y = x = ts.placeholder("int32", [], name="x")
    for _ in range(3000):
        y = ts.identity(y)
    copied = copier({"first": x, "last": y, "graph": x.graph}[start])
    graph = copied if start == "graph" else copied.graph
    assert ts.session().run(graph[y.name], feed_dict={"x": 7}) == 7


@copiers
def test_branches_loops_comparisons_and_jax_functions_are_copied(copier):
    x = ts.placeholder("float32", [])
    looped = ts.while_loop(lambda y: y < 10, lambda y: y * 2, [x])
    x, *tensors = copier([x, x == 3, ts.cond(x > 0, looped, 0.0), ts.from_jax(operator.neg)(x)])
    assert ts.session().run(tensors, feed_dict={x: 3}) == [True, 12, -3]


class Counter:
    def __init__(self):
        self.count = ts.variable(1.0)

    @ts.function
    def advance(self):
        return self.count.assign_add(1.0)


@copiers
def test_eager_variables_and_compiled_methods_are_copied(copier):
    ts.enable_eager_execution()
    counter = Counter()
    counter.advance()
    twin = copier(counter)
    assert (float(twin.advance()), float(twin.count * 2), float(counter.count)) == (3, 6, 2)


def test_a_shallow_copy_of_a_node_is_the_node():
    one = ts.constant(1)
    assert copy.copy(one) is one


@pytest.mark.slow
@pytest.mark.second_process
def test_a_spawned_worker_takes_a_model():
    model = Model(ts.train.MomentumOptimizer(0.01, 0.9))
    model.step()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model.loss.eval, ({"x": ROWS},)) == pytest.approx(model.step())


@copiers
def test_a_loaded_graph_is_copied_with_its_dead_nodes(copier):
    nodes = [const("one", 1.0), node("assign", "dead", "one", var_name="gone")]
    graph = copier(load(*nodes))
    assert ts.session().run(graph["one"]) == 1
    with pytest.raises(ts.ValueError, match="no variable 'gone'"):
        ts.session().run(graph["dead"])
