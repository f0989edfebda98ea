"""Eager PyTorch, with sparse embeddings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks import models
from benchmarks.backends import Setup

Weights = list[Tensor]
LossAndState = tuple[Tensor, Tensor | None]

_DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def start() -> Setup:
    # As in the other backends: true float32, and no slow arithmetic on subnormal numbers.
    torch.backends.cudnn.allow_tf32 = False
    torch.set_flush_denormal(True)
    return Setup(str(torch.__version__), _DEVICE.type)


class Trainer:
    def __init__(self, model: models.Model, weights: list[models.Array]) -> None:
        self._fetches_loss = model.fetches_loss
        self._weights = [_parameter(value) for value in weights]
        self._optimizer = _OPTIMIZERS[model.optimizer](self._weights, lr=model.learning_rate)
        self._loss = partial(_LOSSES[type(model)], model, self._weights)
        self._state = model.initial_state()

    def step(self, inputs: Any, labels: Any) -> object:
        self._optimizer.zero_grad()
        loss, state = self._forward(inputs, labels)
        torch.autograd.backward(loss)
        self._optimizer.step()
        if state is not None:
            self._state = state.numpy(force=True)
        return loss.numpy(force=True) if self._fetches_loss else None

    def wait(self) -> None:
        self._weights[-1].numpy(force=True)

    def loss(self, inputs: Any, labels: Any) -> float:
        return float(self._forward(inputs, labels)[0].item())

    def _forward(self, inputs: Any, labels: Any) -> LossAndState:
        feed = partial(torch.as_tensor, device=_DEVICE)
        state = None if self._state is None else feed(self._state)
        return self._loss(feed(inputs), feed(labels), state)


def _parameter(value: models.Array) -> Tensor:
    tensor = torch.tensor(value, device=_DEVICE)
    if tensor.ndim == 4:  # A filter: from HWIO to PyTorch's OIHW.
        tensor = tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return tensor.requires_grad_()


def _rmsprop(weights: Weights, lr: float) -> torch.optim.Optimizer:
    optimizer = torch.optim.RMSprop(weights, lr=lr, alpha=0.9, eps=1e-10)
    for weight in weights:  # TensorFlow starts the mean square at one.
        optimizer.state[weight] = {"step": torch.zeros(()), "square_avg": torch.ones_like(weight)}
    return optimizer


_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": torch.optim.SGD,
    "rmsprop": _rmsprop,
    "adagrad": partial(torch.optim.Adagrad, initial_accumulator_value=0.1),
    "adam": torch.optim.Adam,
}


def _linear_regression(
    _: models.LinearRegression, weights: Weights, x: Tensor, y: Tensor, state: None
) -> LossAndState:
    slope, bias = weights
    return torch.square(x * slope + bias - y), state


def _perceptron(
    model: models.Perceptron, weights: Weights, x: Tensor, labels: Tensor, state: None
) -> LossAndState:
    return _classifier(x, labels, weights, getattr(torch, model.activation)), state


def _recurrent(
    _: models.Recurrent, weights: Weights, bits: Tensor, labels: Tensor, state: Tensor
) -> LossAndState:
    cell, cell_bias, head, head_bias = weights
    losses = []
    for column, targets in zip(bits.unbind(1), labels.long().unbind(1)):
        state = torch.addmm(cell_bias, torch.cat([column[:, None], state], 1), cell).tanh()
        losses.append(functional.cross_entropy(torch.addmm(head_bias, state, head), targets))
    return torch.stack(losses).mean(), state


def _conv_net(
    model: models.ConvNet, weights: Weights, x: Tensor, labels: Tensor, state: None
) -> LossAndState:
    x = x.permute(0, 3, 1, 2)
    for stride, kernel, bias in zip(model.strides, weights[::2], weights[1::2]):
        # PyTorch's own "same" refuses strides.
        padding = max(kernel.shape[-1] - (x.shape[-1] % stride or stride), 0)
        x = functional.pad(x, (padding // 2, padding - padding // 2) * 2)
        x = functional.conv2d(x, kernel, bias, stride).relu()
    x = x.permute(0, 2, 3, 1).reshape(-1, model.features)
    return _classifier(x, labels, weights[2 * len(model.strides) :], torch.relu), state


def _embedding(
    _: models.Embedding, weights: Weights, ids: Tensor, y: Tensor, state: None
) -> LossAndState:
    table, head, bias = weights
    rows = functional.embedding(ids, table, sparse=True)
    return functional.mse_loss(torch.addmm(bias, rows, head), y), state


def _classifier(
    x: Tensor, labels: Tensor, weights: Weights, activation: Callable[[Tensor], Tensor]
) -> Tensor:
    *hidden, head, head_bias = weights
    for kernel, bias in zip(hidden[::2], hidden[1::2]):
        x = activation(torch.addmm(bias, x, kernel))
    return functional.cross_entropy(torch.addmm(head_bias, x, head), labels)


_LOSSES: dict[type[models.Model], Callable[..., LossAndState]] = {
    models.LinearRegression: _linear_regression,
    models.Perceptron: _perceptron,
    models.Recurrent: _recurrent,
    models.ConvNet: _conv_net,
    models.Embedding: _embedding,
}
