"""Rearranging one tensor's elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, normalize_axis, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, integers
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import wholes
from tensorstream_jax._ops.common.rules import ints, requested_shape, zeros

_REARRANGES: dict[str, Any] = {"static": (1,), "folds": True, "narrows": True}


def _reshape_shape(x: Spec, shape: Spec) -> Dims:
    sizes, count = shape.sizes(), shapes.element_count(x.dims)
    if sizes is None:
        return None
    misfit = errors.ValueError(f"cannot reshape a tensor of shape {show(x.dims)} to {show(sizes)}")
    if sizes.count(-1) > 1 or any(size is not None and size < -1 for size in sizes):
        raise misfit
    if count is None or None in sizes:
        return tuple(None if size == -1 else size for size in sizes)
    given = math.prod(size for size in sizes if size is not None and size != -1)
    if -1 in sizes and given == count == 0:
        # Any size would fit. TensorFlow leaves the zeros out, so an empty batch keeps its width.
        count = math.prod(size for size in x.dims or () if size)
        given = math.prod(size for size in sizes if size and size != -1)
    elif (given == 0 or count % given) if -1 in sizes else count != given:
        raise misfit
    return tuple(count // given if size == -1 else size for size in sizes)


def _reshape(ctx: Lowering, x: Value, shape: Value) -> Value:
    sizes = ints(shape)
    if 0 in sizes:  # NumPy cannot work out a -1 beside a zero.
        return ctx.xp.reshape(x, _reshape_shape(Spec(None, x.shape), Spec(None, entries=sizes)))
    return ctx.xp.reshape(x, sizes)


define("reshape", _reshape, shape=_reshape_shape, **_REARRANGES)


@hooks.provide
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, for whatever is left."""
    return apply("reshape", tensor, integers(shape, tensor), name=name)


def _expand_shape(x: Spec, axis: Spec | None = None) -> Dims:
    chosen = 0 if axis is None else axis.int("axis")
    if x.dims is None or chosen is None:
        return None if x.dims is None else shapes.unknown(len(x.dims) + 1)
    chosen = normalize_axis(chosen, len(x.dims) + 1)
    return (*x.dims[:chosen], 1, *x.dims[chosen:])


define(
    "expand_dims",
    lambda ctx, x, axis=0: ctx.xp.expand_dims(x, ints(axis)),
    shape=_expand_shape,
    entries=lambda x, *_: x.sizes(),
    **_REARRANGES,
)


