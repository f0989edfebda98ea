"""The global step, and learning rates that change with it."""

import math
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.math.binary import minimum
from tensorstream_jax._ops.math.unary import cos, exp, floor, log, sqrt
from tensorstream_jax._ops.random import random_normal
from tensorstream_jax._ops.state.initializers import zeros_initializer
from tensorstream_jax._train import global_step as steps, schedules
from tensorstream_jax._train.schedules import rate_and_progress
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.graphs import GraphKeys, get_default_graph
from tensorstream_jax._v1.state.scopes import get_variable

__all__ = [
    "cosine_decay", "cosine_decay_restarts", "create_global_step", "exponential_decay",
    "get_global_step", "get_or_create_global_step", "global_step", "inverse_time_decay",
    "linear_cosine_decay", "natural_exp_decay", "noisy_linear_cosine_decay", "piecewise_constant",
    "piecewise_constant_decay", "polynomial_decay",
]  # fmt: skip


def get_global_step(graph: Any = None) -> Any:
    return wrap(steps.get_global_step(unwrap(graph)))


def create_global_step(graph: Any = None) -> Any:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise errors.ValueError('"global_step" already exists.')
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with graph.as_default():
        zero = zeros_initializer()
        return get_variable("global_step", [], Types.int64, zero, trainable=False, collections=keys)


def get_or_create_global_step(graph: Any = None) -> Any:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step(sess: Any, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))


exponential_decay = op("ExponentialDecay")(schedules.exponential_decay)
polynomial_decay = op("PolynomialDecay")(schedules.polynomial_decay)
cosine_decay = op("CosineDecay", result="Mul_3")(schedules.cosine_decay)
piecewise_constant = op("PiecewiseConstant", result="case/cond/Merge")(schedules.piecewise_constant)
piecewise_constant_decay = piecewise_constant


def _scaled(rate: Tensor, share: Tensor) -> Tensor:
    return rate * cast(share, value_dtype(rate))


@op("ExponentialDecay")
def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
    return _scaled(rate, exp(-decay_rate * (floor(progress) if staircase else progress)))


@op("InverseTimeDecay")
def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
    return _scaled(rate, 1 / (1 + decay_rate * (floor(progress) if staircase else progress)))


def _wave(turns: Tensor) -> Tensor:
    """From 1 down to 0 and back in each turn."""
    return 0.5 * (1 + cos(2 * math.pi * turns))


@op("SGDRDecay")
def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: float = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    rate, progress = rate_and_progress(learning_rate, global_step, first_decay_steps)
    if t_mul == 1:
        restarts = floor(progress)
        within = progress - restarts
    else:  # The periods so far are a geometric series.
        growth = as_type(t_mul, value_dtype(progress))
        restarts = floor(log(1 - progress * (1 - growth)) / log(growth))
        within = (progress - (1 - growth**restarts) / (1 - growth)) / growth**restarts
    return _scaled(rate, (1 - alpha) * m_mul**restarts * _wave(within / 2) + alpha)


@op("LinearCosineDecay")
def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
    done = minimum(progress, 1)
    return _scaled(rate, (alpha + 1 - done) * _wave(num_periods * done) + beta)


@op("NoisyLinearCosineDecay")
def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    _, progress = rate_and_progress(learning_rate, global_step, decay_steps)
    variance = initial_variance / (1 + minimum(progress, 1) * decay_steps) ** variance_decay
    noisy = alpha + sqrt(variance) * random_normal([], value_dtype(progress))
    rate: Tensor = linear_cosine_decay(
        learning_rate, global_step, decay_steps, num_periods, noisy, beta
    )
    return rate
