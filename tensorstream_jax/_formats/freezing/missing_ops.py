"""Ops that the gem lacks, in terms of ops that it has. Rules take a node's inputs and attrs."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._formats.freezing.axes import (
    along,
    axis_of,
    contract,
    mix,
    ranked_dims,
    size_of,
    sizes_of,
    take,
    value_of,
    window_margins,
)
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import zeros, zeros_like
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.indexing import expanded_pattern, take_bounds
from tensorstream_jax._ops.array.reshaping import reshape
from tensorstream_jax._ops.common.rules import all_ones
from tensorstream_jax._ops.math import unary
from tensorstream_jax._ops.math.binary import equal, maximum, minimum, not_equal, sub
from tensorstream_jax._ops.math.contractions import einsum_terms
from tensorstream_jax._ops.math.ranking import top_k
from tensorstream_jax._ops.math.reductions import reduce_sum
from tensorstream_jax._ops.nn import resampling
from tensorstream_jax._ops.nn.convolution import conv2d

# Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7 of the error function.
_ERF_SCALE = 0.3275911
_ERF_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _count(flags: Tensor) -> Tensor:
    return cast(flags, Types.float32)


def _erf(x: Tensor) -> Tensor:
    if x.dtype == Types.float64:
        raise errors.ValueError("there is no formula for it in float64")
    t = 1 / (1 + _ERF_SCALE * abs(x))
    tail = t * _ERF_POLYNOMIAL[0]
    for coefficient in _ERF_POLYNOMIAL[1:]:
        tail = (tail + coefficient) * t
    return unary.sign(x) * (1 - tail * unary.exp(-(x * x)))


def _reduce_max(x: Tensor, axes: Tensor | None = None, keepdims: bool = False) -> Tensor:
    every = range(len(ranked_dims(x)))
    chosen = every if axes is None or not every else value_of(axes).ravel().tolist()
    gone = sorted({axis_of(x, axis) for axis in chosen})
    for axis in gone:
        x = along(x, axis, -1, lambda vectors: top_k(vectors, 1)[0])
    return reduce_sum(x, gone, keepdims)


def _mirrored(x: Tensor) -> Tensor:
    return sub(0 if value_dtype(x).is_floating else all_ones(value_dtype(x)), x)


def _reduce_min(x: Tensor, axes: Tensor | None = None, keepdims: bool = False) -> Tensor:
    return _mirrored(_reduce_max(_mirrored(x), axes, keepdims))


def _sort(x: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    if not descending:
        return _mirrored(_sort(_mirrored(x), axis, True))
    return along(x, axis, -1, lambda vectors: top_k(vectors, size_of(x, axis))[0])


def _argsort(x: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The gem's `top_k` turns ties around, so it gets the number of elements that each precedes."""
    size = size_of(x, axis)

    def positions(vectors: Tensor) -> Tensor:
        *batch, _ = sizes_of(vectors)
        own, others = (reshape(vectors, [*batch, *axes]) for axes in ((size, 1), (1, size)))
        later = np.triu(np.ones((size, size), np.float32), 1)
        precedes = _count(own > others if descending else own < others)
        precedes += _count(equal(own, others)) * later
        return top_k(reduce_sum(precedes, len(batch) + 1), size)[1]

    return along(x, axis, -1, positions)


def _band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    band = np.ones((size_of(x, -2), size_of(x, -1)), np.float32)
    lower, upper = (value_of(count).item() for count in (num_lower, num_upper))
    band = band if lower < 0 else np.triu(band, -lower)
    band = band if upper < 0 else np.tril(band, upper)
    return where(zeros(sizes_of(x)) + band > 0, x, zeros_like(x))


