"""The pipelines that stack elements, and take stacks apart."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Size, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.errors import DataLossError, InvalidArgumentError
from tensorstream_jax._v1.data import cursors
from tensorstream_jax._v1.data.cursors import Cursor
from tensorstream_jax._v1.data.elements import Element, Elements
from tensorstream_jax._v1.data.pipelines import (
    Argument,
    Context,
    Pipeline,
    as_argument,
    as_count,
    inputs_of,
    spec_of_argument,
)
from tensorstream_jax._v1.data.sources import row_specs
from tensorstream_jax._v1.data.specs import TensorSpec, components, components_like, with_shapes


def batched(
    source: Pipeline,
    batch_size: Any,
    drop_remainder: Any,
    stack: Callable[[Context, Elements], Element] = lambda _, group: group.stacked(),
) -> Pipeline:
    size, drops = as_count(batch_size, "batch_size"), as_argument(drop_remainder)
    known = spec_of_argument(size).int("batch_size") if spec_of_argument(drops).value else None
    rows = known if known is None or known >= 0 else None
    specs = with_shapes(source.specs, ([rows] + s.shape for s in components(source.specs)))  # noqa: RUF005

    def start(context: Context) -> Cursor:
        if (count := context.number(size)) < 1:
            raise InvalidArgumentError(f"batch_size must be positive, but is {count}")
        groups = cursors.groups(source.start(context), count, count if context.value(drops) else 1)
        return cursors.one_by_one(map(functools.partial(stack, context), groups))

    return Pipeline(specs, inputs_of([source, size, drops]), start)


def unbatched(source: Pipeline) -> Pipeline:
    def start(context: Context) -> Cursor:
        batches = map(Elements.rows_of, cursors.each(source.start(context)))
        return cursors.chained(map(cursors.through, batches))

    return Pipeline(row_specs(source.specs), source.inputs, start)


def padded(
    source: Pipeline, batch_size: Any, padded_shapes: Any, padding_values: Any, drop_remainder: Any
) -> Pipeline:
    specs = components(source.specs)
    if padded_shapes is None:
        wanted = [spec.shape for spec in specs]
    else:
        wanted = components_like(source.specs, padded_shapes, "padded_shapes")
    if isinstance(padding_values, tuple | dict):
        values = components_like(source.specs, padding_values, "padding_values")
    else:
        values = [padding_values] * len(specs)
    sizes, fillers = list(map(_padded_sizes, specs, wanted)), list(map(_filler, specs, values))

    def stack(context: Context, group: Elements) -> Element:
        return list(map(_padded, group.components(), sizes, map(context.value, fillers)))

    rows = Pipeline(with_shapes(source.specs, sizes), inputs_of([source, *fillers]), source.start)
    return batched(rows, batch_size, drop_remainder, stack)


def _padded_sizes(spec: TensorSpec, shape: Any) -> list[Size]:
    """None stands for the greatest size in each batch."""
    if (given := unwrap(shape)) is None:
        raise errors.ValueError(f"padding {spec} needs a shape of known rank in padded_shapes")
    listed = [-1 if size is None else size for size in given] if type(given) is list else given
    known = spec_of_argument(as_argument(listed, Types.int64)).ints()
    if known is None:
        raise errors.NotImplementedError("padded_shapes must be known when the dataset is built")
    sizes = [None if size < 0 else size for size in known]
    if spec.shape.ndims not in (None, len(sizes)):
        raise errors.ValueError(f"cannot pad {spec} to shape {show(tuple(sizes))}")
    return sizes


def _filler(spec: TensorSpec, value: Any) -> Argument:
    dtype = unwrap(spec.dtype)
    if value is None:
        return np.array(b"" if dtype is Types.string else 0, dtype.as_numpy_dtype)
    refusal = errors.TypeError(f"cannot pad {spec} with {value!r}")
    try:
        filler = as_argument(value, dtype)
    except errors.ValueError:
        raise refusal from None
    if spec_of_argument(filler).dtype is not dtype or spec_of_argument(filler).dims:
        raise refusal
    return filler


def _padded(arrays: Sequence[HostArray], sizes: Sequence[Size], filler: HostArray) -> HostArray:
    if any(array.ndim != len(sizes) for array in arrays):
        raise InvalidArgumentError(f"cannot pad an element of another rank to {show(tuple(sizes))}")
    greatest = tuple(map(max, zip(*(array.shape for array in arrays))))
    shape = tuple(most if size is None else size for size, most in zip(sizes, greatest))
    if any(most > size for size, most in zip(shape, greatest)):
        raise DataLossError(f"elements of up to shape {show(greatest)} exceed {show(shape)}")
    batch = np.full((len(arrays), *shape), filler)
    for row, array in enumerate(arrays):
        corner: Any = row, *map(slice, array.shape), ...
        batch[corner] = array
    return batch
