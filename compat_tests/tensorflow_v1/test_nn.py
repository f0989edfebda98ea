"""`tf.nn`, but for its recurrent networks."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

X = np.float32([[-2.5, 0, 7], [0.5, -0.1, 3]])
IMAGES, FILTER = numbers(2, 7, 6, 4), numbers(3, 2, 4, 5, seed=1)
SEQUENCES, TAPS = IMAGES[:, :, 0], FILTER[:, 0]


def slopes(tf, ys, xs):
    """Gradients in which no two elements of a result weigh the same."""
    weighted = [y * numbers(*y.shape.as_list(), seed=seed) for seed, y in enumerate(ys)]
    return Unnamed(tf.gradients(weighted, xs))


@on_both
def test_activations(tf):
    x, nn = tf.constant(X), tf.nn
    plain = [nn.relu, nn.relu6, nn.crelu, nn.leaky_relu, nn.elu, nn.selu, nn.softplus, nn.softsign]
    plain += [nn.sigmoid, nn.tanh, nn.softmax, nn.log_softmax, nn.swish, nn.silu]
    ys = [function(x) for function in plain]
    others = [nn.relu([-1, 2], "named"), nn.leaky_relu([-1, 2], 0.5), nn.crelu(x, axis=0)]
    along = [nn.softmax(x, dim=0), nn.log_softmax(x, 0), nn.swish(x, 2)]
    return ys, others, Unnamed(along), slopes(tf, ys, x), raised(tf, nn.softmax, x, 0, dim=0)


@on_both
def test_biases(tf):
    x, w, b = tf.constant(X), numbers(3, 2), [0.5, -4]
    made = [tf.nn.bias_add(x, [1, 2, 3]), tf.nn.bias_add(SEQUENCES, numbers(7), "NCW")]
    made += [tf.nn.xw_plus_b(x, w, b), tf.nn.relu_layer(x, w, b, name="hidden")]
    return made, raised(tf, tf.nn.bias_add, x, b), raised(tf, tf.nn.bias_add, x, X[0], "CN")


@on_both
def test_dropout(tf):
    x, p = tf.ones([200, 100]), tf.placeholder(tf.float32)
    ys = [tf.nn.dropout(x, 0.8), tf.nn.dropout(x, rate=0.2), tf.nn.dropout(x, keep_prob=p)]
    ys += [tf.nn.dropout(x, rate=p, name="mine"), tf.nn.dropout(x, 1.0), tf.nn.dropout(x, rate=0)]
    by_row = tf.nn.dropout(x, 0.5, [200, 1], seed=1)
    with tf.Session() as sess:
        values, rows = sess.run([ys, by_row], {p: 0.25})
    facts = [(np.unique(value), round(float(value.mean()), 1)) for value in values]
    wrong = [{}, {"rate": 1}, {"keep_prob": 0}, {"rate": 0.5, "keep_prob": 0.5}]
    refused = [raised(tf, tf.nn.dropout, x, **options) for options in wrong]
    return Static(ys), facts, np.unique(rows.mean(1)), refused


@on_both
def test_conv2d(tf):
    x, w = tf.constant(IMAGES), tf.constant(FILTER)
    ys = [
        tf.nn.conv2d(x, w, [1, 2, 1, 1], "SAME"),
        tf.nn.conv2d(input=x, filters=w, strides=2, padding="VALID", name="mine"),
        tf.nn.conv2d(x, filter=w, padding=[[0, 0], [1, 2], [0, 3], [0, 0]]),
        tf.nn.convolution(x, w, "SAME", [2, 2]),
    ]
    dilated = [tf.nn.atrous_conv2d(x, w, 2, "SAME"), tf.nn.convolution(x, w, "VALID", None, [1, 3])]
    spaced = tf.nn.conv2d(x, w, 1, "SAME", dilations=[1, 3, 2, 1])
    wrong = [(x, w, 1, "same"), (x, w[:, :, :3], 1, "SAME"), (x, tf.to_double(w), 1, "SAME")]
    refused = [raised(tf, tf.nn.conv2d, *arguments) for arguments in wrong]
    return ys, spaced, Unnamed(dilated), slopes(tf, ys + dilated, [x, w]), refused


@on_both
def test_other_convolutions(tf):
    x, w, nn = tf.constant(IMAGES), tf.constant(FILTER), tf.nn
    back, mixing = tf.transpose(w, [0, 1, 3, 2]), numbers(1, 1, 20, 3)
    ys = [
        nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        nn.depthwise_conv2d_native(x, w, [1, 1, 1, 1], [[0, 0], [1, 1], [2, 0], [0, 0]]),
        nn.separable_conv2d(x, w, mixing, [1, 2, 2, 1], "VALID"),
        nn.separable_conv2d(x, w, mixing, [1, 1, 1, 1], "SAME", [2, 2]),
        nn.conv2d_transpose(x, back, [2, 14, 11, 5], [1, 2, 2, 1]),
        nn.conv2d_transpose(
            input=x, filters=back, output_shape=[2, 9, 7, 5], strides=1, padding="VALID"
        ),
        nn.conv1d(x[:, :, 0], w[:, 0], 2, "SAME"),
        nn.conv1d_transpose(x[:, :, 0], back[:, 0], [2, 14, 5], 2),
    ]
    of_sequences = nn.convolution(SEQUENCES, TAPS, "VALID", dilation_rate=[2])
    return ys, Unnamed(of_sequences), slopes(tf, ys, [x, w])


@on_both
def test_pooling(tf):
    x, nn = tf.constant(IMAGES), tf.nn
    ys = [
        nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"),
        nn.max_pool(None, 3, [1, 2], "VALID", input=x, name="mine"),
        nn.max_pool(x - 9, 3, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
        nn.avg_pool(x, ksize=3, strides=2, padding="SAME"),
        nn.max_pool2d(x, 2, 1, "VALID"),
        nn.avg_pool2d(x, 2, 1, "VALID"),
        nn.max_pool1d(x[:, :, 0], 3, 2, "SAME"),
        nn.avg_pool1d(x[:, :, 0], [1, 2, 1], [1], "VALID"),
        nn.pool(x, [2, 3], "MAX", "SAME"),
        nn.max_pool_v2(x, 2, 2, "SAME"),
        nn.avg_pool_v2(x, 2, 2, "SAME"),
    ]
    others = [nn.pool(SEQUENCES, [3], "AVG", "VALID", strides=[2])]
    others += [nn.max_pool_v2(tf.constant(SEQUENCES), 2, 2, "SAME")]
    return ys, Unnamed(others), slopes(tf, ys, x), raised(tf, nn.pool, x, [2, 2], "SUM", "SAME")


@pytest.mark.parametrize(
    "call",
    [
        lambda nn, x, **form: nn.conv2d(x, FILTER, [2, 1], "SAME", **form),
        lambda nn, x, **form: nn.separable_conv2d(
            x, FILTER, numbers(1, 1, 20, 2), [1] * 4, "SAME", **form
        ),
        lambda nn, x, **form: nn.avg_pool(x, [2, 3], [2, 1], "SAME", **form),
        lambda nn, x, **form: nn.fused_batch_norm(x, numbers(4), numbers(4), **form)[0],
    ],
)
@on_both
def test_channels_first(tf, call):
    """TensorFlow can build these for a CPU, but not run them all."""
    first = call(tf.nn, tf.transpose(IMAGES, [0, 3, 1, 2]), data_format="NCHW")
    last = tf.transpose(call(tf.nn, tf.constant(IMAGES)), [0, 3, 1, 2])
    return Static(first), Unnamed(last if tf.__name__.startswith("tensorflow") else first)


@on_both
def test_cross_entropies(tf):
    x, nn, hot = tf.constant(X), tf.nn, [[0, 1, 0], [1, 0, 0]]
    soft = tf.constant([[0.2, 0.8, 0], [1, 0, 0]])
    ys = [
        nn.softmax_cross_entropy_with_logits(labels=soft, logits=x),
        nn.softmax_cross_entropy_with_logits(labels=hot, logits=x, dim=0),
        nn.softmax_cross_entropy_with_logits_v2(soft, x),
        nn.softmax_cross_entropy_with_logits_v2(np.float64(hot), x, axis=0, name="mine"),
        nn.softmax_cross_entropy_with_logits_v2(tf.constant(hot), x),
        nn.softmax_cross_entropy_with_logits_v2(soft[:, None], x),
        nn.softmax_cross_entropy_with_logits_v2(soft, x[None]),
        nn.sparse_softmax_cross_entropy_with_logits(labels=[2, 0], logits=x),
        nn.sigmoid_cross_entropy_with_logits(labels=soft, logits=x),
        nn.weighted_cross_entropy_with_logits(targets=soft, logits=x + 1, pos_weight=3),
    ]
    deep = nn.sparse_softmax_cross_entropy_with_logits(np.ones((2, 7), np.int64), SEQUENCES)
    poisson = [nn.log_poisson_loss(soft * 4, x, is_full) for is_full in (False, True)]
    refused = [
        raised(tf, nn.softmax_cross_entropy_with_logits, logits=x),
        raised(tf, nn.softmax_cross_entropy_with_logits, soft[:, :2], x),
        raised(tf, nn.sparse_softmax_cross_entropy_with_logits, hot, x),
        raised(tf, nn.sparse_softmax_cross_entropy_with_logits, soft[:, 0], x),
        raised(tf, nn.sigmoid_cross_entropy_with_logits, soft[0], x),
        raised(tf, nn.weighted_cross_entropy_with_logits, soft[0], x, 2),
    ]
    return ys, Unnamed([deep, poisson]), slopes(tf, ys, [x, soft]), refused


@on_both
def test_embedding_lookup(tf):
    table, ids = tf.Variable(numbers(6, 3)), [[5, 0], [2, 2]]
    others = [tf.nn.embedding_lookup(table, ids, max_norm=1.0)]
    others += [tf.nn.embedding_lookup([table, table * 2], ids, way) for way in ("mod", "div")]
    return tf.nn.embedding_lookup(table, ids), Unnamed(others)


@on_both
def test_summaries(tf):
    x, nn = tf.constant(X), tf.nn
    best = nn.top_k(x, 2)
    made = [best, best.indices, nn.top_k(x, index_type=tf.int64), nn.in_top_k(x, [2, 0], 1)]
    made += [
        nn.zero_fraction(x),
        nn.zero_fraction([True, False]),
        nn.l2_loss(x),
        nn.moments(x, [0]),
    ]
    with tf.Session() as sess:
        return made, Unnamed(nn.moments(x, [1], keep_dims=True)), sess.run(best)


@on_both
def test_normalizing(tf):
    x, nn, (scale, offset, mean) = tf.constant(IMAGES), tf.nn, numbers(3, 4)
    known = {"mean": mean, "variance": np.abs(scale)}
    fused = [
        nn.fused_batch_norm(x, scale, offset),
        nn.fused_batch_norm(x, scale, offset, **known, epsilon=0.1, is_training=False),
        nn.fused_batch_norm(x, scale, offset, **known, exponential_avg_factor=0.25),
    ]
    ys = [nn.l2_normalize(x, dim=1), nn.lrn(x, 1, 2, 0.3, 0.75), nn.local_response_normalization(x)]
    ys += [nn.batch_normalization(x, *nn.moments(x, [0, 1, 2]), offset, scale, 1e-3)]
    refused = raised(tf, nn.fused_batch_norm, x, scale, offset, is_training=False)
    return fused, ys, slopes(tf, ys + [results[0] for results in fused], x), refused


@on_both
def test_shapes_that_are_partly_known(tf):
    x, nn = tf.placeholder(tf.float32, [None, 8, None, 4]), tf.nn
    back = FILTER.swapaxes(2, 3)
    made = [nn.conv2d(x, FILTER, 2, "VALID"), nn.max_pool(x, 2, 2, "SAME"), nn.dropout(x, 0.5)]
    made += [nn.lrn(x), nn.crelu(x), nn.softmax(x), nn.top_k(x, 2), nn.moments(x, [0, 2])]
    made += [nn.conv2d_transpose(x, back, [tf.shape(x)[0], 16, 16, 5], 2)]
    made += [nn.softmax_cross_entropy_with_logits_v2(tf.placeholder(tf.float32), x)]
    return Static(made)


@pytest.mark.parametrize("name", ["uniform_candidate_sampler", "log_uniform_candidate_sampler"])
@on_both
def test_candidate_samplers(tf, name):
    sample, classes = getattr(tf.nn, name), [[0, 9], [3, 1]]
    free, distinct = sample(classes, 2, 7, False, 10), sample(classes, 2, 10, True, 10, name="mine")
    with tf.Session() as sess:
        runs = [sess.run(distinct) for _ in range(500)]
    typical = np.mean([run.true_expected_count[0, 1] for run in runs])
    facts = np.sort(runs[0].sampled_candidates), bool(0.7 < typical < 0.97)
    return Static([free, distinct]), free.true_expected_count, facts


@pytest.mark.parametrize("name", ["nce_loss", "sampled_softmax_loss"])
@on_both
def test_sampled_losses(tf, name):
    w, b, x = map(tf.constant, (numbers(9, 3), numbers(9), X))
    one, two = tf.constant([[4], [7]]), tf.constant([[4, 1], [7, 2]], tf.int64)

    def loss(labels, weights=w, **options):
        num_true = int(labels.shape[1])
        drawn = [4, 0, 2], np.float32([[0.5], [0.2]]).repeat(num_true, 1), [0.5, 0.9, 0.7]
        return getattr(tf.nn, name)(weights, b, labels, x, 3, 9, num_true, drawn, **options)

    ys = [loss(one), loss(two), loss(tf.to_float(one)), loss(one, [w[:5], w[5:]])]
    ys += [loss(two, remove_accidental_hits=removes) for removes in (False, True)]
    fed = getattr(tf.nn, name)(w, b, tf.placeholder(tf.int32, [None, 1]), x, 3, 9)
    dense = [tf.convert_to_tensor(slope) for slope in tf.gradients(ys, [w, b, x])]
    return Unnamed([ys, dense]), fed.dtype.name, fed.shape.ndims
