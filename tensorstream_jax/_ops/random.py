"""Random tensors. With a graph seed or an op seed, each new session replays the same draws."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import nested_shape
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, convert_to_tensor, integers, tensors_in
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array import filling, measuring
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.gathering import gather, where
from tensorstream_jax._ops.common.arithmetic import rounded, softmax
from tensorstream_jax._ops.common.options import optional_whole, real
from tensorstream_jax._ops.common.rules import floating, integer, ints, numeric, requested_shape
from tensorstream_jax._ops.math.binary import add, maximum, minimum
from tensorstream_jax._ops.math.unary import floor


def _random_op(
    op: str, sample: Callable[..., Value], accepts: Callable[..., Types] = floating
) -> None:
    def dtype(shape: Spec, data_type: Types = Types.float32, **_: Any) -> Types:
        return accepts(Spec(data_type))

    def lower(
        ctx: Lowering, shape: Value, data_type: Any = None, seed: Any = None, **attrs: Any
    ) -> Value:
        return sample(ctx, ints(shape), **attrs)

    define(op, lower, kind=Kind.RANDOM, dtype=dtype, shape=requested_shape, static=(0,), draws=True)


def _integer_span(minval: float, maxval: float, dtype: Any) -> tuple[int, int]:
    """The first whole number in `[minval, maxval)`, and how many there are."""
    limits = np.iinfo(dtype)
    if not limits.min <= minval <= maxval <= limits.max + 1 or int(minval) == int(maxval):
        raise errors.ValueError(f"cannot draw {dtype} numbers from [{minval}, {maxval})")
    return int(minval), int(maxval) - int(minval)


def _uniform(ctx: Lowering, shape: Any, minval: float = 0, maxval: float = 1) -> Value:
    dtype = ctx.dtype
    if dtype.kind not in "iu":
        return ctx.draw(jax.random.uniform, shape, dtype, min(minval, maxval), max(minval, maxval))
    key = ctx.key()
    low, span = _integer_span(minval, maxval, dtype)
    # Counting from `low` in unsigned numbers reaches the very ends of the dtype.
    unsigned = np.dtype(f"uint{8 * dtype.itemsize}").type
    if span > np.iinfo(unsigned).max:
        return jax.random.bits(key, shape, unsigned)
    offsets = jax.random.randint(key, shape, unsigned(0), unsigned(span), unsigned)
    return offsets.astype(dtype) + dtype.type(low)


def _normal(key: Value, shape: Any, dtype: Any, mean: Value, stddev: Value) -> Value:
    return jax.random.normal(key, shape, dtype) * stddev + mean


def _truncated(key: Value, shape: Any, dtype: Any, mean: Value, stddev: Value) -> Value:
    return jax.random.truncated_normal(key, -2, 2, shape, dtype) * stddev + mean


def _bell(sample: Callable[..., Value]) -> Callable[..., Value]:
    return lambda ctx, shape, mean=0, stddev=1: ctx.draw(sample, shape, ctx.dtype, mean, stddev)


def fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """With weights of this shape, how many inputs feed an output and how many outputs an input."""
    *field, inputs, outputs = shape if len(shape) > 1 else (shape or (1,)) * 2
    return inputs * math.prod(field), outputs * math.prod(field)


def glorot_bound(shape: tuple[int, ...]) -> float:
    return math.sqrt(6 / max(sum(fans(shape)), 1))


def _glorot(ctx: Lowering, shape: tuple[int, ...]) -> Value:
    bound = glorot_bound(shape)
    return _uniform(ctx, shape, -bound, bound)


_random_op("random_uniform", _uniform, numeric)
_random_op("random_standard_normal", _bell(_normal))
_random_op("truncated_normal", _bell(_truncated))
_random_op("glorot_uniform", _glorot)


def draw(
    op: str, shape: Any, dtype: Types, seed: Any, name: str | None = None, **numbers: Any
) -> Tensor:
    """Apply a random op whose other attributes are all numbers."""
    attrs: dict[str, Any] = {key: real(value, key) for key, value in numbers.items()}
    seed = optional_whole(seed, "seed")
    return apply(op, integers(shape), data_type=dtype, **attrs, seed=seed, name=name)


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
        return draw("random_uniform", shape, result, seed, name, minval=minval, maxval=maxval)
    with composite(None, shape, minval, maxval):
        if result.is_floating:
            low = as_type(minval, result)
            offset = random_uniform(shape, dtype=result, seed=seed) * (
                as_type(maxval, result) - low
            )
        else:
            low, offset = _whole_draw(shape, minval, maxval, result, seed)
    return add(offset, low, name=name)


def _whole_draw(
    shape: Any, minval: Any, maxval: Any, dtype: Types, seed: int | None
) -> tuple[Tensor, Tensor]:
    """The lower bound and offsets from it. Their sum wraps, since the span may not fit `dtype`."""
    wide = dtype if dtype == Types.uint64 else Types.int64  # A float cannot hold the bounds.
    bounds = as_type(minval, wide), as_type(maxval, wide)
    low = minimum(*bounds)
    span = cast(cast(maximum(*bounds) - low, Types.int64), Types.float64) % 2.0**64
    offset = floor(random_uniform(shape, dtype=Types.float64, seed=seed) * span)
    signed = where(offset < 2.0**63, offset, offset - 2.0**64)
    return cast(low, dtype), cast(cast(signed, Types.int64), dtype)


def _scaled(
    op: str, shape: Any, dtype: DTypeLike, mean: Any, stddev: Any, seed: Any, name: str | None
) -> Tensor:
    result = as_dtype(dtype)
    if _are_numbers(mean, stddev):
        return draw(op, shape, result, seed, name, mean=mean, stddev=stddev)
    with composite(None, shape, mean, stddev):
        spread = _scaled(op, shape, dtype, 0.0, 1.0, seed, None) * as_type(stddev, result)
        centre = as_type(mean, result)
    return add(spread, centre, name=name)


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


def _multinomial_shape(logits: Spec, count: Spec, **_: Any) -> Dims:
    rows, classes = shapes.require_rank(logits.dims, 2, "the logits")
    if classes == 0:
        raise errors.ValueError("the logits have no classes to draw from")
    return shapes.as_dims([rows, count.int("num_samples")])


def _multinomial(ctx: Lowering, logits: Value, count: Value, **_: Any) -> Value:
    # Searching the running total takes memory for the draws, not for draws times classes.
    xp, shape = ctx.xp, (logits.shape[0], *ints(count))
    wide = rounded(xp.asarray(logits, "float64" if logits.dtype == np.float64 else "float32"))
    totals = softmax(wide, xp=xp).astype("float32").cumsum(1)
    draws = ctx.draw(jax.random.uniform, shape, np.dtype("float32"), 0, 1)
    search = xp.vectorize(xp.searchsorted, signature="(classes),(draws)->(draws)")
    return search(totals, (1 - draws) * totals[:, -1:])


define(
    "multinomial",
    _multinomial,
    kind=Kind.RANDOM,
    dtype=lambda logits, _, data_type, **__: numeric(logits) and integer(Spec(data_type)),
    shape=_multinomial_shape,
    static=(1,),
    approximates=True,
    draws=True,
)


def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Tensor:
    """`num_samples` class numbers, int64 by default, drawn by the softmax of each row of logits."""
    attrs = {
        "data_type": as_dtype(output_dtype or Types.int64),
        "seed": optional_whole(seed, "seed"),
    }
    return apply("multinomial", logits, integers(num_samples, logits), name=name, **attrs)


define(
    "random_shuffle",
    lambda ctx, x, **_: jax.random.permutation(ctx.key(), x) if x.ndim else x,
    kind=Kind.RANDOM,
)


def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows of `value` in a random order."""
    x = convert_to_tensor(value)
    if x.dtype != Types.string:
        return apply("random_shuffle", x, seed=optional_whole(seed, "seed"), name=name)
    with composite(name or "random_shuffle", x):
        order = random_shuffle(filling.range(0, measuring.shape(x)[0]), seed)
    return gather(x, order, name=name or "random_shuffle")
