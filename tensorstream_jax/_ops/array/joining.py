"""Joining tensors, and taking them apart again."""

import functools
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import jax.numpy as jnp

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, Size, normalize_axis, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    convert_to_tensor,
    integers,
    operands,
    outputs_of,
    tensor_beside,
)
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._ops.common.options import listed, optional_whole, whole
from tensorstream_jax._ops.common.rules import ints


def _all_entries(parts: Iterable[Spec]) -> Dims:
    sizes = [part.sizes() for part in parts]
    return None if None in sizes else tuple(size for part in sizes for size in part or ())


def _concat_shape(axis: Spec, *parts: Spec) -> Dims:
    chosen, ranked = axis.int("axis"), [part.dims for part in parts if part.dims is not None]
    if chosen is None or not ranked:
        return shapes.unknown(len(ranked[0])) if ranked else None
    try:
        masked: list[Dims] = [shapes.replace(dims, chosen, None) for dims in ranked]
        rest = functools.reduce(shapes.merge, masked)
    except errors.ValueError:
        shown = ", ".join(map(show, ranked))
        raise errors.ValueError(f"cannot join shapes {shown} along axis {chosen}") from None
    lengths = [None if part.dims is None else part.dims[chosen] for part in parts]
    total = None if None in lengths else sum(filter(None, lengths))
    return shapes.replace(rest or (), chosen, total)


def _concat_rows(stacked: Value, axis: Value) -> Value:
    at = normalize_axis(ints(axis)[0], stacked.ndim - 1)
    count, *dims = stacked.shape
    return jnp.moveaxis(stacked, 0, at).reshape(*dims[:at], count * dims[at], *dims[at + 1 :])


define(
    "concat",
    lambda ctx, axis, *parts: ctx.xp.concatenate(parts, *ints(axis)),
    dtype=lambda axis, first, *_: first.dtype,
    shape=_concat_shape,
    entries=lambda axis, *parts: _all_entries(parts),
    static=(0,),
    folds=True,
    narrows=True,
    packs=True,
    joins=_concat_rows,
    aliases=("concat_v2",),
)


def concat(values: Iterable[Any], axis: Any, name: str | None = "concat") -> Tensor:
    """Tensors joined along an axis that they already have."""
    values = listed(values, "values")
    with entered(builder_for(values, axis)):
        parts = operands(*values, promoting=True)
    return apply("concat", integers(axis, *parts), *parts, name=name)


def _stack_shape(*parts: Spec, axis: int = 0) -> Dims:
    dims = functools.reduce(shapes.merge, (part.dims for part in parts))
    if dims is None:
        return None
    axis = normalize_axis(axis, len(dims) + 1)
    return (*dims[:axis], len(parts), *dims[axis:])


define(
    "stack",
    lambda ctx, *parts, axis=0: ctx.xp.stack(parts, axis),
    shape=_stack_shape,
    entries=lambda *parts, **_: tuple(part.int("each part") for part in parts),
    folds=True,
    narrows=True,
    packs=True,
    joins=lambda stacked, axis=0: jnp.moveaxis(stacked, 0, axis),
)


