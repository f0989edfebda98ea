"""Tangents for integers, which a graph differentiates and JAX does not."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.walk.values import is_float
from tensorstream_jax._core.registry import Value


def carrier(value: Value) -> Value:
    integer = jnp.issubdtype(value.dtype, jnp.integer)
    return value.astype(np.float64) if integer else value


def graft(exact: Value, smooth: Value) -> Value:
    """The value of an integer op, with the derivative of the same op on floats."""
    return _with_tangent_of(exact.astype(np.float64), smooth) if is_float(smooth) else exact


@jax.custom_jvp
def _with_tangent_of(value: Value, _: Value) -> Value:
    return value


@_with_tangent_of.defjvp
def _with_tangent_of_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    return _with_tangent_of(*primals), tangents[1]
