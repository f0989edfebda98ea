"""Contiguous and strided parts of a tensor. A fed offset never causes a compilation."""

import builtins
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, Size, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, integers, tensor_beside, tensors_in
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.common.rules import as_indices, ints


def _known(*values: Value) -> bool:
    return all(isinstance(value, np.ndarray) for value in values)


def _slice_shape(x: Spec, begin: Spec, sizes: Spec | None = None, size: Any = None) -> Dims:
    lengths = ints(size) if sizes is None else sizes.sizes()
    if lengths is None:
        return shapes.unknown(x.rank)
    blank = (None,) * len(lengths)
    starts, dims = begin.sizes() or blank, blank if x.dims is None else x.dims
    if not len(starts) == len(lengths) == len(dims):
        raise errors.ValueError(f"start and size need one entry for each axis of {show(x.dims)}")
    if any(length is not None and length < -1 for length in lengths):
        raise errors.ValueError(f"size {show(lengths)} has an entry below -1")
    rests = [
        None if n is None or start is None else max(n - start, 0) for n, start in zip(dims, starts)
    ]
    return tuple(rest if length == -1 else length for length, rest in zip(lengths, rests))


def _slice(ctx: Lowering, x: Value, begin: Value, sizes: Value = None, size: Any = None) -> Value:
    wanted = ints(size if sizes is None else sizes)
    begin = as_indices(begin.ravel())
    lengths = list(wanted)
    if -1 in wanted:
        starts = ints(ctx.known(begin * np.equal(wanted, -1)))
        lengths = [
            n - at if length == -1 else length for n, at, length in zip(x.shape, starts, wanted)
        ]

    def error(at: Value) -> Exception:
        cause = f"a slice of size {list(wanted)} at {at.tolist()} leaves shape {list(dims)}"
        return errors.InvalidArgumentError(cause)

    dims, ok = x.shape, np.True_
    for axis, (n, length) in enumerate(zip(dims, lengths)):
        start = begin[axis]
        ok &= (start >= 0) & (start <= n - max(length, 0))
    ctx.check(ok, error, begin)
    if _known(begin):
        return x[tuple(builtins.slice(at, at + length) for at, length in zip(ints(begin), lengths))]
    return jax.lax.dynamic_slice(x, list(begin), np.clip(lengths, 0, dims).tolist())


define(
    "slice",
    _slice,
    shape=_slice_shape,
    static=(2,),
    differentiable=(0,),
    folds=True,
    narrows=True,
    selects=True,
)


def slice(input: Any, start: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of `input` at `start` of shape `size`, where -1 is "to the end"."""
    x = tensor_beside(input, start, size)
    begin = integers(start, x)
    if next(tensors_in([size]), None) is not None:
        return apply("slice", x, begin, integers(size, x), name=name)
    starts, lengths = spec_of(begin).entries or (), wholes(size, "size")
    open_starts = [at for at, length in zip(starts, lengths) if length == -1]
    if open_starts and None not in open_starts and len(starts) == len(lengths):
        # Spelling those lengths out frees them from the other, computed offsets.
        ends = shape(x)
        spelled = [ends[i] - starts[i] if n == -1 else n for i, n in enumerate(lengths)]
        return apply("slice", x, begin, integers(spelled, x), name=name)
    return apply("slice", x, begin, size=lengths, name=name)


def sliced_size(size: Size, start: Size, stop: Size, step: Size) -> Size:
    """The length of Python's `[start:stop:step]` of `size` elements."""
    if step == 0:
        raise errors.ValueError("the step of a slice cannot be 0")
    return None if size is None else len(range(size)[start:stop:step])


def _strided_shape(x: Spec, begin: Spec, end: Spec, strides: Spec | None = None) -> Dims:
    starts, stops = begin.sizes(), end.sizes()
    steps = (1,) * len(starts or ()) if strides is None else strides.sizes()
    if steps is not None and 0 in steps:
        raise errors.ValueError("the step of a slice cannot be 0")
    if x.dims is None or starts is None or stops is None or steps is None:
        return shapes.unknown(x.rank)
    if not len(starts) == len(stops) == len(steps) <= len(x.dims):
        raise errors.ValueError(
            f"begin, end and strides need the same length, at most the rank of {show(x.dims)}"
        )
    parts = zip(x.dims, starts, stops, steps)
    sizes = [None if None in part else sliced_size(*part) for part in parts]
    return (*sizes, *x.dims[len(sizes) :])


def _strided_entries(x: Spec, *bounds: Spec) -> Dims:
    known = [bound.ints() for bound in bounds]
    if x.entries is None or not all(known):
        return None
    return x.entries[builtins.slice(*(bound[0] for bound in known if bound))]


def _strided_slice(
    ctx: Lowering, x: Value, begin: Value, end: Value, strides: Value = None
) -> Value:
    steps: Sequence[int] = (1,) * begin.size if strides is None else ints(strides)
    if not _known(begin, end) and set(steps) == {1}:
        dims = np.array(x.shape[: begin.size], np.int32)
        start, stop = (
            jnp.clip(jnp.where(bound < 0, bound + dims, bound), 0, dims).astype(np.int32)
            for bound in map(as_indices, (begin.ravel(), end.ravel()))
        )
        lengths, rest = ints(ctx.known(jnp.maximum(stop - start, 0))), x.shape[begin.size :]
        return jax.lax.dynamic_slice(x, [*start, *np.zeros(len(rest), np.int32)], (*lengths, *rest))
    begin, end = (bound if _known(bound) else ctx.known(bound) for bound in (begin, end))
    return x[tuple(map(builtins.slice, ints(begin), ints(end), steps))]


define(
    "strided_slice",
    _strided_slice,
    shape=_strided_shape,
    entries=_strided_entries,
    static=(3,),
    differentiable=(0,),
    folds=True,
    narrows=True,
    selects=True,
)


def strided_slice(
    input: Any, _begin: Any, _end: Any, strides: Any = None, name: str | None = None
) -> Tensor:
    """Python's slices `_begin[i]:_end[i]:strides[i]` along the leading axes of `input`."""
    x = tensor_beside(input, _begin, _end, strides)
    bounds = [integers(bound, x) for bound in (_begin, _end)]
    if strides is not None:
        bounds.append(integers(strides, x))
    return apply("strided_slice", x, *bounds, name=name)