def stack(values: Iterable[Any], axis: int = 0, name: str | None = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    parts = operands(*listed(values, "values"), promoting=True)
    return apply("stack", *parts, axis=whole(axis, "axis"), name=name)


def pack(values: Iterable[Any], axis: int = 0, name: str | None = "pack") -> Tensor:
    """`stack`, under its older name."""
    return stack(values, axis, name)


def _unstack_shapes(x: Spec, axis: int = 0, num: int | None = None) -> list[Dims] | None:
    if x.dims is None:
        return None if num is None else [None] * num
    size = x.dims[normalize_axis(axis, len(x.dims))]
    if not shapes.compatible((size,), (num,)):
        raise errors.ValueError(f"axis {axis} of shape {show(x.dims)} does not hold {num} tensors")
    count = size if num is None else num
    return None if count is None else [shapes.replace(x.dims, axis)] * count


define(
    "unstack",
    lambda ctx, x, axis=0, num=None: tuple(ctx.xp.unstack(x, axis=axis)),
    shape=_unstack_shapes,
    multiple=True,
    folds=True,
    narrows=True,
    selects=True,
)


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """The slices of `value` along `axis`, as a list. `num` is needed if that size is unknown."""
    x, axis = convert_to_tensor(value), whole(axis, "axis")
    parts = _unstack_shapes(spec_of(x), axis, optional_whole(num, "num"))
    if parts is None:
        raise errors.ValueError(f"the size of axis {axis} of {x!r} is unknown; give num")
    return outputs_of(apply("unstack", x, axis=axis, num=len(parts), name=name), len(parts))


def unpack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = "unpack"
) -> list[Tensor]:
    """`unstack`, under its older name."""
    return unstack(value, num, axis, name)


def _lengths(total: Size, wanted: Sequence[Size], evenly: bool) -> list[Size]:
    """The lengths of the pieces; `wanted` is either their number or their sizes."""
    misfit = errors.ValueError(
        f"cannot split size {total} into {wanted[0] if evenly else list(wanted)}"
    )
    if evenly:
        count = wanted[0] or 0
        if count <= 0 or (total or 0) % count:
            raise misfit
        return [None if total is None else total // count] * count
    given = [size for size in wanted if size is not None and size != -1]
    if wanted.count(-1) > 1 or min(given, default=0) < 0:
        raise misfit
    rest = None if total is None or None in wanted else total - sum(given)
    if rest is not None and (rest < 0 or (rest and -1 not in wanted)):
        raise misfit
    return [rest if size == -1 else size for size in wanted]


def _split_shapes(x: Spec, pieces: Spec, axis: Spec, num: int | None = None) -> list[Dims] | None:
    wanted, chosen = pieces.sizes(), axis.int("axis")
    if wanted is None or (pieces.rank == 0 and None in wanted):
        return None if num is None else [shapes.unknown(x.rank)] * num
    total = None
    if x.dims is not None and chosen is not None:
        total = x.dims[normalize_axis(chosen, len(x.dims))]
    lengths = _lengths(total, wanted, evenly=pieces.rank == 0)
    if num not in (None, len(lengths)):
        raise errors.ValueError(f"num is {num}, but there are {len(lengths)} pieces")
    if x.dims is None or chosen is None:
        return [shapes.unknown(x.rank)] * len(lengths)
    return [shapes.replace(x.dims, chosen, length) for length in lengths]


def _split(ctx: Lowering, x: Value, pieces: Value, axis: Value, num: int | None = None) -> Value:
    (axis,) = ints(axis)
    lengths: list[Any] = _lengths(x.shape[axis], ints(pieces), evenly=pieces.ndim == 0)
    return tuple(ctx.xp.split(x, list(accumulate(lengths[:-1])), axis))


define(
    "split",
    _split,
    shape=_split_shapes,
    static=(1, 2),
    multiple=True,
    folds=True,
    narrows=True,
    selects=True,
)


def split(
    value: Any,
    num_or_size_splits: Any,
    axis: Any = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """`value` cut along `axis` into a number of equal pieces, or into pieces of the given sizes.

    One size may be -1, for the rest. `num` is needed if the number of pieces is unknown.
    """
    x, num = tensor_beside(value, num_or_size_splits, axis), optional_whole(num, "num")
    inputs = x, integers(num_or_size_splits, x), integers(axis, x)
    parts = _split_shapes(spec_of(inputs[0]), spec_of(inputs[1]), spec_of(inputs[2]), num)
    if parts is None:
        raise errors.ValueError(f"the number of pieces in {inputs[1]!r} is unknown; give num")
    return outputs_of(apply("split", *inputs, num=len(parts), name=name), len(parts))
