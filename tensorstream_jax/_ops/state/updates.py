"""The optimizers' update rules. Each takes the variable and its slots, then its other inputs."""

from collections.abc import Callable, Container
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._core.rows import Rows
from tensorstream_jax._ops.common.rules import is_integer, numeric
from tensorstream_jax._ops.state.variables import fits_variable

Rule = Callable[..., tuple[Value, ...]]


def _update(op: str, slots: int, takes_rows: Container[int] = ()) -> Callable[[Rule], Rule]:
    """Define an op from a rule that returns what to subtract, and then the new slots.

    A rule that leaves everything as it is where the gradient is zero `takes_rows`.
    """

    def register(rule: Rule) -> Rule:
        def shape(variable: Spec, *others: Spec, **_: Any) -> Dims:
            dims = variable.dims
            for other in others:
                dims = fits_variable(Spec(None, dims), shapes.broadcast(dims, other.dims))
            return dims

        def step(variable: Value, *others: Value, **attrs: Any) -> tuple[Value, ...]:
            # In half precision, an epsilon would round to 0.
            dtype = np.float64 if variable.dtype == np.float64 else np.float32
            change, *state = rule(*(jnp.asarray(other, dtype) for other in others), **attrs)
            if is_integer(variable):
                change = change.astype(variable.dtype)
            return variable - change, *state

        def lower(ctx: Lowering, *inputs: Value, **attrs: Any) -> tuple[Value, ...]:
            gradient = inputs[-1]
            if not isinstance(gradient, Rows):
                return step(*inputs, **attrs)
            tables, settings = inputs[: slots + 1], inputs[slots + 1 : -1]
            if any(setting.ndim for setting in settings):
                return step(*tables, *settings, gradient.dense(), **attrs)
            indices, sums = gradient.indices, gradient.totals()
            rows = [jnp.take(table, indices, 0, mode="clip") for table in tables]
            updated = step(*rows, *settings, sums, **attrs)
            return tuple(ctx.set_rows(table, indices, new) for table, new in zip(tables, updated))

        define(
            op,
            lower,
            kind=Kind.STATEFUL,
            dtype=numeric,
            shape=shape,
            writes=slots + 1,
            reads_first=True,
            takes_rows=takes_rows,
        )
        return rule

    return register


@_update("apply_gradient_descent", slots=0, takes_rows=(2,))
def _gradient_descent(rate: Value, g: Value) -> tuple[Value, ...]:
    return (rate * g,)


@_update("apply_momentum", slots=1)
def _momentum(
    velocity: Value, rate: Value, g: Value, momentum: Value, use_nesterov: bool = False
) -> tuple[Value, ...]:
    velocity = momentum * velocity + g
    return rate * (g + momentum * velocity if use_nesterov else velocity), velocity


@_update("apply_adagrad", slots=1, takes_rows=(3,))
def _adagrad(squares: Value, rate: Value, g: Value) -> tuple[Value, ...]:
    squares = squares + g * g
    return rate * g / jnp.sqrt(squares), squares


@_update("apply_adadelta", slots=2)
def _adadelta(
    squares: Value, moves: Value, rate: Value, rho: Value, epsilon: Value, g: Value
) -> tuple[Value, ...]:
    squares = rho * squares + (1 - rho) * g * g
    move = g * jnp.sqrt(moves + epsilon) / jnp.sqrt(squares + epsilon)
    return rate * move, squares, rho * moves + (1 - rho) * move * move


@_update("apply_adam", slots=2)
def _adam(
    m: Value,
    v: Value,
    power1: Value,
    power2: Value,
    rate: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    g: Value,
) -> tuple[Value, ...]:
    m = m + (1 - beta1) * (g - m)
    v = v + (1 - beta2) * (g * g - v)
    return rate * jnp.sqrt(1 - power2) / (1 - power1) * m / (jnp.sqrt(v) + epsilon), m, v


@_update("apply_rms_prop", slots=2)
def _rms_prop(
    square: Value,
    velocity: Value,
    rate: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    g: Value,
) -> tuple[Value, ...]:
    square = square + (1 - rho) * (g * g - square)
    velocity = momentum * velocity + rate * g / jnp.sqrt(square + epsilon)
    return velocity, square, velocity


@_update("apply_centered_rms_prop", slots=3)
def _centered_rms_prop(
    mean: Value,
    square: Value,
    velocity: Value,
    rate: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    g: Value,
) -> tuple[Value, ...]:
    mean = mean + (1 - rho) * (g - mean)
    square = square + (1 - rho) * (g * g - square)
    # Under a steady gradient, rounding takes the difference below 0.
    variance = jnp.maximum(square - mean * mean, 0)
    velocity = momentum * velocity + rate * g / jnp.sqrt(variance + epsilon)
    return velocity, mean, square, velocity
