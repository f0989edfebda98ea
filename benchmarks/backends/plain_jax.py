"""Hand-written JAX: one jitted step with Optax and donated state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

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
    return Setup(f"{jax.__version__} with Optax {optax.__version__}", jax.devices()[0].device_kind)


class Trainer:
    def __init__(self, model: models.Model, weights: list[models.Array]) -> None:
        optimizer = _OPTIMIZERS[model.optimizer](model.learning_rate)

        def loss(weights: Weights, inputs: Array, labels: Array, state: Array) -> LossAndState:
            # Every backend computes in float32; on a GPU JAX would pick TF32.
            with jax.default_matmul_precision("float32"):
                return _LOSSES[type(model)](model, weights, inputs, labels, state)

        def step(weights: Weights, slots: Any, *feeds: Array) -> tuple[Any, ...]:
            (value, state), gradients = jax.value_and_grad(loss, has_aux=True)(weights, *feeds)
            updates, slots = optimizer.update(gradients, slots, weights)
            fetched = value if model.fetches_loss else None
            return optax.apply_updates(weights, updates), slots, fetched, state

        self._loss = jax.jit(loss)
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


def _linear_regression(
    _: models.LinearRegression, weights: Weights, x: Array, y: Array, state: None
) -> LossAndState:
    slope, bias = weights
    return jnp.square(x * slope + bias - y), state


def _perceptron(
    model: models.Perceptron, weights: Weights, x: Array, labels: Array, state: None
) -> LossAndState:
    return _classifier(x, labels, weights, getattr(jax.nn, model.activation)), state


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


def _conv_net(
    model: models.ConvNet, weights: Weights, x: Array, labels: Array, state: None
) -> LossAndState:
    conv = partial(jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    for stride, kernel, bias in zip(model.strides, weights[::2], weights[1::2]):
        x = jax.nn.relu(conv(x, kernel, (stride, stride), "SAME") + bias)
    dense_weights = weights[2 * len(model.strides) :]
    return _classifier(x.reshape(-1, model.features), labels, dense_weights, jax.nn.relu), state


def _embedding(
    _: models.Embedding, weights: Weights, ids: Array, y: Array, state: None
) -> LossAndState:
    table, head, bias = weights
    return jnp.square(table[ids] @ head + bias - y).mean(), state


def _classifier(
    x: Array, labels: Array, weights: Weights, activation: Callable[[Array], Array]
) -> Array:
    *hidden, head, head_bias = weights
    for kernel, bias in zip(hidden[::2], hidden[1::2]):
        x = activation(x @ kernel + bias)
    return jnp.mean(optax.softmax_cross_entropy(x @ head + head_bias, labels))


_LOSSES: dict[type[models.Model], Callable[..., LossAndState]] = {
    models.LinearRegression: _linear_regression,
    models.Perceptron: _perceptron,
    models.Recurrent: _recurrent,
    models.ConvNet: _conv_net,
    models.Embedding: _embedding,
}
