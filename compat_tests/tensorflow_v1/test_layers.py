"""`tf.layers` beside TensorFlow's."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import (
    Static,
    Unnamed,
    equal_weights,
    numbers,
    on_both,
    raised,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated and will be removed")

ROWS, SEQUENCES, IMAGES = (5, 4), (2, 8, 3), (2, 7, 6, 4)


def batch_of(tf, shape):
    return tf.placeholder_with_default(numbers(*shape, seed=9), [None, *shape[1:]])


def with_gradients(tf, x, y):
    variables = tf.trainable_variables()
    gradients = tf.gradients(tf.reduce_sum(tf.sin(y)), [x, *variables])
    with tf.Session() as sess:
        equal_weights(tf, sess)
        values = sess.run([y, gradients])
    return Static([y, tf.global_variables(), tf.get_collection(tf.GraphKeys.UPDATE_OPS)]), values


CASES = [
    (ROWS, "dense", (3,), {}),
    (ROWS, "dense", (3.0, "softmax"), {"use_bias": False}),
    (SEQUENCES, "dense", (2, "relu"), {}),
    (SEQUENCES, "dense", (2, "linear", False), {}),
    (SEQUENCES, "conv1d", (2, 3, 2, "same"), {"activation": "tanh"}),
    (SEQUENCES, "conv1d", (2, [3]), {"padding": "causal", "dilation_rate": 2}),
    (SEQUENCES, "conv1d", (2, 3), {"use_bias": False}),
    (IMAGES, "conv2d", (3, 3), {"use_bias": False}),
    (IMAGES, "conv2d", (3, [3, 2], (2, 1), "SAME"), {"activation": "elu"}),
    (IMAGES, "conv2d", (3, 2), {"dilation_rate": (2, 3), "padding": "same"}),
    (IMAGES, "conv2d_transpose", (3, 3, 2), {"use_bias": False}),
    (IMAGES, "conv2d_transpose", (3, (2, 4), (3, 2), "same"), {}),
    (IMAGES, "separable_conv2d", (3, 3, 2, "same"), {"depth_multiplier": 2}),
    (IMAGES, "separable_conv2d", (3, 2), {"dilation_rate": 2, "use_bias": False}),
    (SEQUENCES, "max_pooling1d", (3, 2, "same"), {}),
    (SEQUENCES, "average_pooling1d", (3, 2), {}),
    (IMAGES, "max_pooling2d", (2, 2), {}),
    (IMAGES, "average_pooling2d", ((3, 2), (2, 1), "same"), {"name": "pool"}),
    (IMAGES, "flatten", (), {}),
    (IMAGES, "flatten", ("flat", "channels_first"), {}),
    ((3,), "flatten", (), {}),
    (ROWS, "dropout", (1.0,), {}),
    (ROWS, "dropout", (0.0,), {"training": True}),
    (ROWS, "batch_normalization", (), {}),
    (SEQUENCES, "batch_normalization", ([1, 2],), {"training": True, "scale": False}),
    (IMAGES, "batch_normalization", (), {"training": True, "center": False}),
]


@pytest.mark.parametrize(("shape", "function", "args", "options"), CASES)
@on_both
def test_values_names_and_gradients(tf, shape, function, args, options):
    x = batch_of(tf, shape)
    return with_gradients(tf, x, getattr(tf.layers, function)(x, *args, **options))


@pytest.mark.parametrize(
    ("shape", "kind", "args"),
    [
        (SEQUENCES, "Conv1D", (2, 3, 2, "same")),
        (SEQUENCES, "MaxPooling1D", (3, 2, "same")),
        (SEQUENCES, "AveragePooling1D", (3, 2, "valid")),
        (IMAGES, "Conv2D", (2, 3, (2, 1), "same")),
        (IMAGES, "Conv2DTranspose", (2, 3, (2, 1), "valid")),
        (IMAGES, "SeparableConv2D", (2, 3, 2, "same")),
        (IMAGES, "MaxPooling2D", (2, (2, 1), "same")),
        (IMAGES, "AveragePooling2D", (2, 2, "valid")),
    ],
)
@on_both
def test_channels_first(tf, shape, kind, args):
    """TensorFlow cannot run most of these on a CPU, so its values are those of channels last."""
    x, rank = batch_of(tf, shape), len(shape)
    first = [0, rank - 1, *range(1, rank - 1)]
    layer = getattr(tf.layers, kind)(*args, "channels_first", name="shared")
    y = layer(tf.transpose(x, first))
    same = y
    if tf.__name__.startswith("tensorflow"):
        twin = getattr(tf.layers, kind)(*args, name="shared", _reuse=True)
        same = tf.transpose(twin(x), first)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        return Static([Unnamed(y), layer.variables]), sess.run(same)


@on_both
def test_names_count_within_each_scope(tf):
    x = batch_of(tf, ROWS)

    def model():
        hidden = tf.layers.dropout(tf.layers.dense(x, 3, tf.nn.relu))
        return tf.layers.dense(tf.layers.flatten(hidden), 2), tf.layers.dense(x, 1, name="head")

    results = [model()]
    for reuse in (False, True, tf.AUTO_REUSE):
        with tf.variable_scope("net", reuse=reuse):
            results.append(model())
    with tf.name_scope("ops_only"):
        results.append(tf.layers.dense(x, 2))
    results.append(tf.layers.dense(x, 3, reuse=True))
    results.append(tf.layers.dense(x, 1, name="head", reuse=True))
    results += [tf.layers.dense(x, 1, name="auto", reuse=tf.AUTO_REUSE) for _ in range(2)]
    results += [tf.layers.dropout(x, name="drop") for _ in range(2)]
    return Static([results, tf.global_variables()])


@on_both
def test_an_object_shares_its_variables_wherever_it_is_called(tf):
    x = batch_of(tf, ROWS)
    early, named = tf.layers.Dense(2), tf.layers.Dense(2, name="twice")
    before = early.built, early.dtype, early.variables
    with tf.variable_scope("a"):
        results = [early(x), named.apply(x), tf.layers.Dense(2, name="twice")(x)]
    with tf.variable_scope("b"):
        results += [early(numbers(*ROWS)), tf.layers.Flatten()(x), tf.layers.Dropout()(x)]
    facts = early.built, early.dtype, early.name, early.scope_name, named.name, early.units
    return before, facts, Static([results, early.kernel, early.bias, tf.global_variables()])


@on_both
def test_initializers_come_from_the_layer_then_the_scope(tf):
    x = tf.constant(numbers(*ROWS, dtype=np.float64))
    with tf.variable_scope("s", initializer=tf.constant_initializer(0.5)):
        tf.layers.dense(x, 2)
        tf.layers.dense(x, 2, kernel_initializer="ones", bias_initializer=None, trainable=False)
        tf.layers.dense(x, 2, kernel_initializer=tf.zeros_initializer)
        tf.layers.batch_normalization(x, beta_initializer=tf.constant_initializer(2.0))
    return tf.global_variables(), tf.trainable_variables()


@on_both
def test_regularizers_count_once_for_each_variable(tf):
    x = batch_of(tf, ROWS)
    options = {"kernel_regularizer": tf.nn.l2_loss, "bias_regularizer": "l1", "name": "d"}
    layer = tf.layers.Dense(3, activity_regularizer=tf.reduce_sum, **options)
    layer(x), layer(2 * x), tf.layers.dense(x, 3, reuse=True, **options)
    with tf.variable_scope("s", regularizer=tf.reduce_max):
        tf.layers.dense(x, 2, kernel_regularizer="l2", bias_regularizer=lambda _: None)
    tf.layers.batch_normalization(x, gamma_regularizer=tf.nn.l2_loss)
    losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        return [loss.name for loss in losses], sess.run(losses), sorted(sess.run(layer.losses))


@on_both
def test_a_subclass_with_weights_updates_and_inner_layers(tf):
    class RunningScale(tf.layers.Layer):
        def build(self, input_shape):
            self.scale = self.add_weight("scale", [input_shape[-1].value])
            self.calls = self.add_variable("calls", [], tf.int32, trainable=False)
            self.inner = tf.layers.Dense(2)

        def call(self, inputs, shift=0.0):
            self.add_update(tf.assign_add(self.calls, 1))
            self.add_loss(tf.reduce_mean(inputs))
            return self.inner(inputs * self.scale + shift)

    layer, x = RunningScale(), batch_of(tf, ROWS)
    outputs = layer(x), layer(x, shift=1.0)
    lists = layer.trainable_variables, layer.non_trainable_variables, layer.weights
    with tf.Session() as sess:
        equal_weights(tf, sess)
        sess.run(layer.updates[0])
        values = sess.run([outputs, layer.losses, layer.calls])
    return Static([outputs, lists]), values, len(tf.get_collection(tf.GraphKeys.UPDATE_OPS))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (ROWS, {}),
        (IMAGES, {}),
        (IMAGES, {"fused": False}),
        (IMAGES, {"axis": 1}),
        (IMAGES, {"axis": 2}),
        ((2, 2, 3, 2, 3), {}),
        (SEQUENCES, {"axis": [1, 2]}),
        (IMAGES, {"trainable": False}),
    ],
)
@on_both
def test_batch_normalization_moves_its_averages_only_in_training(tf, shape, options):
    x, training = batch_of(tf, shape), tf.placeholder(tf.bool)
    layer = tf.layers.BatchNormalization(momentum=0.6, **options)
    y, updates = layer(3 * x + 1, training=training), tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        values = [sess.run([y, updates], {training: mode})[0] for mode in (True, True, False)]
        return Static(y), len(updates), values, sess.run([layer.moving_mean, layer.moving_variance])


@on_both
def test_dropout_follows_training(tf):
    x, training, rate = tf.ones([40, 50]), tf.placeholder(tf.bool), tf.placeholder(tf.float32)
    switched = tf.layers.dropout(x, rate, training=training)
    by_row = tf.layers.dropout(x, 0.5, [None, 1], seed=1, training=True)
    with tf.Session() as sess:
        on, off = (sess.run(switched, {training: mode, rate: 0.75}) for mode in (True, False))
        rows = sess.run(by_row)
    facts = np.unique(on), abs(on.mean() - 1) < 0.2, np.unique(rows), rows.std(axis=1).max()
    return Static([switched, by_row]), off, facts


@on_both(tolerance=1e-4)
def test_a_convolutional_classifier_trains_alike(tf):
    x, training = batch_of(tf, (6, 8, 8, 1)), tf.placeholder_with_default(False, [])
    hidden = tf.layers.conv2d(x, 4, 3, padding="same", use_bias=False)
    hidden = tf.nn.relu(tf.layers.batch_normalization(hidden, momentum=0.5, training=training))
    hidden = tf.layers.flatten(tf.layers.max_pooling2d(hidden, 2, 2))
    logits = tf.layers.dense(hidden, 3, kernel_constraint=lambda w: tf.maximum(w, -0.1))
    errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 1, 2] * 2, logits=logits)
    loss = tf.reduce_mean(errors)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
    with tf.Session() as sess:
        equal_weights(tf, sess)
        losses = [sess.run([loss, step], {training: True})[0] for _ in range(4)]
        return losses, sess.run([loss, tf.global_variables()])


@on_both
def test_bad_input(tf):
    rows, images, layers = batch_of(tf, ROWS), batch_of(tf, IMAGES), tf.layers
    layers.dense(rows, 2, name="taken")
    return [
        raised(tf, layers.dense, rows, 2, name="taken"),
        raised(tf, layers.dense, rows, 3, name="taken", reuse=True),
        raised(tf, layers.dense, rows, 2, name="absent", reuse=True),
        raised(tf, layers.dense, rows, 2, activation="unheard_of"),
        raised(tf, layers.dense, rows, 2, colour="red"),
        raised(tf, layers.Dense, 2, colour="red"),
        raised(tf, layers.dense, rows[0], 2),
        raised(tf, layers.dense, tf.constant([[1]]), 2),
        raised(tf, layers.dense, tf.placeholder(tf.float32, [2, None]), 2),
        raised(tf, layers.dense, tf.placeholder(tf.float32), 2),
        raised(tf, layers.conv2d, rows, 2, 3),
        raised(tf, layers.conv2d, images, 2, 9),
        raised(tf, layers.conv2d, images, 2, (3, 3, 3)),
        raised(tf, layers.conv2d, images, 2, 3, padding="causal"),
        raised(tf, layers.conv2d, images, 2, 3, 2, dilation_rate=2),
        raised(tf, layers.max_pooling1d, images, 2, 2),
        raised(tf, layers.max_pooling2d, images, 2, 2, data_format="NHWC"),
        raised(tf, layers.dropout, rows, 1.5),
        raised(tf, layers.batch_normalization, rows, 2),
        raised(tf, layers.batch_normalization, tf.placeholder(tf.float32)),
    ]


@on_both
def test_a_constant_that_decided_what_was_built_cannot_be_fed(tf):
    training, size = tf.constant(True), tf.constant(2)
    dropped = tf.layers.dropout(tf.ones([2]), training=training)
    known = int(tf.get_static_value(size))
    with tf.Session() as sess:
        return known, [raised(tf, sess.run, dropped, {key: 0}) for key in (training, size)]
