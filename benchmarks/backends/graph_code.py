"""The models as graph code, which `tensorstream_jax` and `tensorflow.compat.v1` both run."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import models
from benchmarks.models import EPSILON, Array, Model, Shape

# The two libraries share names but no types.
Library = Any
Tensor = Any

_OPTIMIZERS = {
    "sgd": "GradientDescentOptimizer",
    "rmsprop": "RMSPropOptimizer",
    "adagrad": "AdagradOptimizer",
    "adam": "AdamOptimizer",
}


class GraphTrainer:
    """Without `weights`, it draws its own."""

    def __init__(self, tf: Library, model: Model, weights: list[Array] | None) -> None:
        self.state = model.initial_state()
        with tf.Graph().as_default():
            if weights is None:
                initial = [_drawn(tf, shape) for shape in model.weight_shapes()]
            else:
                initial = list(map(tf.constant, weights))
            self.variables = [
                tf.get_variable(f"weight_{index}", initializer=value)
                for index, value in enumerate(initial)
            ]
            self.network = network = _Network(tf, model, self.variables)
            optimizer = getattr(tf.train, _OPTIMIZERS[model.optimizer])(model.learning_rate)
            self.fetches = [optimizer.minimize(network.loss)]
            if model.fetches_loss:
                self.fetches.append(network.loss)
            if self.state is not None:
                self.fetches.append(network.next_state)
            self.session = tf.Session()
            self.session.run(tf.global_variables_initializer())

    def step(self, inputs: Any, labels: Any) -> object:
        results = self.session.run(self.fetches, feed_dict=self._feeds(inputs, labels))
        if self.state is not None:
            self.state = results[-1]
        return results

    def wait(self) -> None:
        self.session.run(self.variables[-1])

    def loss(self, inputs: Any, labels: Any) -> float:
        return float(self.session.run(self.network.loss, feed_dict=self._feeds(inputs, labels)))

    def predict(self, inputs: Array) -> Array:
        logits: Array = self.session.run(self.network.logits, {self.network.inputs: inputs})
        return logits

    def _feeds(self, inputs: Any, labels: Any) -> dict[Tensor, Any]:
        feeds = {self.network.inputs: inputs, self.network.labels: labels}
        if self.state is not None:
            feeds[self.network.state] = self.state
        return feeds


def _drawn(tf: Library, shape: Shape) -> Tensor:
    return tf.truncated_normal(shape, stddev=0.1) if len(shape) > 1 else tf.zeros(shape)


class _Network:
    """A model's placeholders and loss, built in the default graph."""

    inputs: Tensor
    labels: Tensor
    logits: Tensor
    loss: Tensor
    state: Tensor
    next_state: Tensor

    def __init__(self, tf: Library, model: Model, weights: list[Tensor]) -> None:
        self._tf = tf
        builders: dict[type[Model], Callable[[Any, list[Tensor]], Tensor]] = {
            models.LinearRegression: self._linear_regression,
            models.Perceptron: self._perceptron,
            models.Recurrent: self._recurrent,
            models.Lstm: self._lstm,
            models.ConvNet: self._conv_net,
            models.ResNet: partial(self._blocks, self._residual),
            models.Separable: partial(self._blocks, self._separable),
            models.Attention: partial(self._blocks, self._attention),
            models.Embedding: self._embedding,
        }
        self.loss = builders[type(model)](model, weights)

    def _linear_regression(self, _: models.LinearRegression, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        self.inputs = tf.placeholder(tf.float32, shape=[])
        self.labels = tf.placeholder(tf.float32, shape=[])
        slope, bias = weights
        return tf.square(self.inputs * slope + bias - self.labels)

    def _perceptron(self, model: models.Perceptron, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        self.inputs = tf.placeholder(tf.float32, shape=[None, model.widths[0]])
        self.labels = tf.placeholder(tf.float32, shape=[None, model.widths[-1]])
        return self._classifier(self.inputs, weights, getattr(tf.nn, model.activation))

    def _recurrent(self, model: models.Recurrent, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        self.inputs = tf.placeholder(tf.float32, shape=[model.batch, model.length])
        self.labels = tf.placeholder(tf.int32, shape=[model.batch, model.length])
        self.state = state = tf.placeholder(tf.float32, shape=[model.batch, model.state])
        cell, cell_bias, head, head_bias = weights
        losses = []
        for bits, labels in zip(tf.unstack(self.inputs, axis=1), tf.unstack(self.labels, axis=1)):
            joined = tf.concat([tf.reshape(bits, [model.batch, 1]), state], 1)
            state = tf.tanh(tf.matmul(joined, cell) + cell_bias)
            logits = tf.matmul(state, head) + head_bias
            losses.append(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
            )
        self.next_state = state
        return tf.reduce_mean(tf.stack(losses))

    def _lstm(self, model: models.Lstm, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        self.inputs = tf.placeholder(tf.float32, shape=[None, model.length, model.inputs])
        self.labels = tf.placeholder(tf.float32, shape=[None, 10])
        kernel, bias, *head = weights
        memory = output = tf.zeros([tf.shape(self.inputs)[0], model.state])
        for row in tf.unstack(self.inputs, axis=1):
            gates = tf.matmul(tf.concat([row, output], 1), kernel) + bias
            write, new, keep, read = tf.split(gates, 4, axis=1)
            memory = memory * tf.sigmoid(keep + 1) + tf.sigmoid(write) * tf.tanh(new)
            output = tf.tanh(memory) * tf.sigmoid(read)
        return self._classifier(output, head, tf.nn.relu)

    def _conv_net(self, model: models.ConvNet, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        image_shape = [model.image, model.image, model.channels[0]]
        self.inputs = x = tf.placeholder(tf.float32, shape=[None, *image_shape])
        self.labels = tf.placeholder(tf.float32, shape=[None, model.widths[-1]])
        for stride, kernel, bias in zip(model.strides, weights[::2], weights[1::2]):
            x = tf.nn.relu(tf.nn.conv2d(x, kernel, [1, stride, stride, 1], "SAME") + bias)
            if model.pool > 1:
                window = [1, model.pool, model.pool, 1]
                x = tf.nn.max_pool(x, window, window, "VALID")
        dense_weights = weights[2 * len(model.strides) :]
        return self._classifier(tf.reshape(x, [-1, model.features]), dense_weights, tf.nn.relu)

    def _blocks(
        self, block: Callable[..., Tensor], model: models.Blocks, weights: list[Tensor]
    ) -> Tensor:
        tf = self._tf
        self.inputs = x = tf.placeholder(tf.float32, shape=[None, *model.example_shape])
        self.labels = tf.placeholder(tf.float32, shape=[None, 10])
        for own in model.by_block(weights):
            x = block(model, x, *own)
        positions = list(range(1, len(model.example_shape)))
        return self._classifier(tf.reduce_mean(x, positions), weights[-2:], tf.nn.relu)

    def _residual(self, _: models.ResNet, x: Tensor, *weights: Tensor) -> Tensor:
        tf = self._tf

        def layer(x: Tensor, kernel: Tensor, *norm: Tensor) -> Tensor:
            return self._normalized(tf.nn.conv2d(x, kernel, [1] * 4, "SAME"), [0, 1, 2], *norm)

        return tf.nn.relu(x + layer(tf.nn.relu(layer(x, *weights[:3])), *weights[3:]))

    def _separable(self, _: models.Separable, x: Tensor, *weights: Tensor) -> Tensor:
        tf, (depthwise, pointwise, bias) = self._tf, weights
        x = tf.nn.depthwise_conv2d(x, depthwise, [1] * 4, "SAME")
        return tf.nn.relu(tf.nn.conv2d(x, pointwise, [1] * 4, "SAME") + bias)

    def _attention(self, model: models.Attention, x: Tensor, *weights: Tensor) -> Tensor:
        tf, depth = self._tf, model.width // model.heads
        *projections, out = weights[2:6]
        up, up_bias, down, down_bias = weights[8:]

        def by_head(rows: Tensor) -> Tensor:
            split = tf.reshape(rows, [-1, model.length, model.heads, depth])
            return tf.transpose(split, [0, 2, 1, 3])

        x = tf.reshape(x, [-1, model.width])
        inputs = self._normalized(x, [1], *weights[:2])
        queries, keys, values = (by_head(tf.matmul(inputs, kernel)) for kernel in projections)
        shares = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) / math.sqrt(depth))
        mixed = tf.transpose(tf.matmul(shares, values), [0, 2, 1, 3])
        x += tf.matmul(tf.reshape(mixed, [-1, model.width]), out)
        wide = tf.nn.relu(tf.matmul(self._normalized(x, [1], *weights[6:8]), up) + up_bias)
        return tf.reshape(x + tf.matmul(wide, down) + down_bias, [-1, *model.example_shape])

    def _normalized(self, x: Tensor, axes: list[int], gain: Tensor, offset: Tensor) -> Tensor:
        mean, variance = self._tf.nn.moments(x, axes, keep_dims=True)
        return self._tf.nn.batch_normalization(x, mean, variance, offset, 1 + gain, EPSILON)

    def _embedding(self, _: models.Embedding, weights: list[Tensor]) -> Tensor:
        tf = self._tf
        self.inputs = tf.placeholder(tf.int32, shape=[None])
        self.labels = tf.placeholder(tf.float32, shape=[None, 1])
        table, head, bias = weights
        predictions = tf.matmul(tf.nn.embedding_lookup(table, self.inputs), head) + bias
        return tf.reduce_mean(tf.square(predictions - self.labels))

    def _classifier(
        self, x: Tensor, weights: list[Tensor], activation: Callable[[Tensor], Tensor]
    ) -> Tensor:
        tf = self._tf
        *hidden, head, head_bias = weights
        for kernel, bias in zip(hidden[::2], hidden[1::2]):
            x = activation(tf.matmul(x, kernel) + bias)
        self.logits = tf.matmul(x, head) + head_bias
        return tf.reduce_mean(
            tf.nn.softmax_cross_entropy_with_logits_v2(labels=self.labels, logits=self.logits)
        )
