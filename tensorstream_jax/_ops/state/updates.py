"""The optimizers' update rules. Each takes the variable and its slots, then its other inputs."""

import functools
import inspect
from collections.abc import Callable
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


def _update(
    op: str, slots: int, rests: bool = False, replaces: bool = False
) -> Callable[[Rule], Rule]:
    """Define an op from a rule that returns what to subtract, and then the new slots.

    A rule that `replaces` takes the variable too, and returns its new value. One that `rests`
    leaves everything as it is where the gradient `g` is zero. Any other also gets an op
    `sparse_...`, which does so for whole rows, as TensorFlow does with an embedding table.
    """

    def register(rule: Rule) -> Rule:
        place = list(inspect.signature(rule).parameters).index("g") + (not replaces)

        def step(variable: Value, *others: Value, **attrs: Any) -> tuple[Value, ...]:
            # In half precision, an epsilon would round to 0.
            dtype = np.float64 if variable.dtype == np.float64 else np.float32
            inputs = (variable, *others) if replaces else others
            change, *state = rule(*(jnp.asarray(item, dtype) for item in inputs), **attrs)
            if is_integer(variable):
                change = change.astype(variable.dtype)
            return change if replaces else variable - change, *state

        def step_rows(*inputs: Value, **attrs: Any) -> tuple[Value, ...]:
            gradient = inputs[place]
            moves = (gradient != 0).any(tuple(range(1, gradient.ndim)), keepdims=True)
            pairs = zip(step(*inputs, **attrs), inputs)
            return tuple(jnp.where(moves, new, old) for new, old in pairs)

        def named(name: str, apply: Rule, takes_rows: bool) -> None:
            define(
                name,
                functools.partial(_lower, apply, slots + 1, place),
                kind=Kind.STATEFUL,
                dtype=numeric,
                shape=_shape,
                writes=slots + 1,
                reads_first=True,
                takes_rows=(place,) if takes_rows else (),
            )

        named(op, step, takes_rows=rests)
        if not rests and op != "apply_adam":  # Adam moves every row in TensorFlow too.
            named(f"sparse_{op}", step_rows, takes_rows=True)
        return rule

    return register


def _shape(variable: Spec, *others: Spec, **_: Any) -> Dims:
    dims = variable.dims
    for other in others:
        dims = fits_variable(Spec(None, dims), shapes.broadcast(dims, other.dims))
    return dims


def _lower(
    step: Rule, written: int, place: int, ctx: Lowering, *inputs: Value, **attrs: Any
) -> tuple[Value, ...]:
    gradient, tables = inputs[place], inputs[:written]
    before, after = inputs[written:place], inputs[place + 1 :]
    if not isinstance(gradient, Rows):
        return step(*inputs, **attrs)
    if any(setting.ndim for setting in (*before, *after)):
        return step(*tables, *before, gradient.dense(), *after, **attrs)
    rows = [jnp.take(table, gradient.indices, 0, mode="clip") for table in tables]
    updated = step(*rows, *before, gradient.totals(), *after, **attrs)
    return tuple(ctx.set_rows(table, gradient.indices, new) for table, new in zip(tables, updated))


@_update("apply_gradient_descent", slots=0, rests=True)
def _gradient_descent(rate: Value, g: Value) -> tuple[Value, ...]:
    return (rate * g,)


@_update("apply_momentum", slots=1)
def _momentum(
    velocity: Value, rate: Value, g: Value, momentum: Value, use_nesterov: bool = False
) -> tuple[Value, ...]:
    velocity = momentum * velocity + g
    return rate * (g + momentum * velocity if use_nesterov else velocity), velocity


@_update("apply_adagrad", slots=1, rests=True)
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


def _shrunk(x: Value, by: Value) -> Value:
    """`x` moved towards 0, but not past it."""
    return x - jnp.clip(x, -by, by)


@_update("apply_proximal_gradient_descent", slots=0, replaces=True)
def _proximal(variable: Value, rate: Value, l1: Value, l2: Value, g: Value) -> tuple[Value, ...]:
    return (_shrunk(variable - rate * g, rate * l1) / (1 + rate * l2),)


@_update("apply_proximal_adagrad", slots=1, replaces=True)
def _proximal_adagrad(
    variable: Value, squares: Value, rate: Value, l1: Value, l2: Value, g: Value
) -> tuple[Value, ...]:
    squares = squares + g * g
    return *_proximal(variable, rate / jnp.sqrt(squares), l1, l2, g), squares


@_update("apply_adagrad_da", slots=2, replaces=True)
def _adagrad_da(
    _: Value, total: Value, squares: Value, rate: Value, l1: Value, l2: Value, step: Value, g: Value
) -> tuple[Value, ...]:
    total, squares = total + g, squares + g * g
    return (
        -rate * _shrunk(total, l1 * step) / (l2 * step * rate + jnp.sqrt(squares)),
        total,
        squares,
    )


@_update("apply_ftrl", slots=2, replaces=True)
def _ftrl(
    variable: Value,
    squares: Value,
    linear: Value,
    rate: Value,
    power: Value,
    l1: Value,
    l2: Value,
    shrinkage: Value,
    beta: Value,
    g: Value,
) -> tuple[Value, ...]:
    before, squares = squares**-power, squares + g * g
    after = squares**-power
    linear = linear + g + (2 * shrinkage - (after - before) / rate) * variable
    moved = -_shrunk(linear, l1) / ((after + beta) / rate + 2 * l2)
    return jnp.where(jnp.abs(linear) > l1, moved, 0), squares, linear
