"""The ops and layers that the gem lacks give TensorFlow's values and gradients."""

import io
import itertools

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same
from tests.ops.added_ops import CASES, IMAGES, MATRIX, X, normal

tensorflow = pytest.importorskip("tensorflow")
tf = tensorflow.compat.v1
context = pytest.importorskip("tensorflow.python.eager.context")


@pytest.fixture(autouse=True)
def _in_a_graph(monkeypatch):
    monkeypatch.setattr(tf.nn, "gelu", tensorflow.nn.gelu, raising=False)  # Newer than 1.x.
    with tf.Graph().as_default():
        yield


def values_and_gradients(m, session, function, *inputs):
    xs = [m.placeholder(value.dtype.name, value.shape) for value in inputs]
    ys = function(m, *xs)
    ys = ys if isinstance(ys, list) else [ys]
    weighted = [m.reduce_sum(y * weights_for(m, y)) for y in ys if y.dtype == m.float32]
    smooth = [x for x in xs if x.dtype == m.float32]
    slopes = m.gradients(weighted, smooth) if weighted and smooth else []
    fetches = [*ys, *map(m.convert_to_tensor, slopes)]
    session.run(m.global_variables_initializer())
    return session.run(fetches, feed_dict=dict(zip(xs, inputs)))


def weights_for(m, y):
    """Unequal ones, so that a gradient that is sent to the wrong element shows."""
    return 2 + m.sin(m.cast(m.reshape(m.range(m.size(y)), m.shape(y)), m.float32))


def assert_agree(ours, theirs, *inputs):
    with ts.session() as our_session, tf.Session() as their_session:
        expected = values_and_gradients(tf, their_session, theirs, *inputs)
        assert_same(values_and_gradients(ts, our_session, ours, *inputs), expected, 1e-4)


# Without oneDNN, TensorFlow differentiates a dilated filter only by way of `convolution`.
SPELLED_OTHERWISE = {
    "conv1d dilated": lambda _, x, w: tf.nn.convolution(x, w, "VALID", dilation_rate=[4]),
}


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    function, *inputs = CASES[name]
    assert_agree(function, SPELLED_OTHERWISE.get(name, function), *inputs)


@pytest.mark.parametrize(
    ("op", "rows"), [("scatter_add", [3, 0, 3]), ("scatter_update", [3, 0, 1])]
)
def test_scatter(op, rows):
    def scattered(m):
        variable = (ts.variable if m is ts else tf.Variable)(MATRIX)
        return m.identity(getattr(m, op)(variable, rows, MATRIX[:3]))

    assert_agree(scattered, scattered)


def same_in_both(function, *inputs):
    assert_agree(function, function, *inputs)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "uint8"])
def test_sorting_many_ties(dtype):
    def arranged(m, x):
        ways = itertools.product([0, 1, -1], ["ASCENDING", "DESCENDING"])
        return [f(x, *way) for way in ways for f in (m.sort, m.argsort)]

    same_in_both(arranged, abs(normal(3, 40, 5) * 2).round().astype(dtype))


def test_masks():
    def masked(m, x, lengths):
        bands = [m.matrix_band_part(x, *band) for band in [(0, 0), (-1, 0), (1, 2), (3, 4)]]
        masks = [(x > 0, 0), (x > 9, 0), (x[:, 0, 0] < 9, 0), (x[0] > 0, 1), (x[0, 0] > 0, 2)]
        kept = [m.boolean_mask(x, mask, axis=axis) for mask, axis in masks]
        steps = [m.sequence_mask(n) for n in (lengths, -lengths, lengths[0], lengths[:0])]
        return [*bands, *kept, *steps]

    same_in_both(masked, X, np.int64([3, 0, 1]))


def test_confusion_matrix_of_a_column():
    same_in_both(lambda m, a, b: m.confusion_matrix(a, b), np.int32([[4], [0]]), np.float32([1, 0]))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_conv1d(padding):
    ways = [(1, 1), (3, 1), (1, 2), (1, 3)]
    assert_agree(
        lambda _, x, w: [ts.nn.conv1d(x, w, step, padding, dilations=rate) for step, rate in ways],
        lambda _, x, w: [tf.nn.convolution(x, w, padding, [step], [rate]) for step, rate in ways],
        normal(2, 11, 3),
        normal(4, 3, 2),
    )