def expand_dims(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """`input` with a new axis of size 1, by default in front."""
    return apply("expand_dims", input, integers(0 if axis is None else axis, input), name=name)


def _squeeze_shape(x: Spec, axis: int | Sequence[int] = ()) -> Dims:
    if x.dims is None:
        return None
    axes = {normalize_axis(item, len(x.dims)) for item in ints(axis)}
    if not axes:
        return None if None in x.dims else tuple(size for size in x.dims if size != 1)
    if any(x.dims[item] not in (1, None) for item in axes):
        raise errors.ValueError(f"cannot squeeze axes {sorted(axes)} of shape {show(x.dims)}")
    return tuple(size for item, size in enumerate(x.dims) if item not in axes)


define(
    "squeeze",
    lambda ctx, x, axis=(): ctx.xp.squeeze(x, tuple({a % x.ndim for a in ints(axis)}) or None),
    shape=_squeeze_shape,
    folds=True,
    narrows=True,
)


def squeeze(value: Any, axis: int | Sequence[int] | None = (), name: str | None = None) -> Tensor:
    """`value` without the given axes of size 1, by default all of them."""
    return apply("squeeze", value, axis=() if axis is None else wholes(axis, "axis"), name=name)


def _transpose_shape(x: Spec, perm: Spec | None = None) -> Dims:
    if perm is None:
        return None if x.dims is None else x.dims[::-1]
    order = perm.ints()
    if order is None:
        return shapes.unknown(shapes.element_count(perm.dims) if x.dims is None else len(x.dims))
    dims = shapes.unknown(len(order)) or () if x.dims is None else x.dims
    if sorted(normalize_axis(axis, len(dims)) for axis in order) != list(range(len(dims))):
        raise errors.ValueError(f"{list(order)} does not reorder the axes of shape {show(dims)}")
    return tuple(dims[axis] for axis in order)


define(
    "transpose",
    lambda ctx, x, perm=None: ctx.xp.transpose(x, None if perm is None else ints(perm)),
    shape=_transpose_shape,
    **_REARRANGES,
)


def transpose(tensor: Any, perm: Any = None, name: str | None = "transpose") -> Tensor:
    """`tensor` with its axes in the order `perm`, by default reversed."""
    order = [] if perm is None else [integers(perm, tensor)]
    return apply("transpose", tensor, *order, name=name)


def _tile_shape(x: Spec, multiples: Spec) -> Dims:
    counts = shapes.as_dims(multiples.sizes())
    if counts is None or x.dims is None:
        return shapes.unknown(x.rank if counts is None else len(counts))
    dims = x.dims or (1,) * len(counts)  # The gem's gradients tile scalars.
    if len(counts) != len(dims):
        raise errors.ValueError(f"{list(counts)} is not one multiple per axis of {show(dims)}")
    return tuple(None if m is None or n is None else m * n for m, n in zip(dims, counts))


define(
    "tile",
    lambda ctx, x, multiples: ctx.xp.tile(x, ints(multiples)),
    shape=_tile_shape,
    widens=True,
    **_REARRANGES,
)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """`input` repeated `multiples[i]` times along each axis `i`."""
    return apply("tile", input, integers(multiples, input), name=name)


# By how much each mode's padding must fall short of the size that it mirrors.
_PAD_MARGINS = {"CONSTANT": -math.inf, "REFLECT": 1, "SYMMETRIC": 0}


def _pad_shape(x: Spec, paddings: Spec, mode: str = "CONSTANT") -> Dims:
    if mode not in _PAD_MARGINS:
        raise errors.ValueError(f"mode must be one of {', '.join(_PAD_MARGINS)}, not {mode!r}")
    if not shapes.compatible(paddings.dims, (x.rank, 2)):
        raise errors.ValueError(f"paddings must hold one pair for each axis of {show(x.dims)}")
    amounts = paddings.ints()
    if amounts is None or x.dims is None:
        return shapes.unknown(x.rank if amounts is None else len(amounts) // 2)
    pairs = list(zip(amounts[::2], amounts[1::2]))
    for size, pair in zip(x.dims, pairs):
        if min(pair) < 0 or (size is not None and 0 < max(pair) > size - _PAD_MARGINS[mode]):
            raise errors.ValueError(f"cannot pad size {size} by {list(pair)} in mode {mode}")
    return tuple(None if size is None else size + sum(pair) for size, pair in zip(x.dims, pairs))


def _pad(ctx: Lowering, x: Value, paddings: Value, mode: str = "CONSTANT") -> Value:
    blank = {"constant_values": zeros(ctx, ())} if mode == "CONSTANT" else {}
    return ctx.xp.pad(x, np.reshape(ints(paddings), (-1, 2)), mode.lower(), **blank)


define("pad", _pad, shape=_pad_shape, **_REARRANGES)


def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None) -> Tensor:
    """`tensor` with `paddings[i]`, a pair, more elements before and after along each axis `i`.

    `mode` is `"CONSTANT"` for zeros, or mirrors: `"SYMMETRIC"` repeats the edge, `"REFLECT"` not.
    """
    return apply("pad", tensor, integers(paddings, tensor), mode=str(mode).upper(), name=name)


def _reverse_shape(x: Spec, axes: Spec) -> Dims:
    listed = axes.ints() or ()
    if x.rank is not None and len({normalize_axis(axis, x.rank) for axis in listed}) < len(listed):
        raise errors.ValueError(f"{list(listed)} names an axis twice")
    return x.dims


define(
    "reverse", lambda ctx, x, axes: ctx.xp.flip(x, ints(axes)), shape=_reverse_shape, **_REARRANGES
)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """`tensor` in the opposite order along each of the axes that `axis` lists."""
    return apply("reverse", tensor, integers(axis, tensor), name=name)


def _broadcast_shape(x: Spec, shape: Spec) -> Dims:
    sizes = requested_shape(shape)
    if x.dims is None or sizes is None:
        return sizes
    fixed = tuple(None if size == 1 else size for size in x.dims)
    padded = (None,) * (len(sizes) - len(fixed)) + fixed
    if not shapes.compatible(padded, sizes):
        raise errors.ValueError(f"cannot broadcast shape {show(x.dims)} to {show(sizes)}")
    return shapes.merge(padded, sizes)


define(
    "broadcast_to",
    lambda ctx, x, shape: ctx.xp.broadcast_to(x, ints(shape)),
    shape=_broadcast_shape,
    widens=True,
    narrows=True,
    static=(1,),
    folds=True,
)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """`input` repeated along new leading axes, and along those of size 1, to fill `shape`."""
    return apply("broadcast_to", input, integers(shape, input), name=name)
