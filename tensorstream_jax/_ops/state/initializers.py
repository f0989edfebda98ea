"""Recipes for variables' first values. A variable's own shape and dtype win over a recipe's."""

import math
from functools import partial
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import DTypeLike, Types
from tensorstream_jax._core.literals import nested_shape, to_array
from tensorstream_jax._core.registry import Spec
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Initializer
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import fill, ones, zeros
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.reshaping import reshape, transpose
from tensorstream_jax._ops.common.options import optional_whole, real
from tensorstream_jax._ops.common.rules import floating
from tensorstream_jax._ops.math.factors import qr
from tensorstream_jax._ops.math.masking import band_part
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._ops.random import draw, fans, random_normal, random_uniform, truncated_normal
from tensorstream_jax._ops.state.sources import constant

_FAN_IN_SHARES = {"fan_in": 1.0, "fan_out": 0.0, "fan_avg": 0.5}
_DISTRIBUTIONS = ("truncated_normal", "untruncated_normal", "uniform", "normal")
_TRUNCATED_STDDEV = 0.8796256610342398  # Of a standard normal that is cut off at ±2.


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


def variance_scaling_initializer(
    scale: float = 1.0,
    mode: str = "fan_in",
    distribution: str = "truncated_normal",
    seed: int | None = None,
    dtype: DTypeLike = "float32",
) -> Initializer:
    """Draws around 0 with the variance `scale / n`.

    By `mode`, `n` is the `"fan_in"`, the `"fan_out"`, or their mean, `"fan_avg"`. `distribution`
    is `"truncated_normal"` (also called `"normal"`), `"untruncated_normal"` or `"uniform"`.
    """
    scale, distribution = real(scale, "scale"), str(distribution).lower()
    if not 0 < scale < math.inf:
        raise errors.ValueError(f"scale must be positive and finite, not {scale}")
    if str(mode) not in _FAN_IN_SHARES:
        raise errors.ValueError(f"mode is one of {', '.join(_FAN_IN_SHARES)}, not {mode!r}")
    if distribution not in _DISTRIBUTIONS:
        listed = ", ".join(_DISTRIBUTIONS)
        raise errors.ValueError(f"distribution is one of {listed}, not {distribution!r}")
    options = scale, _FAN_IN_SHARES[mode], distribution, optional_whole(seed, "seed")
    return Initializer(partial(_variance_scaled, *options), dtype)


def _variance_scaled(
    scale: float,
    fan_in_share: float,
    distribution: str,
    seed: int | None,
    shape: tuple[int, ...],
    dtype: Types,
) -> Tensor:
    fan_in, fan_out = fans(shape)
    stddev = math.sqrt(scale / max(fan_in_share * fan_in + (1 - fan_in_share) * fan_out, 1))
    if distribution == "uniform":
        bound = math.sqrt(3) * stddev
        return _uniform(shape, floating(Spec(dtype)), minval=-bound, maxval=bound, seed=seed)
    if distribution == "untruncated_normal":
        return random_normal(shape, dtype, stddev=stddev, seed=seed)
    return truncated_normal(shape, dtype, stddev=stddev / _TRUNCATED_STDDEV, seed=seed)


def he_normal_initializer(seed: int | None = None, dtype: DTypeLike = "float32") -> Initializer:
    """A truncated normal with the variance `2 / fan_in`, which suits layers with `relu`."""
    return variance_scaling_initializer(2.0, "fan_in", "truncated_normal", seed, dtype)


def he_uniform_initializer(seed: int | None = None, dtype: DTypeLike = "float32") -> Initializer:
    """Uniform within `±sqrt(6 / fan_in)`, which suits layers with `relu`."""
    return variance_scaling_initializer(2.0, "fan_in", "uniform", seed, dtype)


def orthogonal_initializer(
    gain: float = 1.0, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """`gain` times a random matrix with orthonormal columns, or rows if those are fewer.

    All axes but the last count as rows.
    """
    return Initializer(
        partial(_orthogonal, real(gain, "gain"), optional_whole(seed, "seed")), dtype
    )


def _orthogonal(gain: float, seed: int | None, shape: tuple[int, ...], dtype: Types) -> Tensor:
    if len(shape) < 2:
        raise errors.ValueError(
            f"orthogonal weights need two axes or more, not shape {list(shape)}"
        )
    working = dtype if floating(Spec(dtype)) == Types.float64 else Types.float32
    rows, columns = math.prod(shape[:-1]), shape[-1]
    tall = random_normal([max(rows, columns), min(rows, columns)], working, seed=seed)
    q, r = qr(tall)
    # The algorithm's own choice of signs would make some matrices likelier than others.
    diagonal = reduce_sum(band_part(r, 0, 0), 0)
    q *= where(diagonal < 0, constant(-gain, working), gain)
    return cast(reshape(transpose(q) if rows < columns else q, shape), dtype)
