"""We run the graphs that TensorFlow builds, with their gradients and optimizers."""

import numpy as np
import pytest

from compat_tests.tensorflow.peer import Peer, assert_agree, imported, tf

X = np.random.default_rng(0).normal(size=(4, 6)).astype("f")
LABELS = np.int64([0, 2, 1, 2])


def weight(*shape):
    return tf.Variable(np.random.default_rng(1).normal(0, 0.5, shape).astype("f"))


def image(x):
    return tf.reshape(x, [-1, 2, 3, 1])


def perceptron(x):
    hidden = tf.nn.relu(tf.nn.bias_add(x @ weight(6, 5), weight(5)))
    logits = tf.nn.dropout(hidden, rate=tf.placeholder_with_default(0.0, [])) @ weight(5, 3)
    dense = tf.losses.softmax_cross_entropy(tf.one_hot(LABELS, 3), logits)
    return dense + tf.nn.sparse_softmax_cross_entropy_with_logits(labels=LABELS, logits=logits)


def convolutions(x):
    y = tf.nn.conv2d(image(x), weight(2, 2, 1, 3), [1, 1, 1, 1], "SAME")
    y = tf.nn.depthwise_conv2d(tf.nn.relu6(y), weight(2, 2, 3, 2), [1, 1, 1, 1], "SAME")
    return tf.nn.max_pool(y, 2, 1, "VALID") + tf.nn.avg_pool(y, 2, 2, "SAME")


def normalization(x):
    mean, variance = tf.nn.moments(x, [0])
    y = tf.nn.batch_normalization(x, mean, variance, weight(6), weight(6), 1e-3)
    return tf.nn.l2_normalize(y, 1) * x + tf.nn.l2_loss(y) / 50


def attention(x):
    tokens = tf.reshape(x, [-1, 3, 2]) + tf.nn.embedding_lookup(weight(5, 2), [4, 0, 4])
    scores = tf.nn.softmax(tf.einsum("bid,bjd->bij", tokens, tokens) / tf.sqrt(2.0))
    return tf.tensordot(scores @ tokens, weight(2, 2), 1)[:, -1, ::-1]


def branches(x):
    scale = weight(6)
    inner = lambda: tf.cond(x[0, 0] > 9, lambda: x, lambda: tf.sin(x) * scale)  # noqa: E731
    return tf.cond(tf.reduce_sum(x) > 0, lambda: x * scale, inner) + tf.cond(
        tf.reduce_sum(x) <= 0, lambda: x * scale, inner
    )


MODELS = [perceptron, convolutions, normalization, attention, branches]
FUNCTIONS = {
    "activations": lambda x: (
        tf.nn.elu(x) + tf.nn.leaky_relu(x) + tf.nn.softplus(x) + tf.tanh(x) * tf.sigmoid(x)
    ),
    "arithmetic": lambda x: tf.abs(x) ** 1.5 / (2 + tf.cos(x)) + tf.rsqrt(1 + tf.square(x)) + x % 2,
    "logarithms": lambda x: tf.log1p(tf.exp(x)) + tf.reduce_logsumexp(x) + tf.erf(x),
    "losses": lambda x: (
        tf.nn.sigmoid_cross_entropy_with_logits(labels=X * 0 + 1, logits=x)
        + tf.losses.huber_loss(X * 3, x)
        + tf.nn.log_softmax(x, 0)
    ),
    "extremes": lambda x: tf.clip_by_value(x, -1, 1) * tf.reduce_max(x, 0) + tf.reduce_min(x),
    "products": lambda x: tf.cumsum(x, 1) + tf.reduce_prod(x, 0) + tf.norm(x),
    "selection": lambda x: tf.where(x[:, 0] > 0, x, -x * x) + tf.where_v2(x[0] > 0, x, 1.0),
    "joining": lambda x: tf.concat([tf.stack(tf.unstack(x, 4)[::-1]), *tf.split(x, [2, 4], 1)], 1),
    "slicing": lambda x: tf.pad(tf.slice(x, [1, 2], [2, -1]), [[1, 1], [0, 2]]) * x[..., None, 0],
    "repeating": lambda x: tf.tile(tf.transpose(x), [1, 2]) + tf.gather(x, [1, 1], axis=1)[0, 0],
    "top k": lambda x: tf.nn.top_k(x, 2)[0],
}


def run_both(graph, sess, runs, binary=True, export_again=False):
    ours = imported(graph, binary)
    again = Peer(ours.as_graph_def()) if export_again else None
    with tf.Session(graph=graph) as theirs:
        for fetches in runs:
            expected = theirs.run(fetches, {"x:0": X})
            nodes = [ours.get_tensor_by_name(fetch.name) for fetch in fetches]
            results = sess.run(nodes, feed_dict={ours["x"]: X})
            valued = [at for at, fetch in enumerate(fetches) if isinstance(fetch, tf.Tensor)]
            assert_agree([results[at] for at in valued], [expected[at] for at in valued])
            if again is not None:
                assert_agree(
                    results, again.run([n.name.replace(":", "_") for n in nodes], {"x": X})
                )


@pytest.fixture(autouse=True)
def graph():
    """TensorFlow 2 writes `cond` as a function, which the message classes cannot hold."""
    tf.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["resource", "reference"])
def variables(request):
    (
        tf.enable_resource_variables
        if request.param == "resource"
        else tf.disable_resource_variables
    )()


@pytest.mark.parametrize("shape", [[4, 6], [None, 6]], ids=["shaped", "batched"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_and_gradient(name, shape, graph, sess):
    x = tf.placeholder("float32", shape, "x")
    y = FUNCTIONS[name](x)
    slope = tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])
    run_both(graph, sess, [[y, slope]], binary=False, export_again=True)


def train(model, optimizer, graph, sess, **options):
    loss = tf.reduce_mean(tf.square(model(tf.placeholder("float32", [None, 6], "x"))))
    step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
    values = [tf.identity(variable) for variable in tf.global_variables()]
    runs = [[tf.global_variables_initializer()], *[[loss], [step], values] * 2]
    run_both(graph, sess, runs, **options)


@pytest.mark.usefixtures("variables")
@pytest.mark.parametrize("model", MODELS)
def test_model_trains(model, graph, sess):
    train(model, tf.train.GradientDescentOptimizer(0.01), graph, sess)


@pytest.mark.parametrize("model", [convolutions, attention])
def test_imported_training_graph_exports_again(model, graph, sess):
    tf.disable_resource_variables()
    train(model, tf.train.AdamOptimizer(0.01), graph, sess, export_again=True)


@pytest.mark.usefixtures("variables")
@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: tf.train.AdamOptimizer(0.1),
        lambda: tf.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
        lambda: tf.train.AdagradOptimizer(0.1),
        lambda: tf.train.AdadeltaOptimizer(1.0),
        lambda: tf.train.RMSPropOptimizer(0.1, momentum=0.5),
        lambda: tf.train.RMSPropOptimizer(0.1, centered=True),
    ],
)
def test_optimizer(optimizer, graph, sess):
    train(lambda x: x @ weight(6, 2) + weight(2), optimizer(), graph, sess)


@pytest.mark.parametrize("training", [True, False])
def test_fused_batch_norm(training, graph, sess):
    x = tf.reshape(tf.placeholder("float32", [None, 6], "x"), [-1, 1, 3, 2])
    statistics = {} if training else {"mean": [0.5, 1.0], "variance": [2.0, 3.0]}
    outputs = tf.nn.fused_batch_norm(x, [1.0, 2.0], [0.0, 1.0], is_training=training, **statistics)
    run_both(graph, sess, [list(outputs[: 3 if training else 1])])
