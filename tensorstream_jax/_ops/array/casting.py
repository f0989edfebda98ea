"""Converting between dtypes."""

from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import HALF, DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import to_array
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, convert_to_tensor, tensors_in, value_dtype
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.arithmetic import unmerged
from tensorstream_jax._ops.common.rules import encoded, from_attr

T = TypeVar("T")


def _parse(text: str | bytes, dtype: Types) -> float:
    if dtype == Types.boolean and encoded(text) in (b"true", b"false"):
        return encoded(text) == b"true"
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    raise errors.InvalidArgumentError(f"cannot read {text!r} as {dtype}")


def _saturated(x: Value, dtype: Any) -> Value:
    """Floats as integers, held at the limits as XLA holds them. NumPy leaves that undefined."""
    limits = np.iinfo(dtype)
    inside = np.nan_to_num(x).clip(limits.min, np.nextafter(limits.max + 1.0, 0))
    return np.where(x >= limits.max, limits.max, inside.astype(dtype))


def _cast(ctx: Lowering, x: Value, data_type: Types) -> Value:
    if data_type == Types.string:
        if x.dtype == object:
            return x
        return np.array([str(item).lower() for item in x.flat], object).reshape(x.shape)
    if x.dtype == object and ctx.xp is np and all(isinstance(i, str | bytes) for i in x.flat):
        # One by one, or a fraction would take large whole numbers through float64 with it.
        numbers = [to_array(_parse(text, data_type), data_type) for text in x.flat]
        return np.array(numbers, ctx.dtype).reshape(x.shape)
    if ctx.xp is np and data_type.is_integer and jnp.issubdtype(x.dtype, jnp.floating):
        return _saturated(x.astype(np.float64), ctx.dtype)
    result = ctx.xp.asarray(x).astype(ctx.dtype)
    # XLA takes a product with a mask for a selection, which loses NaN.
    return unmerged(result) if x.dtype == bool else result


def _entries(x: Spec, data_type: Types) -> Dims:
    return x.entries if data_type in (Types.int32, Types.int64) else None


define("cast", _cast, dtype=from_attr("data_type"), entries=_entries, folds=True)


@hooks.provide
def cast(input: Any, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`input` in another dtype; `input` itself if it has that one.

    Fractions are truncated toward zero, and non-zero is true. Strings are parsed or written.
    """
    tensor, target = convert_to_tensor(input), as_dtype(dtype)
    if value_dtype(tensor) == target:
        return tensor
    return apply("cast", tensor, data_type=target, name=name)


def widened(x: T) -> T | Tensor:
    """A tensor of half precision, in which squares and sums soon overflow, in float32; else `x`."""
    return cast(x, Types.float32) if isinstance(x, Tensor) and value_dtype(x) in HALF else x


def as_type(value: Any, dtype: Types) -> Tensor:
    """Like `cast`, but a literal goes straight to `dtype`, and so loses no digits in float32."""
    holds_tensors = next(tensors_in([value]), None) is not None
    return cast(value if holds_tensors else to_array(value, dtype), dtype)
