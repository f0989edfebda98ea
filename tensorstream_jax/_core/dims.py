"""Arithmetic on shapes that may be partly unknown."""

import math
import operator
from itertools import zip_longest
from typing import Any, TypeAlias

from tensorstream_jax import errors

Size: TypeAlias = int | None
Dims: TypeAlias = tuple[Size, ...] | None  # None is an unknown rank.


def as_dims(shape: Any) -> Dims:
    """Dims from what users write for a shape: None, a size, or a sequence of sizes and Nones."""
    shape = shape.shape if hasattr(shape, "ndims") else shape  # A `TensorShape`.
    if shape is None:
        return None
    try:
        scalar = not hasattr(shape, "__len__") or getattr(shape, "rank", None) == 0
        sizes = [shape] if scalar else shape
        dims = tuple(None if size is None else operator.index(size) for size in sizes)
    except TypeError:
        raise errors.ValueError(f"a shape is a list of whole numbers, not {shape!r}") from None
    if any(size is not None and size < 0 for size in dims):
        raise errors.ValueError(f"shape {show(dims)} has a negative size; None means any size")
    return dims


def show(dims: Dims) -> str:
    return "?" if dims is None else str(list(dims))


def unknown(rank: int | None) -> Dims:
    return None if rank is None else (None,) * rank


def element_count(dims: Dims) -> int | None:
    if dims is None or None in dims:
        return None
    return math.prod(size for size in dims if size is not None)


def compatible(a: Dims, b: Dims) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(m is None or n is None or m == n for m, n in zip(a, b))


def merge(a: Dims, b: Dims) -> Dims:
    """All that is known of a shape that is both `a` and `b`."""
    if not compatible(a, b):
        raise errors.ValueError(f"shapes {show(a)} and {show(b)} differ")
    if a is None or b is None:
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b))


def either(a: Dims, b: Dims) -> Dims:
    """All that is known of a shape that is `a` or `b`."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    if a == b:
        return a
    sizes = []
    for m, n in zip_longest(reversed(a), reversed(b), fillvalue=1):
        fixed = {m, n} - {1, None}
        if len(fixed) > 1:
            raise errors.ValueError(f"shapes {show(a)} and {show(b)} cannot be broadcast together")
        sizes.append(fixed.pop() if fixed else 1 if m == n == 1 else None)
    return tuple(reversed(sizes))


def normalize_axis(
    axis: int, rank: int, error: type[errors.TensorStreamError] = errors.ValueError
) -> int:
    if not -rank <= axis < rank:
        raise error(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def replace(dims: tuple[Size, ...], axis: int, *sizes: Size) -> tuple[Size, ...]:
    """`dims` with `sizes` in place of one axis."""
    axis = normalize_axis(axis, len(dims))
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def require_rank(dims: Dims, rank: int, what: str) -> tuple[Size, ...]:
    if dims is None:
        return (None,) * rank
    if len(dims) != rank:
        raise errors.ValueError(f"{what} must have rank {rank}, not shape {show(dims)}")
    return dims
