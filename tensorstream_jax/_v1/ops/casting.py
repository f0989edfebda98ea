"""Converting between dtypes."""

from typing import Any

from tensorstream_jax._ops.array import casting
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype, float32, float64, int32, int64

__all__ = ["cast", "to_double", "to_float", "to_int32", "to_int64"]


@op("Cast")
def cast(x: Any, dtype: Any, name: Any = None) -> Any:
    return casting.cast(x, as_dtype(dtype))


def to_float(x: Any, name: Any = "ToFloat") -> Any:
    return cast(x, float32, name)


def to_double(x: Any, name: Any = "ToDouble") -> Any:
    return cast(x, float64, name)


def to_int32(x: Any, name: Any = "ToInt32") -> Any:
    return cast(x, int32, name)


def to_int64(x: Any, name: Any = "ToInt64") -> Any:
    return cast(x, int64, name)
