import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, run

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(3, 2, (8, 3)).astype(np.float32)
IMAGES = RANDOM.normal(size=(2, 6, 6, 3)).astype(np.float32)


def names():
    return [variable.name for variable in ts.global_variables()]


def values():
    return [variable.read_value() for variable in ts.global_variables()]


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-3)


class TestDense:
    @pytest.mark.parametrize("x", [X[0], X, IMAGES])
    def test_maps_the_last_axis(self, x):
        y = run(ts.layers.dense(x, 2, ts.tanh, bias_initializer=ts.ones_initializer()))
        kernel, bias = values()
        assert_same(y, np.tanh(x @ kernel + bias))

    def test_names_and_first_values(self):
        run(ts.layers.dense(ts.layers.dense(X, 5), 2, use_bias=False, trainable=False))
        assert names() == ["dense/kernel", "dense/bias", "dense_1/kernel"]
        assert len(ts.trainable_variables()) == 2
        kernel, bias, _ = values()
        assert 0 < np.abs(kernel).max() <= np.sqrt(6 / 8)
        assert not bias.any()

    def test_a_layer_shares_its_variables(self):
        layer = ts.Layers.dense(units=2)
        assert isinstance(layer, ts.layers.Dense)
        assert_same(*run(layer(X)[:1], layer(X[:1])))
        assert layer.variables == ts.global_variables() == [layer.kernel, layer.bias]

    def test_joins_the_graph_of_its_input(self):
        with ts.graph().as_default() as other:
            x = ts.placeholder("float64", [None, 3])
        assert ts.layers.dense(x, 2).dtype == "float64"
        assert len(other.get_collection(ts.GraphKeys.GLOBAL_VARIABLES)) == 2
        assert names() == []

    def test_regularizers_count_once(self):
        for reuse in (False, True):
            ts.layers.dense(X, 2, name="d", reuse=reuse, kernel_regularizer=ts.nn.l2_loss)
        losses = run(ts.get_collection(ts.GraphKeys.REGULARIZATION_LOSSES))
        assert_same(losses, [np.sum(values()[0] ** 2) / 2])

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda: ts.layers.dense(X), ts.TypeError, "needs units"),
            (lambda: ts.layers.dense(X, 0), ts.ValueError, "at least 1"),
            (lambda: ts.layers.dense(X, 2, "relu"), ts.TypeError, "such as ts.nn.relu"),
            (lambda: ts.layers.dense(ts.constant([[1]]), 2), ts.ValueError, "floating-point"),
            (lambda: ts.layers.dense(ts.placeholder("float32"), 2), ts.ValueError, "size of axis"),
        ],
    )
    def test_refuses_and_makes_no_variable(self, call, error, message):
        with pytest.raises(error, match=message):
            call()
        assert names() == []


class TestReuse:
    def model(self):
        return ts.layers.dense(ts.layers.layer_normalization(ts.layers.dense(X, 4)), 2)

    def test_a_name_is_taken_only_with_reuse(self):
        first = ts.layers.dense(X, 2, name="out")
        with pytest.raises(ts.ValueError, match="already exists"):
            ts.layers.dense(X, 2, name="out")
        assert_same(*run(first, ts.layers.dense(X, 2, name="out", reuse=True)))

    def test_unnamed_layers_in_a_reusing_scope(self):
        with ts.variable_scope("net"):
            outputs = [self.model()]
            made = names()
            ts.get_variable_scope().reuse_variables()
            outputs.append(self.model())
        again = ts.variable_scope("net", reuse=True)
        for _ in range(2):
            with again:
                outputs.append(self.model())
        assert names() == made
        first, *others = run(outputs)
        assert_same(others, [first] * 3)


class TestImages:
    def test_conv2d(self):
        y = run(ts.layers.conv2d(IMAGES, 4, (3, 2), 2, "same", activation=ts.nn.relu))
        assert names() == ["conv2d/kernel", "conv2d/bias"]
        kernel, _ = values()
        assert kernel.shape == (3, 2, 3, 4)
        assert_same(y, run(ts.nn.relu(ts.nn.conv2d(IMAGES, kernel, [1, 2, 2, 1], "SAME"))))

    def test_dilation(self):
        y = run(ts.layers.conv2d(IMAGES, 1, 2, dilation_rate=(5, 5)))
        corners = IMAGES[:, ::5, ::5, :, None]
        assert_same(y[:, 0, 0], (corners * values()[0]).sum((1, 2, 3)))

    def test_channels_first(self):
        def model(x, layout):
            start = ts.constant_initializer([1, 2, 3, 4])
            with ts.variable_scope("net", reuse=True):
                x = ts.layers.conv2d(x, 4, 3, data_format=layout, bias_initializer=start)
            x = ts.layers.max_pooling2d(x, 2, (1, 2), data_format=layout)
            return ts.layers.flatten(x, data_format=layout)

        first = model(IMAGES.transpose(0, 3, 1, 2), "channels_first")
        assert_same(*run(first, model(IMAGES, "channels_last")))

    @pytest.mark.parametrize("shape", [[None, 6, 6, 3], [None, None, 6, 3], None])
    @pytest.mark.parametrize("count", [0, 2])
    def test_flatten(self, shape, count):
        x = ts.placeholder("float32", shape)
        flat = ts.layers.flatten(x)
        assert flat.shape == [None, 108 if shape == [None, 6, 6, 3] else None]
        assert_same(run(flat, feed_dict={x: IMAGES[:count]}), IMAGES.reshape(2, 108)[:count])


