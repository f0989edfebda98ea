"""What our GraphDefs hold where TensorFlow has no op, and the errors of importing and freezing."""

import subprocess
import sys

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf

freeze = tf.graph_util.convert_variables_to_constants


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def run_imported(graph_def, name, feed=None):
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        return tf.Session().run(name, feed)


def test_the_message_classes_are_loaded_only_when_used():
    program = "import sys, tensorstream_jax.compat.v1 as tf; tf.GraphDef; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "google.protobuf" not in loaded


def test_every_operation_is_listed_and_what_cannot_be_written_fails_only_if_run():
    w = tf.Variable(3.0, name="w")
    tf.train.AdamOptimizer().minimize(tf.square(w))
    tf.train.FtrlOptimizer(0.1).minimize(tf.square(w))
    tf.identity(tf.gradients(w * w, w)[0], "slope")
    tf.cast(tf.cast(tf.constant(2, name="two"), tf.uint32), tf.int32, "again")
    graph = tf.get_default_graph()
    graph_def = graph.as_graph_def()
    assert {op.name for op in graph.get_operations()} <= {node.name for node in graph_def.node}
    with pytest.warns(UserWarning, match="the code of 'gradients' is not in the file"):
        assert run_imported(graph_def, "two:0") == 2
    with pytest.raises(ts.NotImplementedError, match="is a gradients op"):
        freeze(started(), graph_def, ["slope"])
    with pytest.raises(ts.NotImplementedError, match="uint32"):
        freeze(started(), graph_def, ["again"])


def test_each_session_freezes_its_own_values():
    w = tf.Variable(1.0)
    tf.add(w, ts.variable(10.0), "y")  # Both are called `Variable` in TensorFlow's spelling.
    first, second = started(), started()
    w.load(2.0, second)
    frozen = [freeze(sess, sess.graph_def, ["y"]) for sess in (first, second)]
    assert [run_imported(graph_def, "y:0") for graph_def in frozen] == [11, 12]


def test_outputs_keep_their_numbers():
    _, right = tf.split(tf.Variable([1.0, 2.0]), 2)
    tf.negative(right, "y")
    frozen = freeze(sess := started(), sess.graph_def, ["y"])
    assert run_imported(frozen, ["split:0", "split:1", "y:0"]) == [[1], [2], [-2]]
    assert run_imported(frozen, "y:0", {"split:1": [5]}) == [-5]


def test_an_iterator_becomes_a_placeholder():
    batch = tf.data.make_one_shot_iterator(tf.data.Dataset.range(4).batch(2)).get_next()
    tf.multiply(batch, tf.Variable(np.int64(3)), "y")
    frozen = freeze(sess := started(), sess.graph_def, ["y"])
    assert run_imported(frozen, "y:0", {"IteratorGetNext:0": [1, 2]}).tolist() == [3, 6]


def test_a_scan_is_unrolled_only_for_freezing_and_only_if_its_length_is_known():
    def totals(length, name):
        rows = tf.placeholder(tf.float32, [length], f"{name}_rows")
        tf.identity(ts.scan(lambda total, row: total * w + row, rows, 0.0, reverse=True), name)

    w = tf.Variable(2.0)
    totals(3, "known")
    totals(None, "unknown")
    graph_def = (sess := started()).graph_def
    assert sum(node.op == "Mul" for node in graph_def.node) == 2
    frozen = freeze(sess, graph_def, ["known"])
    assert run_imported(frozen, "known:0", {"known_rows:0": [1, 2, 3]}).tolist() == [17, 8, 3]
    with pytest.raises(ts.NotImplementedError, match="number of passes must be known"):
        freeze(sess, graph_def, ["unknown"])


def test_a_variable_that_the_outputs_write_is_not_frozen():
    tf.assign_add(tf.Variable(0, name="calls"), 1, name="y")
    with pytest.raises(ValueError, match="'calls', since the outputs need 'y', which writes it"):
        freeze(sess := started(), sess.graph_def, ["y"])


def test_a_failed_import_leaves_the_graph_as_it_was():
    tf.add(tf.Variable(1.0, name="w"), tf.placeholder(tf.float32, name="x"), "y")
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default() as graph:
        whole = tf.constant(1)
        with pytest.raises(ValueError, match=r"'x': .* cannot replace output 0: it is float32"):
            tf.import_graph_def(graph_def, {"x": whole}, name="")
        assert graph.get_operations() == [whole.op]
        assert tf.Variable(0, name="w").name == "w:0"


def test_a_file_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(tf.errors.OpError, match="cannot make"):
        tf.train.write_graph(tf.GraphDef(), tmp_path / "file" / "below", "graph.pb")
