"""Sums of products over any axes."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, Size, normalize_axis, show
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, operands
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed, wholes
from tensorstream_jax._ops.common.rules import numeric

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")


def einsum_terms(equation: str, count: int) -> tuple[list[str], str]:
    """The labels of each input and of the result, with one dot for an ellipsis."""
    match = _EQUATION.fullmatch(equation)
    if match is None:
        raise errors.ValueError(f"{equation!r} is not an equation such as 'ij,jk->ik'")
    terms = match[1].replace("...", ".").split(",")
    if len(terms) != count:
        raise errors.ValueError(f"{equation!r} takes {len(terms)} inputs, not {count}")
    uses = Counter("".join(terms))
    if match[2] is None:
        return terms, "".join(sorted(label for label in uses if label == "." or uses[label] == 1))
    result = match[2].replace("...", ".")
    if len(set(result)) < len(result) or not set(result) <= {*uses, "."}:
        raise errors.ValueError(f"the result of {equation!r} repeats a label or has a new one")
    return terms, result


def _einsum_shape(*inputs: Spec, equation: str) -> Dims:
    terms, result = einsum_terms(equation, len(inputs))
    sizes: dict[str, Size] = {}
    batch: Dims = ()
    for term, x in zip(terms, inputs):
        before, dot, after = term.partition(".")
        if x.dims is None:
            batch = None if dot else batch
            continue
        spare = len(x.dims) - len(before + after)
        if spare < 0 or (spare and not dot):
            raise errors.ValueError(f"{equation!r} does not fit an input of shape {show(x.dims)}")
        end = len(before) + spare
        batch = shapes.broadcast(batch, x.dims[len(before) : end])
        for label, size in zip(before + after, x.dims[: len(before)] + x.dims[end:]):
            if size is not None and sizes.setdefault(label, size) != size:
                both = f"{sizes[label]} and {size}"
                raise errors.ValueError(f"label {label!r} of {equation!r} has sizes {both}")
    before, dot, after = result.partition(".")
    if dot and batch is None:
        return None
    return (*map(sizes.get, before), *((batch or ()) if dot else ()), *map(sizes.get, after))


def _einsum(ctx: Lowering, *inputs: Value, equation: str) -> Value:
    order = {"optimize": True} if ctx.xp is np else {}  # Or NumPy would not use BLAS.
    return ctx.product(functools.partial(ctx.xp.einsum, equation, **order), *inputs)


define("einsum", _einsum, dtype=numeric, shape=_einsum_shape, approximates=True, is_product=True)


def einsum(equation: str, *inputs: Any, name: str | None = None) -> Tensor:
    """The product that `equation` writes in Einstein's notation, such as `"bij,bjk->bik"`."""
    if not isinstance(equation, str):
        raise errors.TypeError(f"einsum takes the equation first, not {equation!r}")
    return apply("einsum", *operands(*inputs), equation="".join(equation.split()), name=name)


def _tensordot_shape(a: Spec, b: Spec, axes_a: Sequence[int], axes_b: Sequence[int]) -> Dims:
    if a.dims is None or b.dims is None:
        return None
    kept: list[Size] = []
    summed = []
    for dims, axes in ((a.dims, axes_a), (b.dims, axes_b)):
        gone = [normalize_axis(axis, len(dims)) for axis in axes]
        kept += [size for axis, size in enumerate(dims) if axis not in gone]
        summed.append(tuple(dims[axis] for axis in dict.fromkeys(gone)))
    if len(summed[0]) < len(axes_a) or not shapes.compatible(*summed):
        raise errors.ValueError(
            f"cannot pair axes {list(axes_a)} of shape {show(a.dims)} "
            f"with axes {list(axes_b)} of shape {show(b.dims)}"
        )
    return tuple(kept)


def _tensordot(
    ctx: Lowering, a: Value, b: Value, axes_a: Sequence[int], axes_b: Sequence[int]
) -> Value:
    return ctx.product(functools.partial(ctx.xp.tensordot, axes=(axes_a, axes_b)), a, b)


define(
    "tensordot",
    _tensordot,
    dtype=numeric,
    shape=_tensordot_shape,
    approximates=True,
    is_product=True,
)


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """The sum of products over paired axes. The result has the other axes of `a`, then of `b`.

    `axes` is `[axes of a, axes of b]`, or a count `n` for the last `n` of `a` and the first of `b`.
    """
    if isinstance(axes, int | np.integer) and axes >= 0:
        axes = range(-axes, 0), range(axes)
    pair = [wholes(side, "axes") for side in listed(axes, "axes")]
    if len(pair) != 2 or len(pair[0]) != len(pair[1]):
        raise errors.ValueError(f"axes is a count or two lists of one length, not {axes!r}")
    return apply("tensordot", *operands(a, b), axes_a=pair[0], axes_b=pair[1], name=name)
