"""`tensor[...]`, with NumPy's basic indexing."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, Size, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, integers, tensor_beside
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.slicing import sliced_size, strided_slice
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._ops.common.rules import as_indices, check_range, ints

# A subscript's pattern lists one word per item: "index", "new", "...", or for a slice which of
# its bounds are given, as in "start:stop:" or "::step". The numbers are inputs.
_BOUNDS = ("start", "stop", "step")


def _index_shape(x: Spec, position: Spec) -> Dims:
    if x.dims == ():
        raise errors.ValueError("cannot index a scalar")
    return None if x.dims is None or position.dims is None else (*position.dims, *x.dims[1:])


def _index_entries(x: Spec, position: Spec) -> Dims:
    at = position.ints()
    if x.entries is None or at is None or not all(abs(i + 0.5) < len(x.entries) for i in at):
        return None
    return tuple(x.entries[i] for i in at)


def _position(ctx: Lowering, position: Value, size: int) -> Value:
    position = as_indices(position)
    check_range(ctx, position, -size, size)
    return int(position) if isinstance(position, np.ndarray) and not position.ndim else position


def _index(ctx: Lowering, x: Value, position: Value) -> Value:
    return ctx.xp.asarray(x)[_position(ctx, position, x.shape[0])]


define(
    "index",
    _index,
    shape=_index_shape,
    entries=_index_entries,
    differentiable=(0,),
    folds=True,
    narrows=True,
    selects=True,
)


def expanded_pattern(pattern: Sequence[str], dims: tuple[Size, ...]) -> list[str]:
    """The pattern with one word for each axis, beside the new ones."""
    spare = len(dims) - sum(word not in ("new", "...") for word in pattern)
    if spare < 0:
        raise errors.ValueError(f"too many indices for shape {show(dims)}")
    words = [*pattern, *["..."] * ("..." not in pattern)]
    at = words.index("...")
    return [*words[:at], *["::"] * spare, *words[at + 1 :]]


def take_bounds(word: str, numbers: Iterable[Any]) -> list[Any]:
    supply = iter(numbers)
    return [next(supply, None) if part else None for part in word.split(":")]


def _subscript_shape(x: Spec, bounds: Spec, offsets: Spec, pattern: Sequence[str]) -> Dims:
    if x.dims is None:
        return None
    sizes, numbers = iter(x.dims), iter(bounds.sizes() or ())
    result: list[Size] = []
    for word in expanded_pattern(pattern, x.dims):
        size = 1 if word == "new" else next(sizes)
        if ":" in word:
            limits = take_bounds(word, numbers)
            known = all(limit is not None for limit, part in zip(limits, word.split(":")) if part)
            size = sliced_size(size, *limits) if known else None
        if word != "index":
            result.append(size)
    return tuple(result)


def _subscript(
    ctx: Lowering, x: Value, bounds: Value, offsets: Value, pattern: Sequence[str]
) -> Value:
    numbers, sizes = iter(ints(bounds)), iter(x.shape)
    positions = (offsets[i, ...] for i in range(offsets.size))
    selection: list[Any] = []
    for word in expanded_pattern(pattern, x.shape):
        size = 1 if word == "new" else next(sizes)
        if word == "index":
            selection.append(_position(ctx, next(positions), size))
        else:
            selection.append(None if word == "new" else slice(*take_bounds(word, numbers)))
    return ctx.xp.asarray(x)[tuple(selection)]


define(
    "subscript",
    _subscript,
    shape=_subscript_shape,
    static=(1,),
    differentiable=(0,),
    folds=True,
    narrows=True,
    selects=True,
)


@hooks.provide
def index(tensor: Any, sel: Any, name: str | None = None) -> Tensor:
    """`tensor[sel]`: integers, slices, `None` and `...` as in NumPy. Integers may be tensors."""
    items = sel if isinstance(sel, tuple) else (sel,)
    x = tensor_beside(tensor, items)
    if len(items) == 1 and items[0] is not None and items[0] is not Ellipsis:
        # These forms keep to ops that the gem runs.
        if not isinstance(items[0], slice):
            return apply("index", x, integers(items[0], x), name=name)
        if items[0].step is None:
            return _leading_slice(x, items[0], name or "index")
    inputs, pattern = subscript_of(x, items)
    return apply("subscript", x, *inputs, pattern=pattern, name=name or "index")


def subscript_of(x: Tensor, items: Sequence[Any]) -> tuple[list[Tensor], list[str]]:
    """The further inputs and the pattern of the `subscript` op for `x[items]`."""
    pattern: list[str] = []
    bounds: list[Any] = []
    offsets: list[Any] = []
    for item in items:
        if isinstance(item, slice):
            given = [getattr(item, bound) for bound in _BOUNDS]
            pattern.append(":".join("" if v is None else b for b, v in zip(_BOUNDS, given)))
            bounds += [value for value in given if value is not None]
        elif item is None or item is Ellipsis:
            pattern.append("new" if item is None else "...")
        else:
            pattern.append("index")
            offsets.append(item)
    inputs = [integers(numbers, x) for numbers in (bounds, offsets)]
    if pattern.count("...") > 1 or any(numbers.rank not in (None, 1) for numbers in inputs):
        raise errors.ValueError("index with scalars, slices, None and one `...`, or use gather")
    return inputs, pattern


def _leading_slice(x: Tensor, part: slice, name: str) -> Tensor:
    start, stop = 0 if part.start is None else part.start, part.stop
    length = (dims_of(x) or (None,))[0]
    if length is not None and not isinstance(start, Tensor) and not isinstance(stop, Tensor):
        bounds = (optional_whole(bound, "a slice's bound") for bound in (start, stop))
        start, stop, _ = slice(*bounds).indices(length)
    elif stop is None:
        stop = shape(x)[0]
    return strided_slice(x, [start], [stop], [1], name=name)
