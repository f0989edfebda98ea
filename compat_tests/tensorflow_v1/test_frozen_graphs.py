"""Graphs that TensorFlow built and froze give its shapes, values and gradients here."""

import io

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image
from tensorflow.core.framework import graph_pb2

from compat_tests.tensorflow_v1.twins import (
    assert_same,
    assert_same_program,
    equal_weights,
    numbers,
    ours,
    theirs as tf,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated:UserWarning")
IMAGES = numbers(2, 7, 6, 4)
# A merge's second output, and what a batch norm keeps for its gradient, are TensorFlow's business.
COMPARED_OUTPUTS = {"Merge": 1, "FusedBatchNormV3": 3}


def frozen(model, shape=(None, 7, 6, 4)):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.identity(model(tf.placeholder(tf.float32, shape, "x")), "y")
        equal_weights(tf, sess)
        return tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])


def load(side, graph_def, **options):
    message = side.GraphDef()
    message.ParseFromString(graph_def.SerializeToString())
    return side.import_graph_def(message, **options)


def assert_runs_alike(graph_def, *feeds, fetches=("y:0",)):
    def program(side):
        x, *ys = load(side, graph_def, return_elements=["x:0", *fetches])
        listed = [
            (op.name, op.type, [(t.name, t.dtype.name, str(t.shape)) for t in outputs])
            for op in side.get_default_graph().get_operations()
            for outputs in [op.outputs[: COMPARED_OUTPUTS.get(op.type)]]
        ]
        slope = side.gradients(side.sin(ys[0]), x)
        with side.Session() as sess:
            return sorted(listed), [sess.run([ys, slope], {x: IMAGES, **f}) for f in feeds or [{}]]

    assert_same_program(program, 1e-4)


def weight(*shape):
    return tf.constant(0.3 * numbers(*shape, seed=len(shape)))


def resnet(x):
    y = tf.layers.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 4, 3, use_bias=False)
    y = tf.nn.relu(tf.layers.batch_normalization(y) + x)
    pooled = tf.reduce_mean(tf.layers.max_pooling2d(y, 3, 2, "same"), [1, 2], keepdims=True)
    return tf.nn.softmax(tf.layers.dense(tf.layers.flatten(pooled), 3))


def mobilenet(x):
    y = tf.nn.relu6(tf.layers.separable_conv2d(x, 5, 3, 2, "same"))
    y = tf.nn.selu(tf.layers.average_pooling2d(y, (4, 3), 1)) + tf.nn.softsign(y[:, :1, :1])
    return tf.squeeze(tf.layers.conv2d(y, 2, 1), [1, 2])


