"""The ops and layers that the gem lacks give TensorFlow's values and gradients."""

import pytest

import tensorstream_jax as ts
from tests.checks import assert_same
from tests.ops.added_ops import CASES, IMAGES, MATRIX, normal

tensorflow = pytest.importorskip("tensorflow")
tf = tensorflow.compat.v1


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


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    function, *inputs = CASES[name]
    assert_agree(function, function, *inputs)


@pytest.mark.parametrize(
    ("op", "rows"), [("scatter_add", [3, 0, 3]), ("scatter_update", [3, 0, 1])]
)
def test_scatter(op, rows):
    def scattered(m):
        variable = (ts.variable if m is ts else tf.Variable)(MATRIX)
        return m.identity(getattr(m, op)(variable, rows, MATRIX[:3]))

    assert_agree(scattered, scattered)


# TensorFlow no longer ships `v1.layers`, so these compare with the kernels behind them.
def test_dilated_conv2d_layer():
    kernel = normal(2, 3, 3, 4)
    options = {"dilation_rate": 2, "kernel_initializer": ts.constant_initializer(kernel)}
    assert_agree(
        lambda _, x: ts.layers.conv2d(x, 4, (2, 3), padding="same", **options),
        lambda _, x: tf.nn.convolution(x, kernel, "SAME", dilation_rate=[2, 2]),
        IMAGES,
    )


def test_batch_normalization_layer_and_its_averages():
    def ours(_, x):
        y = ts.layers.batch_normalization(x, momentum=0, training=True)
        return [y, *ts.get_collection(ts.GraphKeys.UPDATE_OPS)]

    def theirs(_, x):
        y, *averages = tf.nn.fused_batch_norm(x, tf.ones(3), tf.zeros(3), epsilon=1e-3)
        return [y, *map(tf.stop_gradient, averages)]

    assert_agree(ours, theirs, IMAGES)
