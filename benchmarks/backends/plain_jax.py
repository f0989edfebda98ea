"""Hand-written JAX: one jitted step with Optax and donated state."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from benchmarks import models
from benchmarks.backends import Setup

Weights = list[Array]
LossAndState = tuple[Array, Array | None]

_OPTIMIZERS = {
    "sgd": optax.sgd,
    # TensorFlow starts the mean square at one.
    "rmsprop": partial(optax.rmsprop, eps=1e-10, initial_scale=1.0),
    "adagrad": optax.adagrad,
    "adam": optax.adam,
}


def start() -> Setup:
    device = jax.devices()[0]
    versions = f"{jax.__version__} with Optax {optax.__version__}"
    return Setup(versions, device.device_kind, device.platform)


class Trainer:
    def __init__(self, model: models.Model, weights: list[models.Array]) -> None:
        optimizer = _OPTIMIZERS[model.optimizer](model.learning_rate)

        # On a GPU JAX would pick TF32. A CPU keeps float32 anyway, and asking slows JAX 0.12 down.
        precision = None if jax.default_backend() == "cpu" else "float32"

        def loss(weights: Weights, inputs: Array, labels: Array, state: Array) -> LossAndState:
            with jax.default_matmul_precision(precision):
                own = _LOSSES.get(type(model), cross_entropy)
                return own(model, weights, inputs, labels, state)

        def logits(weights: Weights, inputs: Array) -> Array:
            with jax.default_matmul_precision(precision):
                return _CLASSIFIERS[type(model)](model, weights, inputs)

        def step(weights: Weights, slots: Any, *feeds: Array) -> tuple[Any, ...]:
            (value, state), gradients = jax.value_and_grad(loss, has_aux=True)(weights, *feeds)
            updates, slots = optimizer.update(gradients, slots, weights)
            fetched = value if model.fetches_loss else None
            return optax.apply_updates(weights, updates), slots, fetched, state

        self._loss = jax.jit(loss)
        self._logits = jax.jit(logits)
        self._step = jax.jit(step, donate_argnums=(0, 1))
        self._weights = jax.device_put(weights, may_alias=False)
        self._slots = jax.jit(optimizer.init)(self._weights)
        self._state = model.initial_state()

    def step(self, inputs: Any, labels: Any) -> object:
        self._weights, self._slots, loss, state = self._step(
            self._weights, self._slots, inputs, labels, self._state
        )
        if state is not None:
            self._state = np.asarray(state)
        return None if loss is None else np.asarray(loss)

    def wait(self) -> None:
        self._weights[-1].block_until_ready()

    def loss(self, inputs: Any, labels: Any) -> float:
        return float(self._loss(self._weights, inputs, labels, self._state)[0])

    def predict(self, inputs: models.Array) -> models.Array:
        return np.asarray(self._logits(self._weights, inputs))


def _linear_regression(
    _: models.LinearRegression, weights: Weights, x: Array, y: Array, state: None
) -> LossAndState:
    slope, bias = weights
    return jnp.square(x * slope + bias - y), state


def _recurrent(
    model: models.Recurrent, weights: Weights, bits: Array, labels: Array, state: Array
) -> LossAndState:
    cell, cell_bias, head, head_bias = weights
    losses = []
    for t in range(model.length):
        state = jnp.tanh(jnp.concatenate([bits[:, t, None], state], 1) @ cell + cell_bias)
        logits = state @ head + head_bias
        losses.append(optax.softmax_cross_entropy_with_integer_labels(logits, labels[:, t]))
    return jnp.stack(losses).mean(), state


def _embedding(
    _: models.Embedding, weights: Weights, ids: Array, y: Array, state: None
) -> LossAndState:
    table, head, bias = weights
    return jnp.square(table[ids] @ head + bias - y).mean(), state


def cross_entropy(
    model: models.Model, weights: Weights, x: Array, labels: Array, state: None
) -> LossAndState:
    logits = _CLASSIFIERS[type(model)](model, weights, x)
    return jnp.mean(optax.softmax_cross_entropy(logits, labels)), state


def _perceptron(model: models.Perceptron, weights: Weights, x: Array) -> Array:
    return _dense(x, weights, getattr(jax.nn, model.activation))


def _lstm(model: models.Lstm, weights: Weights, rows: Array) -> Array:
    kernel, bias, *head = weights
    memory = output = jnp.zeros((len(rows), model.state), rows.dtype)
    for t in range(model.length):
        gates = jnp.concatenate([rows[:, t], output], 1) @ kernel + bias
        write, new, keep, read = jnp.split(gates, 4, axis=1)
        memory = memory * jax.nn.sigmoid(keep + 1) + jax.nn.sigmoid(write) * jnp.tanh(new)
        output = jnp.tanh(memory) * jax.nn.sigmoid(read)
    return _dense(output, head)


def _conv_net(model: models.ConvNet, weights: Weights, x: Array) -> Array:
    for stride, kernel, bias in zip(model.strides, weights[::2], weights[1::2]):
        x = jax.nn.relu(_convolved(x, kernel, stride) + bias)
        if model.pool > 1:
            window = (1, model.pool, model.pool, 1)
            x = lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")
    return _dense(x.reshape(-1, model.features), weights[2 * len(model.strides) :])


def _blocks(block: Callable[..., Array], model: models.Blocks, weights: Weights, x: Array) -> Array:
    for own in model.by_block(weights):
        x = block(model, x, *own)
    return _dense(x.mean(range(1, x.ndim - 1)), weights[-2:])


def _residual(_: models.ResNet, x: Array, *weights: Array) -> Array:
    def layer(x: Array, kernel: Array, *norm: Array) -> Array:
        return _normalized(_convolved(x, kernel), (0, 1, 2), *norm)

    return jax.nn.relu(x + layer(jax.nn.relu(layer(x, *weights[:3])), *weights[3:]))


def _separable(model: models.Separable, x: Array, *weights: Array) -> Array:
    depthwise, pointwise, bias = weights
    x = _convolved(x, depthwise.swapaxes(2, 3), groups=model.width)
    return jax.nn.relu(_convolved(x, pointwise) + bias)


def _attention(model: models.Attention, x: Array, *weights: Array) -> Array:
    *projections, out = weights[2:6]
    inputs = _normalized(x, (2,), *weights[:2])
    by_head = ((inputs @ kernel).reshape(*x.shape[:2], model.heads, -1) for kernel in projections)
    x += jax.nn.dot_product_attention(*by_head).reshape(x.shape) @ out
    return x + _dense(_normalized(x, (2,), *weights[6:8]), weights[8:])


def _convolved(x: Array, kernel: Array, stride: int = 1, groups: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), "SAME", dimension_numbers=layout, feature_group_count=groups
    )


def _normalized(x: Array, axes: models.Shape, gain: Array, offset: Array) -> Array:
    return jax.nn.standardize(x, axes, epsilon=models.EPSILON) * (1 + gain) + offset


def _dense(
    x: Array, weights: Sequence[Array], activation: Callable[[Array], Array] = jax.nn.relu
) -> Array:
    *hidden, head, head_bias = weights
    for kernel, bias in zip(hidden[::2], hidden[1::2]):
        x = activation(x @ kernel + bias)
    return x @ head + head_bias


_LOSSES: dict[type[models.Model], Callable[..., LossAndState]] = {
    models.LinearRegression: _linear_regression,
    models.Recurrent: _recurrent,
    models.Embedding: _embedding,
}
_CLASSIFIERS: dict[type[models.Model], Callable[..., Array]] = {
    models.Perceptron: _perceptron,
    models.Lstm: _lstm,
    models.ConvNet: _conv_net,
    models.ResNet: partial(_blocks, _residual),
    models.Separable: partial(_blocks, _separable),
    models.Attention: partial(_blocks, _attention),
}