class TestDropout:
    def test_only_while_training(self, sess):
        ts.set_random_seed(1)
        x, training = ts.ones([4000]), ts.placeholder_with_default(False, [])
        fed = ts.layers.dropout(x, 0.75, training=training)
        assert (sess.run([fed, ts.layers.dropout(x), fed]) == np.ones(1)).all()
        for y in sess.run([fed, ts.layers.dropout(x, 0.75, training=True)], {training: True}):
            assert set(y) == {0, 4}
            assert y.mean() == pytest.approx(1, abs=0.1)

    def test_noise_shape(self):
        y = run(ts.layers.dropout(ts.ones([50, 3]), noise_shape=[None, 1], seed=1, training=True))
        assert {*map(tuple, y)} == {(0, 0, 0), (2, 2, 2)}

    def test_refuses_to_drop_everything(self):
        with pytest.raises(ts.ValueError, match="rate must be"):
            ts.layers.dropout(X, 1)


class TestNormalization:
    @pytest.mark.parametrize("fed", [False, True])
    def test_batch_statistics_then_moving_averages(self, sess, fed):
        flag = ts.placeholder("bool", [])
        options = {"momentum": 0.75, "name": "bn", "reuse": True}
        learning = ts.layers.batch_normalization(X, training=flag if fed else True, **options)
        inferring = ts.layers.batch_normalization(X, training=flag if fed else False, **options)
        updates = ts.get_collection(ts.GraphKeys.UPDATE_OPS)
        assert names() == ["bn/gamma", "bn/beta", "bn/moving_mean", "bn/moving_variance"]
        assert len(updates) == (4 if fed else 2)
        sess.run(ts.global_variables_initializer())
        assert_same(sess.run(learning, updates[:2], {flag: True})[0], standardized(X, 0))
        mean, variance = X.mean(0) / 4, 0.75 + X.var(0) / 4
        y, _ = sess.run(inferring, updates[2:], {flag: False})
        assert_same(y, (X - mean) / np.sqrt(variance + 1e-3))
        assert_same(values()[2:], [mean, variance])

    @pytest.mark.parametrize("fed", [False, True])
    def test_an_empty_batch_teaches_nothing(self, sess, fed):
        x = ts.placeholder("float32", [None, 2, 2, 3])
        training = ts.placeholder_with_default(True, []) if fed else True
        loss = ts.reduce_sum(ts.layers.batch_normalization(x, training=training))
        step = ts.train.GradientDescentOptimizer(1).minimize(loss)
        sess.run(ts.global_variables_initializer())
        before = values()
        sess.run(step, ts.get_collection(ts.GraphKeys.UPDATE_OPS), {x: np.zeros((0, 2, 2, 3))})
        assert_same(values(), before)

    def test_images_average_the_unbiased_variance(self):
        y = ts.layers.batch_normalization(IMAGES, axis=1, momentum=0, training=True)
        y, _ = run(y, ts.get_collection(ts.GraphKeys.UPDATE_OPS))
        assert_same(y, standardized(IMAGES, (0, 2, 3)))
        assert_same(values()[3], IMAGES.var((0, 2, 3), ddof=1))

    def test_a_frozen_layer_has_no_updates(self):
        ts.layers.batch_normalization(X, training=True, trainable=False, center=False)
        assert ts.get_collection(ts.GraphKeys.UPDATE_OPS) == ts.trainable_variables() == []
        assert len(names()) == 3

    @pytest.mark.parametrize("axis", [-1, (1, 3)])
    def test_layer_normalization(self, axis):
        starts = {
            "beta_initializer": ts.ones_initializer(),
            "gamma_initializer": ts.constant_initializer(2),
        }
        y = run(ts.layers.layer_normalization(IMAGES, axis, **starts))
        assert_same(y, standardized(IMAGES, axis) * 2 + 1, 1e-4)

    def test_half_precision_does_not_overflow(self):
        y = run(ts.layers.layer_normalization(np.float16([[-1000, 1000]])))
        assert_same(y, np.float16([[-1, 1]]))

    def test_gradients(self):
        check_gradient(lambda x: ts.layers.batch_normalization(x, training=True), X)
        check_gradient(ts.layers.layer_normalization, X)


