"""The static shape, as users see it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Size, as_dims


class TensorShape:
    """A shape in which sizes, or the rank itself, may be unknown (`None`)."""

    __slots__ = ("_dims",)

    def __init__(self, shape: Sequence[Size] | TensorShape | None, rank: int | None = None) -> None:
        self._dims: shapes.Dims = shapes.unknown(rank) if shape is None else as_dims(shape)

    @property
    def shape(self) -> list[Size] | None:
        """The sizes, or `None` for an unknown rank."""
        return None if self._dims is None else list(self._dims)

    @property
    def rank(self) -> int | None:
        """The number of dimensions, if known."""
        return None if self._dims is None else len(self._dims)

    @property
    def known(self) -> bool:
        """Whether every size is known."""
        return self._dims is not None and None not in self._dims

    @property
    def scalar(self) -> bool:
        """Whether the rank is known to be 0."""
        return self._dims == ()

    value, ndims, fully_defined = shape, rank, known

    def as_list(self) -> list[Size]:
        """The sizes; raises `ValueError` for an unknown rank."""
        if self._dims is None:
            raise errors.ValueError("the rank of this shape is unknown")
        return list(self._dims)

    def compatible_with(self, other: Sequence[Size] | TensorShape | None) -> bool:
        """Whether one array could have both shapes."""
        return shapes.compatible(self._dims, as_dims(other))

    def assert_compatible_with(self, other: Sequence[Size] | TensorShape | None) -> None:
        """Raise `ValueError` unless one array could have both shapes."""
        self.merge_with(other)

    def merge_with(self, other: Sequence[Size] | TensorShape | None) -> TensorShape:
        """The shape that knows all that either does; raises `ValueError` if they conflict."""
        return TensorShape(shapes.merge(self._dims, as_dims(other)))

    @staticmethod
    def infer_shape(a: Sequence[Size] | None, b: Sequence[Size] | None) -> list[Size] | None:
        """Broadcast two lists of sizes. An unknown size on either side stays unknown."""
        if a is None or b is None:
            return None
        sizes = shapes.broadcast(as_dims(a), as_dims(b)) or ()
        pairs = reversed(list(zip_longest(reversed(a), reversed(b), fillvalue=1)))
        return [None if None in pair else size for size, pair in zip(sizes, pairs)]

    @staticmethod
    def reshape(arr: Any, new_shape: Sequence[int]) -> Any:
        """Regroup the elements of a nested list."""
        elements = np.array(arr, dtype=object)
        try:
            return elements.reshape(new_shape).tolist()
        except ValueError:
            raise errors.ValueError(
                f"cannot reshape {elements.size} elements to {list(new_shape)}"
            ) from None

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return TensorShape(None if self._dims is None else self._dims[index])
        return None if self._dims is None else self._dims[index]

    def __iter__(self) -> Iterator[Size]:
        return iter(self.as_list())

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, TensorShape):
            return self._dims == other._dims
        return self._dims == tuple(other) if isinstance(other, list | tuple) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._dims)

    def __str__(self) -> str:
        if self._dims is None:
            return "?"
        sizes = ",".join(f"Dimension({'' if size is None else size})" for size in self._dims)
        return f"TensorShape([{sizes}])"

    def __repr__(self) -> str:
        return f"TensorShape({self.shape})"
