"""Learning rates that change with the global step."""

import math
from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import composite, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import as_type, cast, widened
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.common.options import listed, real
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import add, maximum, minimum, mul
from tensorstream_jax._ops.math.unary import ceil, cos, floor


def rate_and_progress(
    learning_rate: Any, global_step: Any, decay_steps: Any
) -> tuple[Tensor, Tensor]:
    if global_step is None:
        raise errors.ValueError("a decaying rate needs a global_step")
    if not isinstance(decay_steps, Tensor) and real(decay_steps, "decay_steps") <= 0:
        raise errors.ValueError(f"decay_steps must be positive, not {decay_steps}")
    (rate,) = operands(learning_rate, default=Types.float32)
    dtype = value_dtype(widened(rate))  # Half precision cannot count steps.
    return rate, as_type(global_step, dtype) / as_type(decay_steps, dtype)


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`; `staircase` floors the power."""
    with composite(name or "ExponentialDecay", learning_rate, global_step):
        rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
        exponent = floor(progress) if staircase else progress
        decay = cast(as_type(decay_rate, value_dtype(progress)) ** exponent, value_dtype(rate))
    return mul(rate, decay, name=name or "ExponentialDecay")


def cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine wave to `alpha * learning_rate` at `decay_steps`, and stays."""
    with composite(name or "CosineDecay", learning_rate, global_step):
        rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
        alpha = as_type(alpha, value_dtype(progress))
        decay = (1 - alpha) * 0.5 * (1 + cos(math.pi * minimum(progress, 1))) + alpha
        decay = cast(decay, value_dtype(rate))
    return mul(rate, decay, name=name or "CosineDecay")


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls as `(1 - global_step / decay_steps) ** power` to `end_learning_rate`, and stays.

    With `cycle`, the end moves on instead, to the next multiple of `decay_steps`.
    """
    with composite(name or "PolynomialDecay", learning_rate, global_step):
        rate, progress = rate_and_progress(learning_rate, global_step, decay_steps)
        done = progress / maximum(ceil(progress), 1) if cycle else minimum(progress, 1)
        left = cast((1 - done) ** as_type(power, value_dtype(done)), value_dtype(rate))
        end = as_type(end_learning_rate, value_dtype(rate))
        above_end = (rate - end) * left
    return add(above_end, end, name=name or "PolynomialDecay")


def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """`values[i]` for the first `i` with `x <= boundaries[i]`, else the last value."""
    boundaries, values = listed(boundaries, "boundaries"), listed(values, "values")
    if len(values) != len(boundaries) + 1:
        raise errors.ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values")
    with composite(name or "PiecewiseConstant", x):
        (position,), (*earlier, result) = operands(x), operands(*values)
        for boundary, value in reversed(list(zip(boundaries, earlier))):
            result = where(position <= boundary, value, result)
    return identity(result, name=name or "PiecewiseConstant")
