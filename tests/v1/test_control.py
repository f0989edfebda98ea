import sys

import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tests.formats.gem_files import reloaded


def test_an_assertion_with_a_message_costs_no_stage():
    x = tf.placeholder(tf.float32, [])
    with tf.control_dependencies([tf.assert_positive(x * 2, message="so")]):
        y = x + 1
    with tf.Session() as sess:
        assert sess.run(y, {x: 1}) == 2
        assert sess.compilation_report().programs == 1


def test_prints_are_saved_with_the_graph(capsys):
    x = tf.placeholder(tf.int32, [2], name="x")
    tf.print("then", tf.Print(x, [x], "first "), output_stream=sys.stdout, name="show")
    graph = reloaded(ts.get_default_graph())
    ts.session().run(graph["show"], {graph["x"]: [1, 2]})
    assert tuple(capsys.readouterr()) == ("then [1 2]\n", "first [1 2]\n")


def test_print_is_exported_with_its_options():
    tf.Print(tf.constant(1), [tf.constant(2)], first_n=7)
    assert 'key: "first_n" value { i: 7 }' in " ".join(
        ts.get_default_graph().as_graph_def().split()
    )


def test_eagerly():
    ts.enable_eager_execution()
    tf.assert_less(1, 2)
    with pytest.raises(ts.InvalidArgumentError, match="x < y did not hold"):
        tf.assert_less(2, 1)
    results = [
        tf.cond(True, lambda: [tf.constant(1)], lambda: 2),
        tf.TensorArray(tf.int32, 0, dynamic_size=True).write(1, 2).stack(),
        tf.foldl(tf.add, tf.map_fn(tf.square, tf.range(3))),
        tf.numpy_function(Tout=tf.int32)(abs)(-4),
    ]
    assert [result.numpy().tolist() for result in results] == [1, [0, 2], 5, 4]


def test_what_is_not_supported_is_refused():
    with pytest.raises(NotImplementedError, match="stdout or sys"):
        tf.print("a", output_stream="file://log")
    with pytest.raises(NotImplementedError, match="flow of TensorArray"):
        tf.TensorArray(tf.float32, flow=tf.constant(0.0))
    with pytest.raises(ValueError, match="fn_output_signature"):
        tf.map_fn(tf.argmax, tf.ones([2, 2]))
    array = lambda: tf.TensorArray(tf.float32, 1)  # noqa: E731
    with pytest.raises(ValueError, match="or a write to it"):
        tf.cond(tf.constant(True), array, array)
