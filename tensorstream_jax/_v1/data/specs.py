"""What is known of a dataset's elements. They nest in tuples and dicts: a list is one tensor."""

from collections.abc import Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._v1.core import nest
from tensorstream_jax._v1.core.dtypes import as_dtype, float32
from tensorstream_jax._v1.core.shapes import TensorShape
from tensorstream_jax._v1.core.tensors import Tensor

__all__ = ["TensorSpec"]

_CONTAINERS = (tuple, Mapping)


class TensorSpec:
    def __init__(self, shape: Any, dtype: Any = float32, name: Any = None) -> None:
        self.shape, self.dtype, self.name = TensorShape(shape), as_dtype(dtype), name

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        other = spec_or_tensor
        return self.dtype == other.dtype and self.shape.is_compatible_with(other.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


def components(structure: Any) -> list[Any]:
    return nest.leaves(structure, _CONTAINERS)


def components_like(template: Any, value: Any, what: str) -> list[Any]:
    if (found := nest.leaves_like(template, value, _CONTAINERS)) is None:
        raise errors.TypeError(f"{what} must be nested like {template!r}, but is {value!r}")
    return found


def packed(template: Any, items: Iterable[Any]) -> Any:
    return nest.packed(template, items, _CONTAINERS)


def specs_from(types: Any, shapes: Any) -> Any:
    dtypes = components(types)
    dims = [None] * len(dtypes) if shapes is None else components_like(types, shapes, "the shapes")
    return packed(types, map(TensorSpec, dims, dtypes))


def with_shapes(specs: Any, shapes: Iterable[Any]) -> Any:
    return packed(specs, map(TensorSpec, shapes, (spec.dtype for spec in components(specs))))


class Described:
    """What datasets and iterators say of their elements."""

    element_spec: Any

    @property
    def output_types(self) -> Any:
        return packed(self.element_spec, (spec.dtype for spec in components(self.element_spec)))

    @property
    def output_shapes(self) -> Any:
        return packed(self.element_spec, (spec.shape for spec in components(self.element_spec)))

    @property
    def output_classes(self) -> Any:
        return packed(self.element_spec, [Tensor] * len(components(self.element_spec)))
