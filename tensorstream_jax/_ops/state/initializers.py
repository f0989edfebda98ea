"""Recipes for variables' first values. A variable's own shape and dtype win over a recipe's."""

from functools import partial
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
    return Initializer(partial(_constant, value, verify_shape), dtype)


def _constant(value: Any, verify_shape: bool, shape: tuple[int, ...], dtype: Types) -> Tensor:
    own = nested_shape(value)
    if verify_shape and own != shape:
        raise errors.ValueError(f"the initial value has shape {list(own)}, not {list(shape)}")
    return constant(value, dtype, shape) if own else fill(shape, to_array(value, dtype))


@hooks.provide
def glorot_uniform_initializer(
    seed: int | None = None, dtype: DTypeLike | None = None
) -> Initializer:
    """Uniform within `±sqrt(6 / (fan_in + fan_out))`."""
    return Initializer(partial(draw, "glorot_uniform", seed=seed), dtype)


def random_uniform_initializer(
    minval: Any = 0, maxval: Any = 1, seed: int | None = None, dtype: DTypeLike | None = None
) -> Initializer:
    """Draws from `random_uniform`."""
    return Initializer(partial(_uniform, minval=minval, maxval=maxval, seed=seed), dtype)


def _uniform(shape: tuple[int, ...], dtype: Types, **options: Any) -> Tensor:
    return random_uniform(shape, dtype=dtype, **options)


def random_normal_initializer(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """Draws from `random_normal`."""
    return Initializer(partial(random_normal, mean=mean, stddev=stddev, seed=seed), dtype)


def truncated_normal_initializer(
    mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """Draws from `truncated_normal`."""
    return Initializer(partial(truncated_normal, mean=mean, stddev=stddev, seed=seed), dtype)