def segmenter(x):
    y = tf.nn.atrous_conv2d(x, weight(3, 3, 4, 4), 2, "SAME")
    y = tf.layers.conv2d_transpose(tf.nn.lrn(y, 1, 2.0, 0.5, 0.75), 4, 2, 2)
    y = tf.depth_to_space(tf.space_to_depth(y, 2) * weight(16), 2)
    y = tf.pad(tf.check_numerics(y, "y"), [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT")
    return tf.image.resize_bilinear(y, [5, 5], align_corners=True)


@pytest.mark.parametrize("model", [resnet, mobilenet, segmenter])
def test_image_models(model):
    assert_runs_alike(frozen(model))


def test_an_image_of_any_size_climbs_the_gradient_of_an_inner_layer():
    def model(x):
        y = tf.nn.lrn(tf.layers.conv2d(x, 3, 3, 2, "same", activation=tf.nn.relu), 1)
        towers = [tf.layers.conv2d(y, 2, 1), tf.layers.max_pooling2d(y, 3, 1, "same")]
        return tf.reshape(tf.concat(towers, 3, "mixed"), [-1, 5])

    graph_def = frozen(model, [1, 8, 8, 4])

    def program(side):
        image, graph = side.placeholder(np.float32), side.get_default_graph()
        load(side, graph_def, input_map={"x": side.expand_dims(image - 1, 0)})
        layers = [op.name for op in graph.get_operations() if op.type == "Conv2D"]
        widths = [int(graph.get_tensor_by_name(f"{name}:0").get_shape()[-1]) for name in layers]
        mixed = graph.get_tensor_by_name("import/mixed:0")
        (slope,) = side.gradients(side.reduce_mean(mixed[:, :, :, 1]), image)
        slopes = [side.Session().run(slope, {image: IMAGES[0, :size]}) for size in (4, 7)]
        return layers, widths, mixed.shape.as_list(), slopes

    assert_same_program(program)


def test_blocks_of_an_image_whose_size_is_unknown():
    def model(x):
        y = tf.nn.atrous_conv2d(x, weight(2, 2, 4, 3), 3, "SAME")
        y = tf.space_to_batch(y, [[1, 0], [0, 2]], 2) * weight(8, 1, 1, 1)
        return tf.batch_to_space(y, [[0, 1], [1, 0]], 2)

    assert_runs_alike(frozen(model, [None, None, None, 4]))


def with_training_flag(x):
    training = tf.placeholder_with_default(False, [], "training")
    y = tf.layers.batch_normalization(x, training=training)
    return tf.layers.dropout(y, tf.placeholder_with_default(0.0, [], "rate"), training=training)


def test_layers_that_ask_whether_they_train():
    assert_runs_alike(
        frozen(with_training_flag), {"import/rate:0": 0.9}, {"import/training:0": True}
    )


def nested(x):
    outer, inner = (tf.placeholder(tf.bool, [], name) for name in ("outer", "inner"))
    scale = tf.Variable(numbers(4))

    def padded():
        return tf.pad(tf.check_numerics(tf.log(x), "x"), [[0, 0]] * 4), x

    def either():
        return tf.cond(inner, lambda: (x * scale, -x), lambda: (tf.nn.top_k(x, 4)[0], x * x))

    return tf.subtract(*tf.cond(outer, padded, either))


FLAGS = [{"import/outer:0": False, "import/inner:0": inner} for inner in (False, True)]


def test_nested_conditions_run_only_the_chosen_branch():
    assert_runs_alike(graph_def := frozen(nested), *FLAGS)
    with ours.Graph().as_default(), ours.Session() as sess:
        load(ours, graph_def)
        with pytest.raises(ours.errors.InvalidArgumentError, match="nan"):
            sess.run("import/y:0", {**FLAGS[0], "import/outer:0": True, "import/x:0": IMAGES})


def test_conditions_that_are_functions_load_from_text():
    tf.enable_control_flow_v2()
    try:
        graph_def = frozen(nested)
    finally:
        tf.disable_control_flow_v2()
    assert graph_def.library.function

    def program(side):
        side.import_graph_def(text_format.Parse(str(graph_def), side.GraphDef()))
        return [side.Session().run("import/y:0", {"import/x:0": IMAGES, **f}) for f in FLAGS]

    assert_same_program(program)


def windows(x, layout):
    def per_axis(height, width, other=1):
        return [other, other, height, width] if layout == "NCHW" else [other, height, width, other]

    margins, options = per_axis([1, 0], [0, 1], [0, 0]), {"data_format": layout}
    full, each = weight(3, 2, 4, 4), weight(2, 2, 4, 2)
    sizes = tf.stack([tf.shape(x)[0], *per_axis(14, 6, 4)[1:]])
    return [
        tf.nn.conv2d(x, full, per_axis(2, 1), "SAME", **options),
        tf.nn.conv2d(x, full, per_axis(1, 2), margins, **options),
        tf.nn.depthwise_conv2d_native(x, each, per_axis(2, 2), margins, **options),
        tf.nn.conv2d_transpose(x, full, sizes, per_axis(2, 1), **options),
        tf.nn.max_pool(x, per_axis(3, 2), per_axis(2, 1), margins, **options),
        tf.nn.avg_pool(x, per_axis(3, 2), per_axis(2, 1), "SAME", **options),
        tf.nn.bias_add(x, weight(4), **options),
        tf.space_to_depth(x[:, :, 1:] if layout == "NCHW" else x[:, 1:], 2, **options),
        *(
            tf.nn.fused_batch_norm(x, *tf.unstack(weight(4, 4) + 1), is_training=t, **options)[0]
            for t in (False, True)
        ),
    ]


def windows_with_gradients(layout):
    """All in NHWC at the ends, since TensorFlow's CPU kernels run only that."""
    there, back = ([0, 3, 1, 2], [0, 2, 3, 1]) if layout == "NCHW" else [[0, 1, 2, 3]] * 2
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 7, 6, 4], "x")
        ys = [tf.transpose(y, back) for y in windows(tf.transpose(x, there), layout)]
        weights = [op.outputs[0] for op in graph.get_operations() if op.name.startswith("Const")]
        slopes = tf.gradients(list(map(tf.sin, ys)), [x, *weights])
        return graph, [t.name for t in (*ys, *slopes) if t is not None]


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_windows_and_their_gradient_ops(layout):
    plain, names = windows_with_gradients("NHWC")
    expected = tf.Session(graph=plain).run(names, {"x:0": IMAGES})
    graph, names = windows_with_gradients(layout)
    with ours.Graph().as_default():
        results = load(ours, graph.as_graph_def(), return_elements=names, name="")
        assert_same(ours.Session().run(results, {"x:0": IMAGES}), expected, 1e-4)
    for result in results[:10]:
        assert result.shape.as_list() == graph.get_tensor_by_name(result.name).shape.as_list()


