"""Importing, writing, cutting and freezing GraphDefs."""

from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

from compat_tests.tensorflow_v1.twins import (
    Static,
    assert_same,
    equal_weights,
    numbers,
    on_both,
    ours,
    raised,
    theirs,
)

X = numbers(3, 4)


def small(tf):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 4], "x")
        left, right = tf.split(tf.tanh(x, "hidden"), 2, 1)
        tf.multiply(left, right, "y")
        tf.no_op("nothing")
    return graph.as_graph_def()


def names(graph_def):
    return [node.name for node in graph_def.node]


@on_both
def test_prefixes_are_numbered(tf):
    graph_def, found = small(tf), []
    for name in (None, None, "net", "net", "", "", "net/"):
        found += tf.import_graph_def(graph_def, return_elements=["y:0", "split:1"], name=name)
    with tf.name_scope("outer"):
        found += tf.graph_util.import_graph_def(graph_def, return_elements=["nothing", "y"])
    graph = tf.get_default_graph()
    found += [graph.get_tensor_by_name("import_1/split:1"), tf.identity(found[0], "y")]
    return Static(found), tf.import_graph_def(graph_def)


@on_both
def test_inputs_are_mapped_and_gradients_pass(tf):
    image = tf.Variable(X)
    (y,) = tf.import_graph_def(small(tf), {"x": 2 * image}, ["y:0"])
    z, hidden = tf.import_graph_def(small(tf), {"split:1": y, "x:0": X}, ["y:0", "hidden:0"])
    return z, [tf.identity(g, "slope") for g in tf.gradients(z, [image, hidden])]


@on_both
def test_any_imported_tensor_is_fed(tf):
    tf.import_graph_def(small(tf))
    feeds = [{"import/hidden:0": X}, {"import/x:0": X, "import/split:1": X[:, :2]}]
    return [tf.Session().run("import/y:0", feed) for feed in feeds]


@on_both
def test_a_head_trains_on_an_imported_body(tf):
    x, y = tf.import_graph_def(small(tf), return_elements=["x:0", "y:0"])
    loss = tf.reduce_mean(tf.square(tf.matmul(y, tf.Variable(numbers(2, 1))) - 1))
    step, sess = tf.train.AdamOptimizer(0.1).minimize(loss), tf.Session()
    equal_weights(tf, sess)
    return [sess.run([loss, step], {x: X})[0] for _ in range(3)]


@on_both
def test_imported_variables_join_no_collection(tf):
    with tf.Graph().as_default() as graph:
        tf.add(tf.Variable(2.0, name="w"), 1.0, "y")
        tf.global_variables_initializer()
    y, init = tf.import_graph_def(graph.as_graph_def(), return_elements=["y:0", "init"])
    with tf.Session() as sess:
        return tf.global_variables(), raised(tf, sess.run, y), sess.run(init), sess.run(y)


@on_both
@pytest.mark.parametrize(
    "options",
    [
        {"graph_def": b"bytes"},
        {"input_map": {"absent:0": 1.0}},
        {"input_map": {"x:3": 1.0}},
        {"input_map": {"x:0": [[1, 2, 3, 4]]}},
        {"input_map": ["x:0"]},
        {"return_elements": ["absent"]},
        {"return_elements": ["y:1"]},
        {"return_elements": [3]},
    ],
    ids=str,
)
def test_bad_imports(tf, options):
    failure = raised(tf, tf.import_graph_def, **{"graph_def": small(tf), **options})
    return failure, raised(tf, tf.get_default_graph().get_operation_by_name, "import/absent")


@on_both
def test_types_of_operations(tf):
    x, w = tf.placeholder(tf.float32, [1, 4, 4, 1]), tf.Variable(numbers(2, 2, 1, 1))
    y, m = tf.nn.conv2d(x, w, 1, "SAME", name="layer"), tf.constant(X)
    tensors = [
        *(x, w, y, m, w.initializer, tf.group(w.initializer), tf.identity(x), x + y, x * y, x / y),
        *(tf.add(x, y), x - y, -x, x > y, x[0], tf.nn.relu(x), tf.nn.softmax(m), tf.tanh(x)),
        *(
            tf.nn.bias_add(x, [1.0]),
            tf.nn.max_pool(x, 2, 2, "SAME"),
            tf.nn.lrn(x),
        ),
        *(tf.matmul(m, m, True), tf.reshape(x, [-1]), tf.concat([x, y], 0), tf.split(x, 2, 1)[1]),
        *(tf.reduce_mean(x), tf.argmax(m), tf.cast(x, tf.int32), tf.gather(m, 0), tf.stack([m])),
        *(tf.transpose(m), tf.placeholder_with_default(1, []), tf.assign_add(w, w)),
    ]
    return [getattr(tensor, "op", tensor).type for tensor in tensors]


def classifier(tf):
    x, keep = tf.placeholder(tf.float32, [None, 4], "x"), tf.placeholder_with_default(1.0, [])
    hidden = tf.nn.relu(tf.matmul(x, tf.Variable(numbers(4, 6), name="w")) + tf.Variable(0.0))
    left, right = tf.split(tf.nn.dropout(hidden, keep), 2, 1)
    return tf.cond(x[0, 0] > 0, lambda: left * right, lambda: left)


def convolutional(tf):
    images = tf.reshape(tf.placeholder(tf.float32, [None, 4], "x"), [-1, 2, 2, 1])
    training = tf.placeholder_with_default(False, [])
    y = tf.layers.batch_normalization(tf.layers.conv2d(images, 3, 2, 1, "same"), training=training)
    y = tf.layers.dropout(tf.layers.max_pooling2d(y, 2, 2), training=training)
    return tf.layers.dense(tf.layers.flatten(y), 2)