def _resize(op: str, x: Tensor, size: Tensor, **conventions: bool) -> Tensor:
    for axis, new_size in enumerate(value_of(size).tolist(), 1):
        pixels, weights = resampling.taps(op, size_of(x, axis), new_size, **conventions)
        if op == "resize_nearest_neighbor":
            x = take(x, pixels[:, 0], axis)
            continue
        matrix = np.zeros((size_of(x, axis), new_size))
        np.add.at(matrix, (pixels, np.arange(new_size)[:, None]), weights)
        x = mix(cast(x, Types.float32), matrix, axis)
    return x


def _cumsum(x: Tensor, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    earlier = np.triu(np.ones((size_of(x, axis),) * 2), int(exclusive))
    return mix(x, earlier.T if reverse else earlier, axis)


def _one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, axis: int = -1) -> Tensor:
    sizes, count = sizes_of(indices), int(value_of(depth).item())
    axis %= len(sizes) + 1
    classes = np.arange(count).reshape(count, *[1] * (len(sizes) - axis))
    column = reshape(indices, [*sizes[:axis], 1, *sizes[axis:]])
    return where(equal(cast(column, Types.int32), classes.astype(np.int32)), on, off)


def _reverse(x: Tensor, axes: Tensor) -> Tensor:
    for axis in value_of(axes).ravel().tolist():
        x = take(x, np.arange(size_of(x, axis))[::-1], axis)
    return x


def _subscript(x: Tensor, bounds: Tensor, offsets: Tensor, pattern: Sequence[str]) -> Tensor:
    numbers, positions = (iter(value_of(given).tolist()) for given in (bounds, offsets))
    words, axes = expanded_pattern(pattern, ranked_dims(x)), iter(range(len(ranked_dims(x))))
    kept: list[int | None] = []
    for word in words:
        axis = None if word == "new" else next(axes)
        if axis is not None and word == "index":
            position = next(positions)
            x = take(x, [position if position >= 0 else size_of(x, axis) + position], axis)
            continue
        if axis is not None and word != "::":
            x = take(x, np.arange(size_of(x, axis))[slice(*take_bounds(word, numbers))], axis)
        kept.append(axis)
    sizes = sizes_of(x)
    return reshape(x, [1 if axis is None else sizes[axis] for axis in kept])


def _windows(size: int, window: int, stride: int, padding: str) -> HostArray:
    """The positions that each window covers, as a row. Those in the padding are out of range."""
    before, after = window_margins(size, window, stride, padding)
    return np.arange(-before, size + after - window + 1, stride)[:, None] + np.arange(window)