def test_rarer_forms():
    with tf.Graph().as_default() as graph:
        x, raw = tf.placeholder(tf.float32, [None, 7, 6, 4], "x"), tf.raw_ops
        vectors = dict(zip(["scale", "offset", "mean", "variance"], tf.unstack(weight(4, 4) + 1)))
        outputs = [
            tf.nn.conv2d(x, weight(2, 2, 4, 3), 1, "SAME", dilations=[1, 2, 3, 1]),
            raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 1, 1], padding="VALID"),
            raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=1.0),
            raw.InTopK(predictions=x[0, 0], targets=[0, 1, 2, 3, 0, 1], k=2),
            *tf.gradients(tf.sin(tf.nn.lrn(x, 1)), x),
            *raw.FusedBatchNorm(x=x, **vectors, exponential_avg_factor=0.25)[:3],
            raw.FusedBatchNormV2(x=x, **vectors, is_training=False)[0],
            *raw.FusedBatchNormV3(x=x[None], **vectors, data_format="NDHWC")[:5],
        ]

    def program(side):
        ys = load(side, graph.as_graph_def(), return_elements=[y.name for y in outputs])
        return side.Session().run(ys, {"import/x:0": IMAGES})

    assert_same_program(program, 1e-4)


def jpeg():
    pixels = np.uint8(7 * np.indices((16, 16, 3)).sum(0))
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def test_the_ops_of_the_first_inception_models():
    """They are from before TensorFlow numbered its files, and only such files may hold them."""
    with tf.Graph().as_default() as graph:
        pixels = tf.raw_ops.DecodeJpeg(contents=b"to be fed", channels=3)
        x = tf.image.resize_bilinear(tf.cast(pixels, tf.float32)[None], [4, 4]) / 128
        y = tf.raw_ops.Concat(concat_dim=3, values=[x, tf.nn.lrn(x)])
        vectors = [tf.constant(abs(numbers(6, seed=seed))) for seed in range(4)]
    graph_def = graph_pb2.GraphDef(node=graph.as_graph_def().node)
    for scales in (False, True):
        node = graph_def.node.add(name=f"y{scales:d}", op="BatchNormWithGlobalNormalization")
        node.input.extend(t.name for t in (y, *vectors))
        node.attr["T"].type, node.attr["variance_epsilon"].f = 1, 0.001
        node.attr["scale_after_normalization"].b = scales

    def program(side):
        ys = load(side, graph_def, return_elements=["y0:0", "y1:0"], name="")
        return side.Session().run(ys, {"DecodeJpeg/contents:0": jpeg()})

    assert_same_program(program, 0.03)  # Decoders round differently.


def run_on_both(graph_def, name, feed):
    for side in (ours, tf):
        with side.Graph().as_default():
            load(side, graph_def, name="")
            yield side.Session().run(name, feed)


def test_an_imported_model_is_frozen_again_with_a_new_head():
    def model(_):
        pixels = tf.raw_ops.DecodeJpeg(contents=b"to be fed", channels=3)
        return with_training_flag(tf.cast(pixels, tf.float32)[None] / 128)

    body, feed = frozen(model), {"DecodeJpeg/contents:0": jpeg()}
    with ours.Graph().as_default(), ours.Session() as sess:
        (y,) = load(ours, body, return_elements=["y:0"], name="")
        ours.multiply(y, ours.Variable(numbers(3)), "result")
        equal_weights(ours, sess)
        expected = sess.run("result:0", feed)
        again = ours.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["result"])
    assert_same(list(run_on_both(again, "result:0", feed)), [expected] * 2, 0.01)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_graph_def_of_tensorflows_is_frozen_with_our_values(use_resource):
    with tf.Graph().as_default() as graph:
        table = tf.Variable(numbers(3, 2), use_resource=use_resource)
        tf.add(tf.nn.embedding_lookup(table, [2, 0, 1]), table, "y")
    with ours.Graph().as_default(), ours.Session() as sess:
        load(ours, graph.as_graph_def(), name="")
        sess.run("Variable/Assign")
        expected = sess.run("y:0")
        result = ours.graph_util.convert_variables_to_constants(sess, graph.as_graph_def(), ["y"])
    assert_same(list(run_on_both(result, "y:0", {})), [expected] * 2)


def test_what_follows_a_loop_or_an_iterator_runs_if_that_is_fed():
    def model(x):
        batch = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(IMAGES)).get_next()
        doubled = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, 2 * y), [0, x])[1]
        return tf.nn.relu(batch) + doubled

    graph_def = frozen(model)
    with ours.Graph().as_default(), ours.Session() as sess:
        with pytest.warns(UserWarning, match=r"while loops \(Enter\) are not supported"):
            load(ours, graph_def, name="")
        feed = {"x:0": IMAGES, "IteratorGetNext:0": IMAGES}
        with pytest.raises(ours.errors.UnimplementedError, match="while loops"):
            sess.run("y:0", feed)
        assert sess.graph.get_tensor_by_name("Relu:0").shape == IMAGES.shape
        assert_same(sess.run("y:0", {**feed, "while/Exit_1:0": -IMAGES}), np.maximum(-IMAGES, 0))
