"""Working along any axis with the gem's ops, most of which know only the first or the last."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Size, normalize_axis
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array.gathering import gather
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import reshape, transpose
from tensorstream_jax._ops.math.linalg import matmul
from tensorstream_jax._ops.math.reductions import reduce_sum


def ranked_dims(x: Tensor) -> tuple[Size, ...]:
    if (dims := dims_of(x)) is None:
        raise errors.ValueError("the rank of its input is unknown; give the placeholder a shape")
    return dims


def axis_of(x: Tensor, axis: int) -> int:
    return normalize_axis(axis, len(ranked_dims(x)))


def size_of(x: Tensor, axis: int) -> int:
    size = ranked_dims(x)[axis]
    if size is None:
        raise errors.ValueError(f"the size of axis {axis} of its input is unknown")
    return size


def sizes_of(x: Tensor) -> list[Any]:
    """Each size as a number if it is known, else as a tensor."""
    return [shape(x)[axis] if size is None else size for axis, size in enumerate(ranked_dims(x))]


def value_of(x: Tensor) -> HostArray:
    if (value := spec_of(x).value) is None:
        raise errors.ValueError(f"its input {x.name!r} is not a constant")
    return value


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else transpose(x, list(order))


def along(x: Tensor, axis: int, place: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function` of `x`, with `axis` moved to `place` for the while."""
    order = list(range(len(ranked_dims(x))))
    order[axis], order[place] = order[place], order[axis]
    return permuted(function(permuted(x, order)), order)


def take(x: Tensor, indices: Any, axis: int) -> Tensor:
    """The slices at a vector of `indices` along `axis`."""
    if not isinstance(indices, Tensor):
        indices = np.asarray(indices, np.int32)
    return along(x, axis, 0, lambda rows: gather(rows, indices))


def mix(x: Tensor, matrix: HostArray, axis: int) -> Tensor:
    """`x` with each vector along `axis` multiplied by `matrix`."""

    def multiply(vectors: Tensor) -> Tensor:
        product = matmul(reshape(vectors, [-1, len(matrix)]), to_array(matrix, x.dtype))
        return reshape(product, [*sizes_of(vectors)[:-1], matrix.shape[1]])

    return along(x, axis, -1, multiply)


def contract(operands: Sequence[Tensor], terms: Sequence[Sequence[Any]], result: Any) -> Tensor:
    """An `einsum` of one or two operands, given the labels of their axes and of the result's."""
    if len(operands) > 2 or any(len(set(term)) != len(term) for term in terms):
        raise errors.ValueError("it has over two operands, or takes a diagonal")
    sizes: dict[Any, Any] = {}
    parts = []
    for position, (x, term) in enumerate(zip(operands, terms)):
        sizes.update(zip(term, sizes_of(x)))
        wanted = {*result, *(terms[1 - position] if len(terms) == 2 else ())}
        alone = [axis for axis, label in enumerate(term) if label not in wanted]
        parts.append((reduce_sum(x, alone) if alone else x, [c for c in term if c in wanted]))
    (x, labels), *other = parts
    if other:
        y, others = other[0]
        batch = [label for label in labels if label in others and label in result]
        summed = [label for label in labels if label in others and label not in result]
        rows = [label for label in labels if label not in others]
        columns = [label for label in others if label not in labels]

        def matrices(tensor: Tensor, own: list[Any], *groups: list[Any]) -> Tensor:
            groups = (batch, *groups) if batch else groups
            ordered = permuted(tensor, [own.index(label) for group in groups for label in group])
            return reshape(ordered, [math.prod(sizes[c] for c in group) for group in groups])

        product = matmul(matrices(x, labels, rows, summed), matrices(y, others, summed, columns))
        labels = [*batch, *rows, *columns]
        x = reshape(product, [sizes[label] for label in labels])
    return permuted(x, [labels.index(label) for label in result])


def window_margins(size: int, window: int, stride: int, padding: str) -> tuple[int, int]:
    """The padding before and after an axis."""
    return lax.padtype_to_pads([size], [window], [stride], padding)[0]
