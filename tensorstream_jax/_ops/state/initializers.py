"""Recipes for variables' first values. A variable's own shape and dtype win over a recipe's."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import DTypeLike, Types
from tensorstream_jax._core.literals import nested_shape, to_array
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Initializer
from tensorstream_jax._ops.array.filling import fill, ones, zeros
from tensorstream_jax._ops.random import draw, random_normal, random_uniform, truncated_normal
from tensorstream_jax._ops.state.sources import constant


@hooks.provide
def zeros_initializer(dtype: DTypeLike = "float32") -> Initializer:
    """All zeros."""
    return Initializer(zeros, dtype)


def ones_initializer(dtype: DTypeLike = "float32") -> Initializer:
    """All ones."""
    return Initializer(ones, dtype)


def constant_initializer(
    value: Any, dtype: DTypeLike | None = None, verify_shape: bool = False
) -> Initializer:
    """`value`, fitted to the shape as by `constant`; `verify_shape` demands an exact fit."""

    def make(shape: tuple[int, ...], dtype: Types) -> Tensor:
        own = nested_shape(value)
        if verify_shape and own != shape:
            raise errors.ValueError(f"the initial value has shape {list(own)}, not {list(shape)}")
        return constant(value, dtype, shape) if own else fill(shape, to_array(value, dtype))

    return Initializer(make, dtype)


@hooks.provide
def glorot_uniform_initializer(
    seed: int | None = None, dtype: DTypeLike | None = None
) -> Initializer:
    """Uniform within `±sqrt(6 / (fan_in + fan_out))`."""
    return Initializer(lambda shape, dtype: draw("glorot_uniform", shape, dtype, seed), dtype)


def random_uniform_initializer(
    minval: Any = 0, maxval: Any = 1, seed: int | None = None, dtype: DTypeLike | None = None
) -> Initializer:
    """Draws from `random_uniform`."""
    return Initializer(
        lambda shape, dtype: random_uniform(shape, None, dtype, minval, maxval, seed), dtype
    )


def random_normal_initializer(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """Draws from `random_normal`."""
    return Initializer(lambda shape, dtype: random_normal(shape, dtype, mean, stddev, seed), dtype)


def truncated_normal_initializer(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """Draws from `truncated_normal`."""
    return Initializer(
        lambda shape, dtype: truncated_normal(shape, dtype, mean, stddev, seed), dtype
    )
