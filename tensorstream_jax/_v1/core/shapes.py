"""TensorFlow's static shapes, whose sizes have a `value`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes, tensor_shape
from tensorstream_jax._core.dims import Dims, Size
from tensorstream_jax._v1.core.conversion import unwrap

__all__ = ["Dimension", "TensorShape", "dimension_value"]


def _arithmetic(combine: Callable[[int, int], int], reflected: bool = False) -> Any:
    def method(self: Dimension, other: Any) -> Any:
        if not isinstance(other, int | Dimension):
            return NotImplemented
        sizes = [self.value, dimension_value(other)][:: -1 if reflected else 1]
        if sizes[0] is None or sizes[1] is None:
            return Dimension(None)
        result = combine(sizes[0], sizes[1])
        return result if result < 0 else Dimension(result)

    return method


class Dimension:
    """One size. A known one is also an `int`, as in TensorFlow 2, so both habits work."""

    value: Size = None

    def __new__(cls, value: Any) -> Any:
        if (size := dimension_value(value)) is None:
            return object.__new__(Dimension)
        if int(size) < 0:
            raise errors.ValueError(f"a size cannot be negative, but is {size}")
        known = int.__new__(_KnownDimension, size)
        known.value = int(size)
        return known

    def is_compatible_with(self, other: Any) -> bool:
        return shapes.compatible((self.value,), (dimension_value(other),))

    def merge_with(self, other: Any) -> Dimension:
        return TensorShape([self]).merge_with([other])[0]  # type: ignore[no-any-return]

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __floordiv__, __mod__ = _arithmetic(operator.floordiv), _arithmetic(operator.mod)

    def __int__(self) -> int:
        if self.value is None:
            raise errors.TypeError("this size is not known until the run; use tf.shape")
        return self.value

    __index__ = __int__

    def __bool__(self) -> bool:
        return bool(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"


class _KnownDimension(Dimension, int):
    pass


def dimension_value(dimension: Any) -> Size:
    size: Size = dimension.value if isinstance(dimension, Dimension) else dimension
    return size


unwrap.register(Dimension, dimension_value)


def as_dims(shape: Any) -> Dims:
    """The engine's dims for any of TensorFlow's spellings of a shape."""
    is_lazy = isinstance(shape, Iterator)
    return shapes.as_dims(unwrap(list(shape) if is_lazy else shape))


class TensorShape(tensor_shape.TensorShape):
    """A shape in which sizes, or the rank itself, may be unknown."""

    __slots__ = ()
    _dims: Dims

    def __init__(self, dims: Any) -> None:
        super().__init__(as_dims(dims))

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self._dims is None else list(self)

    def num_elements(self) -> int | None:
        return shapes.element_count(self._dims)

    def is_fully_defined(self) -> bool:
        return self.known

    def is_compatible_with(self, other: Any) -> bool:
        return shapes.compatible(self._dims, as_dims(other))

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(shapes.merge(self._dims, as_dims(other)))

    def concatenate(self, other: Any) -> TensorShape:
        rest = as_dims(other)
        return TensorShape(None if self._dims is None or rest is None else self._dims + rest)

    def with_rank(self, rank: int) -> TensorShape:
        return self.merge_with(shapes.unknown(rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self._dims is not None and len(self._dims) < rank:
            raise errors.ValueError(f"shape {self} must have a rank of at least {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not self.known:
            raise errors.ValueError(f"shape {self} is not fully defined")

    __add__ = concatenate

    def __radd__(self, other: Iterable[Any]) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __getitem__(self, index: int | slice) -> Any:
        found = super().__getitem__(index)
        return TensorShape(found) if isinstance(index, slice) else Dimension(found)

    def __iter__(self) -> Iterator[Any]:
        return map(Dimension, self.as_list())

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __str__(self) -> str:
        if self._dims is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' * (len(self) == 1)})"

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"


@unwrap.register
def _(shape: TensorShape) -> Any:
    return shape.shape
