"""Values that JAX would differentiate otherwise than a graph does."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from tensorstream_jax._core.registry import Value


def is_float(value: Value) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.floating)


def carrier(value: Value) -> Value:
    integer = jnp.issubdtype(value.dtype, jnp.integer)
    return value.astype(np.float64) if integer else value


def graft(exact: Value, smooth: Value) -> Value:
    """The value of an integer op, with the derivative of the same op on floats."""
    return _with_slope_of(exact.astype(np.float64), smooth) if is_float(smooth) else exact


@jax.custom_jvp
def _with_slope_of(value: Value, _: Value) -> Value:
    return value


@_with_slope_of.defjvp
def _with_slope_of_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    return _with_slope_of(*primals), tangents[1]


def held(value: Value, marker: Value) -> Value:
    """`value` as a constant of the one derivative that varies `marker`.

    `lax.stop_gradient` would also stop the derivatives around that one, and those within it.
    """
    return jax.tree.map(lambda leaf: _held(leaf, marker) if is_float(leaf) else leaf, value)


@jax.custom_jvp
def _held(value: Value, _: Value) -> Value:
    return value


@functools.partial(_held.defjvp, symbolic_zeros=True)
def _held_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    if isinstance(tangents[1], SymbolicZero):
        return _held(*primals), tangents[0]
    # A symbolic zero, unlike an array of them, is never multiplied by an infinite slope.
    return primals[0], jax.custom_derivatives.zero_from_primal(primals[0], symbolic_zeros=True)
