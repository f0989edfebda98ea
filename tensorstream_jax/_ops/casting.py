"""Converting between dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._graph import seam
from tensorstream_jax._graph.build import apply, convert_to_tensor
from tensorstream_jax._graph.dims import Dims
from tensorstream_jax._graph.literals import to_array
from tensorstream_jax._graph.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.rules import from_attr


def _parse(text: str | bytes, dtype: Types) -> float:
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    if dtype == Types.boolean and text in ("true", "false"):
        return text == "true"
    raise errors.InvalidArgumentError(f"cannot read {text!r} as {dtype}")


def _cast(ctx: Lowering, x: Value, data_type: Types) -> Value:
    if data_type == Types.string:
        if x.dtype == object:
            return x
        return np.array([str(item).lower() for item in x.flat], object).reshape(x.shape)
    if x.dtype == object and ctx.xp is np and all(isinstance(i, str | bytes) for i in x.flat):
        return to_array([_parse(text, data_type) for text in x.flat], data_type).reshape(x.shape)
    if ctx.xp is np and data_type.is_integer and x.dtype.kind == "f":
        # XLA saturates, where NumPy's result is undefined.
        limits = np.iinfo(ctx.dtype)
        inside = np.nan_to_num(x.astype(np.float64)).clip(
            limits.min, np.nextafter(limits.max + 1.0, 0)
        )
        return np.where(x.astype(np.float64) >= limits.max, limits.max, inside.astype(ctx.dtype))
    return ctx.xp.asarray(x).astype(ctx.dtype)


def _entries(x: Spec, data_type: Types) -> Dims:
    return x.entries if data_type in (Types.int32, Types.int64) else None


define("cast", _cast, dtype=from_attr("data_type"), entries=_entries, folds=True)


@seam.backs_method
def cast(input: Any, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`input` in another dtype; `input` itself if it has that one.

    Fractions are truncated toward zero, and non-zero is true. Strings are parsed or written.
    """
    tensor, target = convert_to_tensor(input), as_dtype(dtype)
    return tensor if tensor.dtype == target else apply("cast", tensor, data_type=target, name=name)
