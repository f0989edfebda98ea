"""Eager PyTorch, with sparse embeddings."""

from collections.abc import Callable, Sequence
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
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_flush_denormal(True)
    if _DEVICE.type == "cpu":
        return Setup(str(torch.__version__), "cpu", "cpu")
    torch.backends.cudnn.benchmark = True  # The others try out cuDNN's kernels too.
    return Setup(str(torch.__version__), torch.cuda.get_device_name(), "gpu")


class Trainer:
    def __init__(self, model: models.Model, weights: list[models.Array]) -> None:
        self._model = model
        self._weights = [_parameter(value) for value in weights]
        self._optimizer = _OPTIMIZERS[model.optimizer](self._weights, lr=model.learning_rate)
        self._loss = partial(_LOSSES.get(type(model), _cross_entropy), model, self._weights)
        self._state = model.initial_state()

    def step(self, inputs: Any, labels: Any) -> object:
        self._optimizer.zero_grad()
        loss, state = self._forward(inputs, labels)
        torch.autograd.backward(loss)
        self._optimizer.step()
        if state is not None:
            self._state = state.numpy(force=True)
        return loss.numpy(force=True) if self._model.fetches_loss else None

    def wait(self) -> None:
        self._weights[-1].numpy(force=True)

    def loss(self, inputs: Any, labels: Any) -> float:
        return float(self._forward(inputs, labels)[0].item())

    @torch.inference_mode()
    def predict(self, inputs: models.Array) -> models.Array:
        model, x = self._model, torch.as_tensor(inputs, device=_DEVICE)
        return _CLASSIFIERS[type(model)](model, self._weights, x).numpy(force=True)

    def _forward(self, inputs: Any, labels: Any) -> LossAndState:
        feed = partial(torch.as_tensor, device=_DEVICE)
        state = None if self._state is None else feed(self._state)
        return self._loss(feed(inputs), feed(labels), state)


def _parameter(value: models.Array) -> Tensor:
    tensor = torch.tensor(value, device=_DEVICE)
    if tensor.ndim == 4:  # A filter: from HWIO to PyTorch's OIHW.
        is_depthwise = tensor.shape[3] == 1
        tensor = tensor.permute((2, 3, 0, 1) if is_depthwise else (3, 2, 0, 1))
        tensor = tensor.contiguous(memory_format=torch.channels_last)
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


def _recurrent(
    _: models.Recurrent, weights: Weights, bits: Tensor, labels: Tensor, state: Tensor
) -> LossAndState:
    cell, cell_bias, head, head_bias = weights
    losses = []
    for column, targets in zip(bits.unbind(1), labels.long().unbind(1)):
        state = torch.addmm(cell_bias, torch.cat([column[:, None], state], 1), cell).tanh()
        losses.append(functional.cross_entropy(torch.addmm(head_bias, state, head), targets))
    return torch.stack(losses).mean(), state


def _embedding(
    _: models.Embedding, weights: Weights, ids: Tensor, y: Tensor, state: None
) -> LossAndState:
    table, head, bias = weights
    rows = functional.embedding(ids, table, sparse=True)
    return functional.mse_loss(torch.addmm(bias, rows, head), y), state


def _cross_entropy(
    model: models.Model, weights: Weights, x: Tensor, labels: Tensor, state: None
) -> LossAndState:
    return functional.cross_entropy(_CLASSIFIERS[type(model)](model, weights, x), labels), state


def _perceptron(model: models.Perceptron, weights: Weights, x: Tensor) -> Tensor:
    return _dense(x, weights, getattr(torch, model.activation))


def _lstm(model: models.Lstm, weights: Weights, rows: Tensor) -> Tensor:
    kernel, bias, *head = weights
    memory = output = rows.new_zeros(len(rows), model.state)
    for row in rows.unbind(1):
        gates = torch.addmm(bias, torch.cat([row, output], 1), kernel)
        write, new, keep, read = gates.chunk(4, 1)
        memory = memory * (keep + 1).sigmoid() + write.sigmoid() * new.tanh()
        output = memory.tanh() * read.sigmoid()
    return _dense(output, head)


def _conv_net(model: models.ConvNet, weights: Weights, x: Tensor) -> Tensor:
    x = x.permute(0, 3, 1, 2)
    for stride, kernel, bias in zip(model.strides, weights[::2], weights[1::2]):
        x = _convolved(x, kernel, bias, stride).relu()
        if model.pool > 1:
            x = functional.max_pool2d(x, model.pool)
    x = x.permute(0, 2, 3, 1).reshape(-1, model.features)
    return _dense(x, weights[2 * len(model.strides) :])


def _image_blocks(
    block: Callable[..., Tensor], model: models.ImageBlocks, weights: Weights, x: Tensor
) -> Tensor:
    x = x.permute(0, 3, 1, 2)
    for own in model.by_block(weights):
        x = block(x, *own)
    return _dense(x.mean((2, 3)), weights[-2:])


def _residual(x: Tensor, *weights: Tensor) -> Tensor:
    def layer(x: Tensor, kernel: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
        x = _convolved(x, kernel)
        return functional.batch_norm(x, None, None, 1 + gain, offset, True, eps=models.EPSILON)

    return (x + layer(layer(x, *weights[:3]).relu(), *weights[3:])).relu()


def _separable(x: Tensor, depthwise: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
    return _convolved(_convolved(x, depthwise), pointwise, bias).relu()


def _attention(model: models.Attention, weights: Weights, x: Tensor) -> Tensor:
    def normalized(x: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
        return functional.layer_norm(x, gain.shape, 1 + gain, offset, models.EPSILON)

    for own in model.by_block(weights):
        *projections, out = own[2:6]
        inputs = normalized(x, *own[:2])
        queries, keys, values = (
            (inputs @ kernel).unflatten(2, (model.heads, -1)).transpose(1, 2)
            for kernel in projections
        )
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        x = x + mixed.transpose(1, 2).flatten(2) @ out
        x = x + _dense(normalized(x, *own[6:8]).flatten(0, 1), own[8:]).view_as(x)
    return _dense(x.mean(1), weights[-2:])


def _convolved(x: Tensor, kernel: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    # PyTorch's own "same" refuses strides, and its own padding is equal on both sides.
    padding = max(kernel.shape[-1] - (x.shape[-1] % stride or stride), 0)
    if padding % 2:
        x = functional.pad(x, (0, 1, 0, 1))
    groups = x.shape[1] // kernel.shape[1]
    return functional.conv2d(x, kernel, bias, stride, padding // 2, groups=groups)


def _dense(
    x: Tensor, weights: Sequence[Tensor], activation: Callable[[Tensor], Tensor] = torch.relu
) -> Tensor:
    *hidden, head, head_bias = weights
    for kernel, bias in zip(hidden[::2], hidden[1::2]):
        x = activation(torch.addmm(bias, x, kernel))
    return torch.addmm(head_bias, x, head)


_LOSSES: dict[type[models.Model], Callable[..., LossAndState]] = {
    models.LinearRegression: _linear_regression,
    models.Recurrent: _recurrent,
    models.Embedding: _embedding,
}
_CLASSIFIERS: dict[type[models.Model], Callable[..., Tensor]] = {
    models.Perceptron: _perceptron,
    models.Lstm: _lstm,
    models.ConvNet: _conv_net,
    models.ResNet: partial(_image_blocks, _residual),
    models.Separable: partial(_image_blocks, _separable),
    models.Attention: _attention,
}
