"""The pipelines that elements start from."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.literals import HostArray, to_array, to_result
from tensorstream_jax._ops.common.rules import all_encoded
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.core.errors import InvalidArgumentError, from_users_code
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
from tensorstream_jax._v1.data.specs import (
    TensorSpec,
    components,
    components_like,
    packed,
    with_shapes,
)


def _arguments(tensors: Any) -> tuple[list[Argument], Any]:
    arguments = list(map(as_argument, components(tensors)))
    if not arguments:
        raise errors.ValueError("an element needs at least one tensor")
    specs = map(spec_of_argument, arguments)
    return arguments, packed(tensors, (TensorSpec(spec.dims, spec.dtype) for spec in specs))


def single(tensors: Any) -> Pipeline:
    arguments, specs = _arguments(tensors)

    def start(context: Context) -> Cursor:
        return cursors.through(Elements.of([list(map(context.value, arguments))]))

    return Pipeline(specs, inputs_of(arguments), start)


def slices(tensors: Any) -> Pipeline:
    arguments, specs = _arguments(tensors)

    def start(context: Context) -> Cursor:
        return cursors.through(Elements.rows_of(list(map(context.value, arguments))))

    return Pipeline(row_specs(specs), inputs_of(arguments), start)


def row_specs(specs: Any) -> Any:
    """Those of the slices along the first axis."""
    dims = [unwrap(spec.shape) for spec in components(specs)]
    known = [sizes for sizes in dims if sizes is not None]
    if not all(known) or len({sizes[0] for sizes in known} - {None}) > 1:
        listed = " and ".join(map(show, dims))
        raise errors.ValueError(f"slices need first axes of one size, but the shapes are {listed}")
    return with_shapes(specs, (sizes and sizes[1:] for sizes in dims))


def numbers(bounds: Sequence[Any], dtype: Any) -> Pipeline:
    if not 1 <= len(bounds) <= 3:
        raise errors.ValueError("range takes (stop), (start, stop) or (start, stop, step)")
    arguments = [as_count(bound, "each argument of range") for bound in bounds]
    spec = TensorSpec((), dtype)

    def start(context: Context) -> Cursor:
        values = list(map(context.number, arguments))
        if values[2:] == [0]:
            raise InvalidArgumentError("the step of range cannot be 0")
        return cursors.counting(range(*values), np.dtype(spec.dtype.as_numpy_dtype))

    return Pipeline(spec, inputs_of(arguments), start)


def generated(generator: Callable[..., Any], specs: Any, args: Sequence[Any]) -> Pipeline:
    if not callable(generator):
        raise errors.TypeError(f"generator must be a function that yields, not {generator!r}")
    arguments = list(map(as_argument, args))
    wanted = [(unwrap(spec.dtype), shapes.as_dims(spec.shape)) for spec in components(specs)]

    def converted(item: Any) -> Element:
        parts = components_like(specs, item, "what the generator yields")
        arrays = [to_array(part, dtype) for part, (dtype, _) in zip(parts, wanted)]
        for array, (_, dims) in zip(arrays, wanted):
            if not shapes.compatible(dims, array.shape):
                cause = f"the generator yields shape {show(array.shape)} for shape {show(dims)}"
                raise errors.ValueError(cause)
        return arrays

    def items(context: Context) -> Iterator[Any]:
        """Calls `generator` only when its first item is wanted."""
        yield from generator(*(_as_python(context.value(argument)) for argument in arguments))

    def start(context: Context) -> Cursor:
        read = cursors.one_by_one(map(converted, items(context)))

        def guarded(count: int) -> Elements:
            try:
                return read(count)
            except Exception as error:
                raise from_users_code(error, "the generator of a dataset") from error

        return guarded

    return Pipeline(specs, inputs_of(arguments), start)


def _as_python(array: HostArray) -> Any:
    return all_encoded(array) if array.dtype == object else to_result(array)
