"""Picking elements by position or by condition."""

from typing import Any

from tensorstream_jax._ops.array import gathering, slicing
from tensorstream_jax._v1.core.calls import alike, op, unsupported

__all__ = ["gather", "newaxis", "slice", "where"]

newaxis = None


@op("Slice")
def slice(input_: Any, begin: Any, size: Any, name: Any = None) -> Any:
    return slicing.slice(input_, begin, size)


@op("GatherV2")
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Any:
    unsupported("gather", batch_dims=batch_dims or None)
    return gathering.gather(params, indices, axis=axis)


@op("Select")
def where(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    return gathering.where(condition, *((x, y) if x is None or y is None else alike(x, y)))
