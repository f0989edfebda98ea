"""Joining tensors, and taking them apart again."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._ops.array import joining, partitioning
from tensorstream_jax._ops.array.measuring import size
from tensorstream_jax._ops.array.reshaping import broadcast_to, reshape
from tensorstream_jax._v1.core.calls import alike, op
from tensorstream_jax._v1.ops.sources import is_tensor

__all__ = ["concat", "dynamic_partition", "dynamic_stitch", "meshgrid", "split", "stack", "unstack"]


@op("concat")
def concat(values: Any, axis: Any, name: Any = "concat") -> Any:
    parts = values if isinstance(values, list | tuple) else [values]
    return joining.concat(alike(*parts), axis)


@op("stack")
def stack(values: Any, axis: int = 0, name: Any = "stack") -> Any:
    if axis == 0 and not (isinstance(values, list | tuple) and any(map(is_tensor, values))):
        return convert_to_tensor(values)
    return joining.stack(alike(*values), axis)


@op("split")
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = "split"
) -> Any:
    return joining.split(value, num_or_size_splits, axis, num)


@op("unstack")
def unstack(value: Any, num: Any = None, axis: int = 0, name: Any = "unstack") -> Any:
    return joining.unstack(value, num, axis)


dynamic_partition = op("DynamicPartition")(partitioning.dynamic_partition)
dynamic_stitch = op("DynamicStitch")(partitioning.dynamic_stitch)


@op("meshgrid", result="mul")
def meshgrid(*args: Any, indexing: str = "xy", name: Any = "meshgrid") -> Any:
    if indexing not in ("xy", "ij"):
        raise errors.ValueError(f"indexing is 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(args)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    lines = [
        reshape(x, [-1 if other == axis else 1 for other in range(len(args))])
        for x, axis in zip(args, axes)
    ]
    grid = [size(lines[axis]) for axis in axes]
    return [broadcast_to(line, grid) for line in lines]