def recurrent(tf):
    steps = tf.placeholder(tf.float32, [None, 4], "x")[..., None]
    cells = tf.nn.rnn_cell.LSTMCell(2), tf.nn.rnn_cell.GRUCell(2)
    both, _ = tf.nn.bidirectional_dynamic_rnn(*cells, steps, [4, 2, 3], dtype=tf.float32)
    rows = tf.unstack(tf.concat(both, 2), axis=1)
    return tf.nn.static_rnn(tf.nn.rnn_cell.BasicRNNCell(2), rows, dtype=tf.float32)[0][-1]


def trained_and_frozen(tf, model):
    """With all that a training graph holds beside the model."""
    with tf.Graph().as_default(), tf.Session() as sess:
        out = tf.nn.softmax(model(tf), name="out")
        targets = tf.data.make_one_shot_iterator(tf.data.Dataset.range(9)).get_next()
        loss = tf.reduce_mean(tf.square(out[:, 0] - tf.cast(targets, tf.float32)))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
        tf.summary.merge([tf.summary.scalar("loss", loss)])
        tf.while_loop(lambda total: total < 9, lambda total: total + loss, [loss])
        tf.train.Saver()
        equal_weights(tf, sess)
        sess.run(step, {"x:0": X})
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["out"])
        return frozen, sess.graph_def, sess.run(out, {"x:0": X})


@pytest.mark.filterwarnings("ignore:.*is deprecated:UserWarning")
@pytest.mark.parametrize("model", [classifier, convolutional, recurrent])
def test_our_frozen_model_loads_on_both_sides(model):
    frozen, whole, expected = trained_and_frozen(ours, model)
    for tf in (ours, theirs):
        with tf.Graph().as_default():
            message = tf.GraphDef.FromString(frozen.SerializeToString())
            x, out = tf.import_graph_def(message, return_elements=["x:0", "out:0"])
            assert out.shape[1:] == expected.shape[1:]
            assert_same(tf.Session().run(out, {x: X}), expected)
    with theirs.Graph().as_default():
        assert theirs.import_graph_def(
            theirs.GraphDef.FromString(whole.SerializeToString()), return_elements=["Momentum"]
        )


@on_both
@pytest.mark.parametrize(
    "lists", [{}, {"variable_names_whitelist": ["a/w"]}, {"variable_names_blacklist": ["a/w"]}]
)
def test_what_freezing_keeps(tf, lists):
    x = tf.placeholder(tf.float32, [None, 4], "x")
    with tf.variable_scope("a"):
        w, b = tf.get_variable("w", [4, 2]), tf.get_variable("b", [2])
    y = tf.nn.bias_add(tf.matmul(x, w), b, name="y")
    tf.train.GradientDescentOptimizer(0.1).minimize(y)
    freeze, sess = tf.graph_util.convert_variables_to_constants, tf.Session()
    failures = [raised(tf, freeze, sess, sess.graph_def, out) for out in (["y"], ["y:0"])]
    equal_weights(tf, sess)
    frozen = freeze(sess, sess.graph_def, ["y"], **lists)
    constants = [tf.make_ndarray(n.attr["value"].tensor) for n in frozen.node if n.op == "Const"]
    return failures, [(n.name, list(n.input)) for n in frozen.node], constants


@on_both
def test_cutting(tf):
    x = tf.placeholder(tf.float32, [2], "x")
    with tf.control_dependencies([tf.check_numerics(x, "x", name="check")]):
        y = tf.identity(x, "a")
    with tf.control_dependencies([tf.identity(x, "awaited")]):
        y = tf.identity(y, "waiting")
    y = tf.identity(tf.stop_gradient(tf.identity(y, "kept"), "held"), "b")
    tf.exp(tf.square(y, "out"), "after")
    graph_def = tf.get_default_graph().as_graph_def(add_shapes=True)
    part = tf.graph_util.extract_sub_graph(graph_def, ["out"])
    bare = tf.graph_util.remove_training_nodes(part, ["kept"])
    return (
        [[(n.name, n.op, list(n.input)) for n in g.node] for g in (graph_def, part, bare)],
        [dim.size for dim in part.node[-1].attr["_output_shapes"].list.shape[0].dim],
        [raised(tf, tf.graph_util.extract_sub_graph, part, bad) for bad in ("out", ["after"])],
    )


@on_both
def test_files(tf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph_def, folder = small(tf), f"new/{len(list(tmp_path.glob('*/*')))}"
    tf.import_graph_def(graph_def, name="")
    text = tf.train.write_graph(tf.get_default_graph(), folder, "graph.pbtxt")
    binary = tf.io.write_graph(graph_def, folder, "graph.pb", as_text=False)
    read = tf.GraphDef()
    with tf.gfile.GFile(binary, "rb") as file:
        read.ParseFromString(file.read())
    merged = text_format.Merge(Path(text).read_text(), tf.GraphDef())
    return text.removeprefix(folder), read == graph_def, {"x", "split", "y"} <= {*names(merged)}


@on_both
def test_a_graph_def_is_put_together_by_hand(tf):
    tensor = tf.make_tensor_proto([1, 2], tf.float32, [2, 2])
    attrs = {"value": tf.AttrValue(tensor=tensor), "dtype": tf.AttrValue(type=tensor.dtype)}
    graph_def = tf.GraphDef(node=[tf.NodeDef(name="c", op="Const", attr=attrs)])
    arrays = [tf.make_ndarray(tf.make_tensor_proto(v)) for v in (3, "é", [True], np.float64(X))]
    kinds = [isinstance(item, tf.GraphDef) for item in (graph_def, tensor)]
    return tf.import_graph_def(graph_def, return_elements=["c:0"]), arrays, kinds
