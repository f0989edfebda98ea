"""What is compiled, what is remembered, and for how long."""

import gc
import weakref

import numpy as np

import tensorstream_jax as ts
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._runtime.compilation import programs
from tensorstream_jax._runtime.execution import run_cache
from tensorstream_jax._runtime.session import prepare_run


def test_a_repeated_run_neither_plans_nor_compiles(sess, compilations, monkeypatch):
    v, x = ts.variable(0.0), ts.placeholder("float32")
    step = v.assign_add(x)
    sess.run(v.initializer)
    sess.run(step, {x: 1.0})
    compilations.clear()
    monkeypatch.delattr(run_cache, "make_plan")
    assert [sess.run(step, feed_dict={x: fed}) for fed in (1.0, 1, np.float64(1))] == [2, 3, 4]
    assert not compilations


def test_ops_built_in_a_loop_share_their_program(sess, compilations):
    v = ts.variable(0.0)
    assert [sess.run(v.assign(float(i)) + 1.0) for i in range(300)] == list(range(1, 301))
    assert len(compilations) <= 5
    assert len(builder_of(v.graph).run_caches[sess].runs) == run_cache.RUNS_PER_GRAPH


def test_a_shared_program_keeps_variables_constants_and_names_apart(sess):
    a, b = ts.variable(1), ts.variable(10)
    sess.run(ts.global_variables_initializer())
    first, second = a.assign_add(1), b.assign_add(5)
    assert [sess.run(op) for op in (first, second, first, second)] == [2, 15, 3, 20]
    assert [len(sess.run(ts.zeros([n]))) for n in (1, 2, 3, 2)] == [1, 2, 3, 2]
    assert [np.signbit(sess.run(ts.sin(zero))) for zero in (0.0, -0.0)] == [False, True]


def test_sessions_share_compiled_code_until_it_is_cleared(compilations):
    y = ts.sin(ts.constant(1.0))
    first, second = ts.session(), ts.session()
    assert first.run(y) == second.run(y) == y.eval()
    assert len(compilations) == 1
    first.clear_session_cache()
    first.run(y)
    assert len(compilations) == 2


def test_compiled_shapes_are_bounded(sess, monkeypatch):
    monkeypatch.setattr(programs, "STAGES_PER_PROGRAM", 3)
    x = ts.placeholder("float32")
    size = ts.size(x)
    assert [sess.run(size, {x: np.ones(n)}) for n in range(8)] == list(range(8))
    assert len(prepare_run(sess, (size,), [x]).program.stages) == 3


def test_a_session_does_not_keep_a_graph_alive(sess):
    with ts.graph().as_default() as graph:
        sess.run(ts.variable([1.0]).initializer)
    watched = weakref.ref(graph)
    del graph
    sess.run(ts.constant(1))
    gc.collect()
    assert watched() is None


def test_a_graph_does_not_keep_a_session_alive():
    one, sess = ts.constant(1), ts.session()
    sess.run(one)
    del sess
    gc.collect()
    assert not builder_of(one.graph).run_caches


def test_reading_a_variable_compiles_nothing(sess, compilations):
    v = ts.variable([1.0])
    step = v.assign_add(1.0)
    sess.run(v.initializer)
    compilations.clear()
    before = sess.run(v)
    assert not compilations
    assert [before, sess.run(step), sess.run(v), sess.run(step), sess.run(v)] == [1, 2, 2, 3, 3]