@pytest.mark.parametrize("option", [None, "align_corners", "half_pixel_centers"])
@pytest.mark.parametrize("method", ["bilinear", "nearest_neighbor"])
def test_resizing_conventions(method, option):
    def resized(m, x):
        resize, options = getattr(m.image, f"resize_{method}"), {option: True} if option else {}
        return [resize(x, size, **options) for size in [(1, 1), (9, 4), (5, 82), (15, 11)]]

    same_in_both(resized, IMAGES)


@pytest.mark.parametrize("align_corners", [False, True])
def test_resizing_methods(align_corners):
    def resized(m, x):
        ways = itertools.product([(1, 1), (9, 4), (2, 21)], range(4), [False, True])
        return [
            m.image.resize(x, size, method, align_corners, fits and size != (1, 1))
            for size, method, fits in ways
        ]

    # Of integers, since TensorFlow has no gradient of `AREA`.
    assert_agree(resized, resized, abs(normal(7, 13, 2) * 3).astype("uint8"))


@pytest.mark.parametrize(
    "options",
    [(2.0, "fan_in", "normal"), (2.0, "fan_in", "uniform"), (3.0, "fan_avg", "untruncated_normal")],
)
@pytest.mark.parametrize("shape", [[40_000], [3, 3, 50, 100]])
def test_variance_scaling(options, shape):
    ours = ts.variance_scaling_initializer(*options, seed=1)(shape).eval()
    with tf.Session():
        theirs = tf.variance_scaling_initializer(*options, seed=1)(shape).eval()
    quantiles = [np.quantile(abs(draws), [0.25, 0.5, 0.75, 0.99]) for draws in (ours, theirs)]
    np.testing.assert_allclose(*quantiles, 0.05)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_image_summary(channels):
    pillow = pytest.importorskip("PIL.Image")
    images = normal(5, 4, 6, channels)
    images[1], images[2], images[3, 0, :2, 0] = abs(images[1]), 1e-7, (np.nan, -np.inf)

    def shown(m, session):
        with m.name_scope("scope"), session:
            summaries = [m.summary.image("a", images, 4), m.summary.image("b", images, 1)]
            values = tf.Summary.FromString(session.run(m.summary.merge(summaries))).value
        return {
            (v.tag, v.image.height, v.image.width, v.image.colorspace): np.array(
                pillow.open(io.BytesIO(v.image.encoded_image_string))
            ).tolist()
            for v in values
        }

    assert shown(ts, ts.session()) == shown(tf, tf.Session())


# TensorFlow no longer ships `v1.layers`, so these compare with the kernels behind them.
def test_dilated_conv2d_layer():
    kernel = normal(2, 3, 3, 4)
    options = {"dilation_rate": 2, "kernel_initializer": ts.constant_initializer(kernel)}
    assert_agree(
        lambda _, x: ts.layers.conv2d(x, 4, (2, 3), padding="same", **options),
        lambda _, x: tf.nn.convolution(x, kernel, "SAME", dilation_rate=[2, 2]),
        IMAGES,
    )


@pytest.mark.parametrize(
    ("name", "keras_name", "arguments", "options"),
    [
        ("conv1d", "Conv1D", (4, 3, 2, "same"), {}),
        ("conv1d", "Conv1D", (4, 3, 1, "causal"), {"dilation_rate": 2}),
        ("conv2d_transpose", "Conv2DTranspose", (4, (3, 2), (2, 3), "valid"), {}),
        ("conv2d_transpose", "Conv2DTranspose", (4, (3, 4), 2, "same"), {}),
        ("average_pooling2d", "AveragePooling2D", (3, 2, "same"), {}),
    ],
)
def test_layer_is_that_of_keras(name, keras_name, arguments, options):
    x = IMAGES[0] if name == "conv1d" else IMAGES
    with context.eager_mode():
        layer = getattr(tensorflow.keras.layers, keras_name)(*arguments, **options)
        expected, weights = layer(x).numpy(), layer.get_weights()
    y = getattr(ts.layers, name)(x, *arguments, **options)
    with ts.session() as sess:
        sess.run([v.assign(w) for v, w in zip(ts.global_variables(), weights, strict=True)])
        assert_same(sess.run(y), expected, 1e-4)


def test_batch_normalization_layer_and_its_averages():
    def ours(_, x):
        y = ts.layers.batch_normalization(x, momentum=0, training=True)
        return [y, *ts.get_collection(ts.GraphKeys.UPDATE_OPS)]

    def theirs(_, x):
        y, *averages = tf.nn.fused_batch_norm(x, tf.ones(3), tf.zeros(3), epsilon=1e-3)
        return [y, *map(tf.stop_gradient, averages)]

    assert_agree(ours, theirs, IMAGES)
