"""Converting between dtypes."""

from typing import Any

from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._ops.array import casting
from tensorstream_jax._ops.math.norms import clip_by_value
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype, float32, float64, int32, int64

__all__ = ["cast", "saturate_cast", "to_double", "to_float", "to_int32", "to_int64"]


@op("Cast")
def cast(x: Any, dtype: Any, name: Any = None) -> Any:
    return casting.cast(x, as_dtype(dtype))


@op("saturate_cast")
def saturate_cast(value: Any, dtype: Any, name: Any = None) -> Any:
    x = convert_to_tensor(value)
    source, target = as_dtype(x.dtype), as_dtype(dtype)
    if source.is_integer or target.is_floating:  # From floats to integers, every cast saturates.
        kind = int if source.is_integer else float
        low = max(kind(source.min), kind(target.min))
        x = clip_by_value(x, low, min(kind(source.max), kind(target.max)))
    return casting.cast(x, target)


def to_float(x: Any, name: Any = "ToFloat") -> Any:
    return cast(x, float32, name)


def to_double(x: Any, name: Any = "ToDouble") -> Any:
    return cast(x, float64, name)


def to_int32(x: Any, name: Any = "ToInt32") -> Any:
    return cast(x, int32, name)


def to_int64(x: Any, name: Any = "ToInt64") -> Any:
    return cast(x, int64, name)
