"""Joining tensors, and taking them apart again."""

from typing import Any

from tensorstream_jax._ops.array import joining
from tensorstream_jax._v1.core.calls import alike, op

__all__ = ["concat", "split", "stack", "unstack"]


@op("concat")
def concat(values: Any, axis: Any, name: Any = "concat") -> Any:
    parts = values if isinstance(values, list | tuple) else [values]
    return joining.concat(alike(*parts), axis)


@op("stack")
def stack(values: Any, axis: int = 0, name: Any = "stack") -> Any:
    return joining.stack(alike(*values), axis)


@op("split")
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = "split"
) -> Any:
    return joining.split(value, num_or_size_splits, axis, num)


@op("unstack")
def unstack(value: Any, num: Any = None, axis: int = 0, name: Any = "unstack") -> Any:
    return joining.unstack(value, num, axis)
