"""Arithmetic that only TensorFlow's files hold, and that our other ops cannot compose exactly."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.registry import Lowering, Value, define
from tensorstream_jax._ops.common.rules import broadcast, floating, from_attr

_FRACTION_BITS = {Types.float64: 52, Types.float32: 23, Types.float16: 10, Types.bfloat16: 7}

define(
    "truncate_mod", lambda ctx, a, b: ctx.xp.fmod(a, b), dtype=floating, shape=broadcast, folds=True
)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _without_low_bits(x: Value, count: int) -> Value:
    bits = lax.bitcast_convert_type(x, np.dtype(f"uint{8 * x.dtype.itemsize}"))
    # A NaN whose payload lies in those bits would become an infinity.
    return jnp.where(jnp.isnan(x), x, lax.bitcast_convert_type(bits >> count << count, x.dtype))


_without_low_bits.defjvp(lambda count, xs, tangents: (_without_low_bits(*xs, count), *tangents))


def _truncating_cast(ctx: Lowering, x: Value, data_type: Types) -> Value:
    """To a narrower float, by dropping the digits that do not fit instead of rounding."""
    surplus = _FRACTION_BITS[as_dtype(x.dtype)] - _FRACTION_BITS[data_type]
    return _without_low_bits(jnp.asarray(x), surplus).astype(ctx.dtype)


define("truncating_cast", _truncating_cast, dtype=from_attr("data_type"))