@pytest.mark.parametrize("updates_first", [False, True])
def test_a_training_step_with_a_fed_flag_is_one_program(sess, compilations, updates_first):
    ts.set_random_seed(0)
    x, training = ts.placeholder("float32", [None, 6, 6, 3]), ts.placeholder("bool", [])
    y = ts.layers.batch_normalization(ts.layers.conv2d(x, 4, 3), training=training)
    y = ts.layers.dropout(ts.layers.max_pooling2d(ts.nn.relu(y), 2, 2), 0.1, training=training)
    y = ts.layers.batch_normalization(ts.layers.dense(ts.layers.flatten(y), 8), training=training)
    y = ts.layers.dense(ts.layers.dropout(y, 0.1, training=training), 2)
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits([0, 1], y))
    updates = ts.get_collection(ts.GraphKeys.UPDATE_OPS)
    with ts.control_dependencies(updates if updates_first else []):
        step = ts.group([ts.train.AdamOptimizer(0.05).minimize(loss), updates])
    sess.run(ts.global_variables_initializer())
    compilations.clear()
    losses = [sess.run(step, loss, {x: IMAGES, training: True})[1] for _ in range(30)]
    sess.run(step, loss, {x: IMAGES, training: False})
    assert len(compilations) == 1
    assert losses[-1] < 0.05 < losses[0]


@pytest.mark.parametrize("wrap", [lambda same: same, ts.function], ids=["eager", "function"])
def test_layers_act_at_once_outside_a_graph(wrap):
    ts.enable_eager_execution()
    dense = ts.layers.Dense(3, kernel_initializer=ts.constant_initializer(np.eye(3)))

    @wrap
    def model(x):
        y = ts.layers.batch_normalization(dense(x), momentum=0.5, training=True, reuse=True)
        return ts.layers.dropout(y, training=ts.constant(False))

    for _ in range(2):
        assert_same(model(ts.constant(X)).numpy(), standardized(X, 0))
    mean = ts.get_default_graph().get_tensor_by_name("batch_normalization/moving_mean")
    assert_same(mean.numpy(), X.mean(0) * 0.75)
    assert ts.get_collection(ts.GraphKeys.UPDATE_OPS) == []


class TestSequences:
    @pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
    def test_causal_conv1d_sees_only_the_past(self, data_format):
        turned = (lambda x: x.mT) if data_format == "channels_first" else (lambda x: x)
        ones = ts.ones_initializer()
        y = ts.layers.conv1d(
            turned(X[None]), 4, 2, 1, "causal", data_format, 3, bias_initializer=ones
        )
        y = turned(run(y))
        assert names() == ["conv1d/kernel", "conv1d/bias"]
        earlier, now = values()[0]
        assert_same(y[0], np.pad(X, [(3, 0), (0, 0)])[:-3] @ earlier + X @ now + 1, 1e-4)

    @pytest.mark.parametrize(
        ("options", "cause"),
        [({"padding": "full"}, "'same' or 'causal'"), ({"strides": (1, 1)}, "strides must be")],
    )
    def test_refuses_and_makes_no_variable(self, options, cause):
        with pytest.raises(ts.ValueError, match=cause):
            ts.layers.conv1d(X[None], 2, 3, **options)
        assert names() == []


class TestChangingSize:
    @pytest.mark.parametrize(("padding", "area"), [("same", [12, 18]), ("valid", [13, 18])])
    def test_conv2d_transpose_grows_by_the_strides(self, padding, area):
        x = ts.placeholder("float32", [None, 3, 6, 6])
        y = ts.layers.conv2d_transpose(x, 4, (3, 2), (2, 3), padding, "channels_first")
        assert y.shape == [None, 4, *area]
        assert [v.shape for v in ts.global_variables()] == [[3, 2, 4, 3], [4]]

    def test_conv2d_transpose_of_images_of_any_size(self):
        x = ts.placeholder("float32", [None, None, None, 3])
        y = ts.layers.conv2d_transpose(x, 1, 2, 2, activation=ts.abs)
        assert y.shape == [None, None, None, 1]
        y = run(y, feed_dict={x: IMAGES})
        patches = np.einsum("bhwc,ijfc->bhiwjf", IMAGES, values()[0])
        assert_same(y, abs(patches.reshape(2, 12, 12, 1)), 1e-4)

    def test_average_pooling2d(self):
        y = run(ts.layers.average_pooling2d(IMAGES, 2, 2))
        assert_same(y, IMAGES.reshape(2, 3, 2, 3, 2, 3).mean((2, 4)))
