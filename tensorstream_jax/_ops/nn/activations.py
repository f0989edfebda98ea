"""The activations of `nn`, biases and dropout."""

import math
from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import HALF, Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, operands, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array.casting import cast, widened
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.common import arithmetic
from tensorstream_jax._ops.common.arithmetic import rounded
from tensorstream_jax._ops.common.options import real, whole
from tensorstream_jax._ops.common.rules import along_axis, floating, numeric
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import maximum, mul
from tensorstream_jax._ops.math.unary import erf, tanh
from tensorstream_jax._ops.random import random_uniform


def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(0, x)` of each element."""
    return maximum(0, features, name=f"relu_{name or ''}")


def _relu6(ctx: Lowering, x: Value) -> Value:
    return ctx.xp.where(x <= 0, 0, ctx.xp.where(x >= 6, 6, x))


define("relu6", _relu6, dtype=numeric, approximates=True, narrows=True)


def relu6(features: Any, name: str | None = None) -> Tensor:
    """`min(max(0, x), 6)` of each element."""
    return apply("relu6", features, name=name)


def _elu(ctx: Lowering, x: Value) -> Value:
    # The inner `where` keeps an overflow out of the gradient.
    return ctx.xp.where(x > 0, x, ctx.xp.expm1(ctx.xp.where(x > 0, 0, x)))


def _softplus(ctx: Lowering, x: Value) -> Value:
    return ctx.xp.logaddexp(x, 0)


define("elu", _elu, dtype=floating, approximates=True, widens=True, narrows=True)
define("softplus", _softplus, dtype=floating, approximates=True, widens=True, narrows=True)


def elu(features: Any, name: str | None = None) -> Tensor:
    """`x` where it is positive, else `exp(x) - 1`."""
    return apply("elu", *operands(features, default=Types.float32), name=name)


def selu(features: Any) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    y = elu(features)
    return where(y < 0, y * 1.6732632423543772, y) * 1.0507009873554805


def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(x))` of each element, computed stably."""
    return apply("softplus", *operands(features, default=Types.float32), name=name)


def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """`x` where it is positive, else `alpha * x`. Integers become float32."""
    with composite(name or "LeakyRelu", features, alpha):
        (x,) = operands(features)
        x = cast(x, Types.float32) if value_dtype(x).is_integer else x
        positive, leaked = x > 0, mul(x, alpha)
    return where(positive, x, leaked, name=name or "LeakyRelu")


def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function of `x`, which `approximate` takes by a tanh."""
    with composite(name or "Gelu", features):
        (x,) = operands(features, default=Types.float32)
        dtype, wide = floating(spec_of(x)), widened(x)
        if approximate:
            odd = tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3))
        else:
            odd = erf(wide * math.sqrt(0.5))
        weight = cast(0.5 + 0.5 * odd, dtype)
    return mul(x, weight, name=name or "Gelu")


def _normalizing(op: str, function: Callable[..., Value]) -> None:
    define(
        op,
        lambda ctx, x, axis=-1: function(rounded(x), axis, ctx.xp),
        dtype=floating,
        shape=along_axis(-1),
        approximates=True,
        widens=True,
    )


_normalizing("softmax", arithmetic.softmax)
_normalizing("log_softmax", arithmetic.log_softmax)


def _class_axis(axis: Any) -> int:
    return -1 if axis is None else whole(axis, "axis")


def softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """`exp(x) / sum(exp(x))` along `axis`, by default the last."""
    x = operands(logits, default=Types.float32)
    return apply("softmax", *x, axis=_class_axis(axis), name=name)


def log_softmax(logits: Any, axis: int | None = -1, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, computed stably."""
    x = operands(logits, default=Types.float32)
    return apply("log_softmax", *x, axis=_class_axis(axis), name=name)


def channel_axis(data_format: str | None) -> int:
    if data_format not in (None, "NHWC", "NCHW"):
        raise errors.ValueError(f"data_format must be 'NHWC' or 'NCHW', not {data_format!r}")
    return 1 if data_format == "NCHW" else -1


def _bias_shape(value: Spec, bias: Spec, data_format: str | None = None) -> Dims:
    axis, channels = channel_axis(data_format), shapes.require_rank(bias.dims, 1, "the bias")
    if value.dims is None:
        return None
    if len(value.dims) < 2 or not shapes.compatible((value.dims[axis],), channels):
        raise errors.ValueError(f"a bias of shape {show(channels)} does not fit {show(value.dims)}")
    return value.dims if channels == (None,) else shapes.replace(value.dims, axis, *channels)


def _bias_add(ctx: Lowering, value: Value, bias: Value, data_format: str | None = None) -> Value:
    trailing = value.ndim - 2 if channel_axis(data_format) == 1 else 0
    return ctx.xp.add(value, bias.reshape(bias.size, *[1] * trailing))


define(
    "bias_add",
    _bias_add,
    dtype=numeric,
    shape=_bias_shape,
    approximates=True,
    widens=True,
    narrows=True,
)


def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`value` plus the vector `bias` along its last axis, or along axis 1 for `"NCHW"`."""
    return apply("bias_add", *operands(value, bias), data_format=data_format, name=name)


def _noise_shape(x: Tensor, wanted: Any) -> Any:
    if wanted is None:
        return shape(x)
    if not isinstance(wanted, list | tuple):
        return wanted
    return [shape(x)[i - len(wanted)] if size is None else size for i, size in enumerate(wanted)]


def _checked_probability(keep_prob: Tensor) -> Tensor:
    fits = (keep_prob > 0) & (keep_prob <= 1)
    check = assert_equal(fits, True, [keep_prob], message="keep_prob must be in (0, 1]")
    with keep_prob.graph.control_dependencies([check]):
        return identity(keep_prob)


def dropout(
    x: Any,
    keep_prob: Any,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Keep each element with probability `keep_prob`, scaled by its inverse; zero the rest.

    `keep_prob` may be a tensor. `noise_shape`, which broadcasts, lets elements share a draw;
    a `None` in it is the size of `x` along that axis. A `keep_prob` outside (0, 1] is an error.
    """
    with composite(name or "dropout", x, keep_prob, noise_shape):
        (kept,) = operands(x)
        dtype = floating(Spec(value_dtype(kept)))
        # Half precision has too few values to draw with a given probability.
        working = Types.float32 if dtype in HALF else dtype
        if isinstance(keep_prob, Tensor):
            shapes.require_rank(dims_of(keep_prob), 0, "keep_prob")
            keep_prob = _checked_probability(reshape(cast(keep_prob, working), []))
        elif not 0 < real(keep_prob, "keep_prob") <= 1:
            raise errors.ValueError(f"keep_prob must be in (0, 1], not {keep_prob}")
        elif keep_prob == 1:
            return kept
        noise = random_uniform(_noise_shape(kept, noise_shape), dtype=working, seed=seed)
        scale = cast(cast(noise < keep_prob, working) / keep_prob, dtype)
    return mul(kept, scale, name=name or "dropout")