def _max_pool(x: Tensor, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Tensor:
    for axis in (1, 2):
        size = size_of(x, axis)
        # In place of the padding comes the edge, which that window holds anyway.
        taps = _windows(size, ksize[axis], strides[axis], padding).clip(0, size - 1).T
        x = functools.reduce(maximum, [take(x, tap, axis) for tap in taps])
    return x


def _avg_pool(x: Tensor, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Tensor:
    for axis in (1, 2):
        size = size_of(x, axis)
        windows = _windows(size, ksize[axis], strides[axis], padding)
        covered = (np.arange(size)[:, None, None] == windows).any(-1)
        x = mix(x, covered / covered.sum(0), axis)
    return x


def _depthwise_conv2d(
    x: Tensor,
    filter: Tensor,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Tensor:
    taps = value_of(filter)
    *window, channels, multiplier = taps.shape
    dense = np.zeros((*window, channels, channels, multiplier), taps.dtype)
    dense[:, :, range(channels), range(channels)] = taps
    return conv2d(x, dense.reshape(*window, channels, -1), strides, padding, dilations=dilations)


def _conv2d_transpose(
    sizes: Tensor, filter: Tensor, x: Tensor, strides: Sequence[int], padding: str
) -> Tensor:
    """Spread the input out among zeros, then convolve it with the mirrored filter."""
    taps = value_of(filter)
    for axis in (1, 2):
        size, window = (spec_of(sizes).sizes() or (None,) * 4)[axis], taps.shape[axis - 1]
        if size is None:
            raise errors.ValueError("the height and width of its output are unknown")
        before, _ = window_margins(size, window, strides[axis], padding)
        places = np.arange(size_of(x, axis)) * strides[axis] + window - 1 - before
        x = mix(x, np.eye(size + window - 1)[places], axis)
    return conv2d(x, taps[::-1, ::-1].swapaxes(2, 3), (1, 1, 1, 1), "VALID")


def _einsum(*operands: Tensor, equation: str) -> Tensor:
    terms, result = einsum_terms(equation, len(operands))
    spares = [
        len(ranked_dims(x)) - len(term) + 1 if "." in term else 0
        for x, term in zip(operands, terms)
    ]

    def labels(term: str, spare: int) -> list[Any]:
        before, dot, after = term.partition(".")
        return [*before, *range(-spare if dot else 0, 0), *after]

    return contract(operands, list(map(labels, terms, spares)), labels(result, max(spares)))


def _tensordot(a: Tensor, b: Tensor, axes_a: Sequence[int], axes_b: Sequence[int]) -> Tensor:
    pairs = {axis_of(b, j): axis_of(a, i) for i, j in zip(axes_a, axes_b)}
    left = list(range(len(ranked_dims(a))))
    right = [pairs.get(axis, len(left) + axis) for axis in range(len(ranked_dims(b)))]
    return contract([a, b], [left, right], sorted({*left} ^ {*right}))


def _partition(data: Tensor, partitions: Tensor, **attrs: Any) -> Tensor | None:
    """The gem partitions only by a vector, but a `boolean_mask` may have more axes."""
    if (rank := partitions.rank) in (None, 1):
        return None
    sizes = sizes_of(data)
    rows = reshape(data, [-1, *sizes[rank:]])
    return apply("dynamic_partition", rows, reshape(partitions, [-1]), **attrs)


def _output(several: Operation, index: int) -> Tensor | None:
    """The gem has `output`, as `index`, but no `case` with several results."""
    if several.operation == "recompute_grad":
        return several.inputs[0].inputs[index]
    if several.operation != "case_n":
        return None
    predicates, *bundles = several.inputs
    return apply("case", predicates, *(b.inputs[index] for b in bundles), **node_def(several).attrs)


REWRITES: dict[str, Callable[..., Tensor | None]] = {
    "sec": lambda x: unary.reciprocal(unary.cos(x)),
    "elu": lambda x: where(x > 0, x, unary.exp(minimum(x, 0)) - 1),
    "softplus": lambda x: maximum(x, 0) + unary.log1p(unary.exp(-abs(x))),
    "erf": _erf,
    "is_nan": lambda x: not_equal(x, x),
    "is_finite": lambda x: abs(x) < math.inf,
    "logical_not": lambda x: _count(x) < 1,
    "logical_or": lambda a, b: _count(a) + _count(b) > 0,
    "reduce_any": lambda x, *axes, **attrs: apply("sum", _count(x), *axes, **attrs) > 0,
    "reduce_all": lambda x, *axes, **attrs: apply("prod", _count(x), *axes, **attrs) > 0,
    "reduce_max": _reduce_max,
    "reduce_min": _reduce_min,
    "sort": _sort,
    "argsort": _argsort,
    "band_part": _band_part,
    "cumsum": _cumsum,
    "one_hot": _one_hot,
    "reverse": _reverse,
    "subscript": _subscript,
    "broadcast_to": lambda x, sizes: zeros(sizes, value_dtype(x)) + x,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "depthwise_conv2d": _depthwise_conv2d,
    "conv2d_transpose": _conv2d_transpose,
    **{op: functools.partial(_resize, op) for op in resampling.METHODS},
    "einsum": _einsum,
    "tensordot": _tensordot,
    "dynamic_partition": _partition,
    "output": _output,
    "ensure_shape": lambda x, shape: x,
    "placeholder_with_default": lambda default, shape: default,
}
