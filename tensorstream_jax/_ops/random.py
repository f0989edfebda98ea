"""Random tensors. With a graph seed or an op seed, each new session replays the same draws."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._graph.build import apply, composite, integers, tensors_in
from tensorstream_jax._graph.literals import nested_shape
from tensorstream_jax._graph.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.binary import add
from tensorstream_jax._ops.casting import cast
from tensorstream_jax._ops.rules import floating, ints, numeric, requested_shape
from tensorstream_jax._ops.unary import floor


def _random_op(
    op: str, draw: Callable[..., Value], accepts: Callable[..., Types] = floating
) -> None:
    def dtype(shape: Spec, data_type: Types = Types.float32, **_: Any) -> Types:
        return accepts(Spec(data_type))

    def lower(
        ctx: Lowering, shape: Value, data_type: Any = None, seed: Any = None, **attrs: Any
    ) -> Value:
        return draw(ctx.key(), ints(shape), ctx.dtype, **attrs)

    define(op, lower, kind=Kind.RANDOM, dtype=dtype, shape=requested_shape, static=(0,))


def _uniform(key: Value, shape: Any, dtype: Any, minval: float = 0, maxval: float = 1) -> Value:
    if dtype.kind not in "iu":
        return jax.random.uniform(key, shape, dtype, minval, maxval)
    if minval >= maxval:
        raise errors.ValueError(f"there is no integer in [{minval}, {maxval})")
    return jax.random.randint(key, shape, int(minval), int(maxval), dtype)


def _normal(key: Value, shape: Any, dtype: Any, mean: float = 0, stddev: float = 1) -> Value:
    return jax.random.normal(key, shape, dtype) * stddev + mean


def _truncated(key: Value, shape: Any, dtype: Any, mean: float = 0, stddev: float = 1) -> Value:
    return jax.random.truncated_normal(key, -2, 2, shape, dtype) * stddev + mean


def _glorot(key: Value, shape: tuple[int, ...], dtype: Any) -> Value:
    *field, fan_in, fan_out = shape if len(shape) > 1 else (shape or (1,)) * 2
    bound = math.sqrt(6 / max((fan_in + fan_out) * math.prod(field), 1))
    return _uniform(key, shape, dtype, -bound, bound)


_random_op("random_uniform", _uniform, numeric)
_random_op("random_standard_normal", _normal)
_random_op("truncated_normal", _truncated)
_random_op("glorot_uniform", _glorot)


def _are_numbers(*values: Any) -> bool:
    """Whether these fit in attributes. Tensors and arrays scale a standard draw instead."""
    return next(tensors_in(values), None) is None and not any(map(nested_shape, values))


def random_uniform(
    shape: Any,
    name: str | None = None,
    dtype: DTypeLike = "float32",
    minval: Any = 0,
    maxval: Any = 1,
    seed: int | None = None,
) -> Tensor:
    """Uniform draws from `[minval, maxval)`; whole ones for an integer dtype."""
    result, maxval = as_dtype(dtype), 1 if maxval is None else maxval
    if _are_numbers(minval, maxval):
        attrs = {"data_type": result, "minval": minval, "maxval": maxval, "seed": seed}
        return apply("random_uniform", integers(shape), name=name, **attrs)
    with composite(None, shape, minval, maxval):
        working = result if result.is_floating else Types.float64
        span = cast(maxval, working) - cast(minval, working)
        offset = random_uniform(shape, dtype=working, seed=seed) * span
        offset = offset if result.is_floating else cast(floor(offset), result)
    return add(offset, cast(minval, result), name=name)


def _scaled(
    op: str, shape: Any, dtype: DTypeLike, mean: Any, stddev: Any, seed: Any, name: str | None
) -> Tensor:
    if _are_numbers(mean, stddev):
        attrs = {"data_type": as_dtype(dtype), "mean": mean, "stddev": stddev, "seed": seed}
        return apply(op, integers(shape), name=name, **attrs)
    with composite(None, shape, mean, stddev):
        spread = _scaled(op, shape, dtype, 0.0, 1.0, seed, None) * cast(stddev, dtype)
    return add(spread, cast(mean, dtype), name=name)


def random_normal(
    shape: Any,
    dtype: DTypeLike = "float32",
    mean: Any = 0.0,
    stddev: Any = 1.0,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draws from a normal distribution."""
    return _scaled("random_standard_normal", shape, dtype, mean, stddev, seed, name)


def truncated_normal(
    shape: Any,
    dtype: DTypeLike = "float32",
    mean: Any = 0.0,
    stddev: Any = 1.0,
    seed: int | None = None,
    name: str | None = None,
    pre_gen_table_size: int | None = None,
) -> Tensor:
    """Draws from a normal distribution cut off at two deviations. The last argument is ignored."""
    return _scaled("truncated_normal", shape, dtype, mean, stddev, seed, name)
