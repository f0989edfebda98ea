import numpy as np

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run


def test_the_global_step_is_an_untrainable_int64_outside_any_scope():
    assert ts.train.get_global_step() is None
    with ts.variable_scope("a"):
        step = ts.train.create_global_step()
    assert (step.name, step.trainable) == ("global_step", False)
    assert ts.get_collection(ts.GraphKeys.GLOBAL_STEP) == ts.global_variables() == [step]
    assert ts.train.get_global_step() is ts.train.get_or_create_global_step() is step
    assert_same(run(step), np.int64(0))


def test_a_graph_has_only_one():
    ts.train.get_or_create_global_step()
    check_error(ts.train.create_global_step, match='"global_step" already exists')


def test_the_graph_must_be_one():
    check_error(lambda: ts.train.create_global_step("g"), match="a Graph", error=ts.TypeError)


def test_several_in_the_collection_are_logged(caplog):
    for value in (0, 1):
        ts.add_to_collection(ts.GraphKeys.GLOBAL_STEP, ts.variable(value))
    assert ts.train.get_global_step() is None
    assert [(record.name, record.levelname) for record in caplog.records] == [
        (ts.logger.name, "ERROR")
    ]


def test_each_training_step_counts(sess):
    counter = ts.train.create_global_step()
    step = ts.train.AdamOptimizer().minimize(ts.variable(1.0), global_step=counter)
    sess.run(ts.global_variables_initializer())
    assert [sess.run(step) for _ in range(3)] == [1, 2, 3]
