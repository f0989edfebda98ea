"""Forms of its own ops that the gem refuses or gets wrong, in terms of forms that it gets right.

Each rule takes a node's inputs and attrs, and gives `None` if the node is fine as it is.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._formats.freezing.axes import (
    along,
    axis_of,
    contract,
    ranked_dims,
    size_of,
    sizes_of,
    take,
    value_of,
    window_margins,
)
from tensorstream_jax._formats.yaml_graph.gem_ops import BROADCASTING
from tensorstream_jax._graph.build import apply, value_dtype
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._ops.array.joining import stack
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import pad, reshape, tile
from tensorstream_jax._ops.math.binary import not_equal
from tensorstream_jax._ops.math.unary import floor
from tensorstream_jax._ops.nn.convolution import conv2d


def _one_sided(op: str, a: Tensor, b: Tensor) -> Tensor | None:
    """The gem stretches only one operand, so the other is tiled first."""
    if a.rank is None or b.rank is None:
        return None
    operands = [a, b]
    first = int(b.rank > a.rank)
    long, short = operands[first], operands[1 - first]
    spare = len(ranked_dims(long)) - len(ranked_dims(short))
    pairs = list(zip(ranked_dims(long), (1,) * spare + ranked_dims(short)))
    stretched = [m == 1 and n != 1 for m, n in pairs]
    if not any(stretched) or not (spare or any(n == 1 and m != 1 for m, n in pairs)):
        return None
    sizes = [1] * spare + sizes_of(short)
    operands[first] = tile(long, [size if grows else 1 for size, grows in zip(sizes, stretched)])
    return apply(op, *operands)


def _floor_div(a: Tensor, b: Tensor) -> Tensor | None:
    return floor(a / b) if value_dtype(a).is_floating else _one_sided("floor_div", a, b)


def _softmax(op: str, x: Tensor, axis: int = -1) -> Tensor | None:
    if axis != -1 and axis_of(x, axis) != len(ranked_dims(x)) - 1:
        return along(x, axis, -1, lambda vectors: apply(op, vectors))
    if op == "log_softmax" and (x.rank or 0) > 2:
        return reshape(apply(op, reshape(x, [-1, sizes_of(x)[-1]])), shape(x))
    return None


def _conv2d(
    x: Tensor,
    filter: Tensor,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] | None = None,
) -> Tensor | None:
    """The gem has no dilations, and with strides it places the windows of `SAME` elsewhere."""
    if not shapes.compatible((x.shape[3],), (filter.shape[2],)):
        raise errors.ValueError("it has no groups of channels")
    if dilations is not None:
        taps, (down, across) = value_of(filter), dilations[1:3]
        spaced = np.zeros((*(np.array(taps.shape[:2]) - 1) * (down, across) + 1, *taps.shape[2:]))
        spaced[::down, ::across] = taps
        return conv2d(x, spaced.astype(taps.dtype), strides, padding)
    if padding != "SAME" or set(strides) == {1}:
        return None
    margins = [
        window_margins(size_of(x, axis), size_of(filter, axis - 1), strides[axis], padding)
        for axis in (1, 2)
    ]
    return conv2d(pad(x, [(0, 0), *margins, (0, 0)]), filter, strides, "VALID")


def _bias_add(x: Tensor, bias: Tensor, data_format: str | None = None) -> Tensor | None:
    return along(x, 1, -1, lambda last: last + bias) if data_format == "NCHW" else None


def _mat_mul(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor | None:
    if a.rank is None or b.rank is None or a.rank == b.rank <= 3:
        return None
    left = [*range(2 - a.rank, 0), *("ki" if transpose_a else "ik")]
    right = [*range(2 - b.rank, 0), *("jk" if transpose_b else "kj")]
    return contract([a, b], [left, right], [*range(2 - max(a.rank, b.rank), 0), *"ij"])


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor | None:
    if axis == 0 and indices.rank != 0:
        return None
    sizes, axis = sizes_of(x), axis_of(x, axis)
    taken = take(x, reshape(indices, [-1]), axis)
    return reshape(taken, [*sizes[:axis], *sizes_of(indices), *sizes[axis + 1 :]])


def _pad(x: Tensor, paddings: Tensor, mode: str = "CONSTANT") -> Tensor | None:
    if mode.upper() == "CONSTANT":
        return None
    numpy_mode: Any = mode.lower()
    for axis, margins in enumerate(value_of(paddings).tolist()):
        if any(margins):
            x = take(x, np.pad(np.arange(size_of(x, axis)), margins, numpy_mode), axis)
    return x


def _slice(x: Tensor, begin: Tensor, *sizes: Tensor, **_: Any) -> Tensor | None:
    return apply("slice", x, begin, size=value_of(*sizes)) if sizes else None


def _strided_slice(x: Tensor, *bounds: Tensor) -> Tensor | None:
    known = [spec_of(bound).sizes() or () for bound in bounds]
    if not any(number is not None and number < 0 for numbers in known for number in numbers):
        return None
    for axis, part in enumerate(map(slice, *(value_of(b).ravel().tolist() for b in bounds))):
        x = take(x, np.arange(size_of(x, axis))[part], axis)
    return x


def _expand_dims(x: Tensor, axis: Tensor | None = None) -> Tensor | None:
    if axis is None or x.rank is None or spec_of(axis).int("axis") in (0, None):
        return None
    sizes, at = sizes_of(x), int(value_of(axis).item()) % (x.rank + 1)
    return reshape(x, [*sizes[:at], 1, *sizes[at:]])


def _counting_from_zero(op: str, position: int, *inputs: Tensor, **attrs: Any) -> Tensor | None:
    """The op with the axis at `position` among its inputs made non-negative."""
    axis = spec_of(inputs[position]).int("axis") if position < len(inputs) else None
    if axis is None or axis >= (-1 if op == "concat" else 0):
        return None
    given: list[Any] = list(inputs)
    given[position] = axis_of(inputs[1 if position == 0 else 0], axis)
    return apply(op, *given, **attrs)


def _unstack(x: Tensor, axis: int = 0, **attrs: Any) -> Tensor | None:
    return apply("unstack", x, axis=axis_of(x, axis), **attrs) if axis < 0 else None


def _cast(x: Tensor, data_type: Types) -> Tensor | None:
    return not_equal(x, 0) if data_type == Types.boolean and is_number(x.dtype) else None


def _cumprod(x: Tensor, **_: Any) -> None:
    if (x.rank or 0) > 1:
        raise errors.ValueError("it is right only for vectors")


def _case(predicates: Tensor, default: Tensor, *branches: Tensor, **attrs: Any) -> Tensor | None:
    """Of several true predicates the gem takes the last, so each gets a `case` of its own."""
    if len(branches) == 1 or attrs.get("exclusive"):
        return None
    for number in reversed(range(len(branches))):
        default = apply("case", stack([predicates[number]]), default, branches[number])
    return default


WORKAROUNDS: dict[str, Callable[..., Tensor | None]] = {
    **{op: functools.partial(_one_sided, op) for op in BROADCASTING},
    **{op: functools.partial(_softmax, op) for op in ("softmax", "log_softmax")},
    **{
        op: functools.partial(_counting_from_zero, op, position)
        for op, position in {"argmax": 1, "argmin": 1, "concat": 0, "split": 2}.items()
    },
    "floor_div": _floor_div,
    "conv2d": _conv2d,
    "bias_add": _bias_add,
    "mat_mul": _mat_mul,
    "gather": _gather,
    "pad": _pad,
    "slice": _slice,
    "strided_slice": _strided_slice,
    "expand_dims": _expand_dims,
    "unstack": _unstack,
    "cast": _cast,
    "cumprod": _cumprod,
    "case": _case,
}
