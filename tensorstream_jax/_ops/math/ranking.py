"""Finding the largest and smallest elements."""

import math
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, normalize_axis, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, integers, outputs_of, tensor_beside
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.rules import ints, is_integer, numeric


class ArgExtreme(Protocol):
    def __call__(
        self,
        input_a: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: DTypeLike = "int32",
    ) -> Tensor: ...


def _position_dtype(x: Spec, *_: Spec, output_type: Types = Types.int32) -> Types:
    numeric(x)
    return numeric(Spec(output_type))


def _position_shape(x: Spec, axis: Spec | None = None, **_: Any) -> Dims:
    chosen = 0 if axis is None else axis.int("axis")
    if x.dims is None or chosen is None:
        return shapes.unknown(len(x.dims) - 1) if x.dims else None
    if x.dims[normalize_axis(chosen, len(x.dims), errors.InvalidArgumentError)] == 0:
        raise errors.InvalidArgumentError(f"axis {chosen} of shape {show(x.dims)} is empty")
    return shapes.replace(x.dims, chosen)


def _arg_extreme(extreme: str, word: str) -> ArgExtreme:
    op = f"arg{extreme}"

    def lower(ctx: Lowering, x: Value, axis: Value = 0, **_: Any) -> Value:
        (axis,) = ints(axis)
        worst = -math.inf if extreme == "max" else math.inf
        numbers = x if is_integer(x) else ctx.xp.where(x != x, worst, x)
        return ctx.xp.argmax(x == getattr(ctx.xp, extreme)(numbers, axis, keepdims=True), axis)

    define(
        op,
        lower,
        dtype=_position_dtype,
        shape=_position_shape,
        static=(1,),
        differentiable=(),
        approximates=True,
        aliases=(f"arg_{extreme}",),
    )

    def function(
        input_a: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: DTypeLike = "int32",
    ) -> Tensor:
        x = tensor_beside(input_a, axis, dimension)
        chosen = next(item for item in (axis, dimension, 0) if item is not None)
        return apply(op, x, integers(chosen, x), output_type=as_dtype(output_type), name=name)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = (
        f"The position of the {word} element along `axis` (also called `dimension`), by default 0."
        "\n\nThe first of ties wins, and NaN never does."
    )
    return function


argmax = _arg_extreme("max", "largest")
argmin = _arg_extreme("min", "smallest")


def _top_k_shape(x: Spec, k: Spec, **_: Any) -> list[Dims]:
    count = k.int("k")
    if x.dims is None:
        return [None, None]
    if not x.dims or not 0 <= (count or 0) <= (math.inf if x.dims[-1] is None else x.dims[-1]):
        raise errors.ValueError(f"cannot take the top {count} of shape {show(x.dims)}")
    return [(*x.dims[:-1], count)] * 2


def _top_k(ctx: Lowering, x: Value, k: Value, **_: Any) -> Value:
    # XLA orders by bits, in which a NaN may be negative, and -0 is less than 0.
    keys = x if is_integer(x) else jnp.where(x != x, math.nan, jnp.where(x == 0, 0, x))
    indices = jax.lax.top_k(keys, *ints(k))[1]
    return jnp.take_along_axis(x, indices, -1, mode="promise_in_bounds"), indices


define(
    "top_k",
    _top_k,
    dtype=lambda x, k, **_: [numeric(x), Types.int32],
    shape=_top_k_shape,
    static=(1,),
    multiple=True,
)


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> list[Tensor]:
    """`[values, indices]` of the `k` largest along the last axis, always in descending order.

    NaN counts as the largest.
    """
    x = tensor_beside(input, k)
    return outputs_of(apply("top_k", x, integers(k, x), sorted=bool(sorted), name=name), 2)


def _in_top_k_shape(predictions: Spec, targets: Spec, k: Spec) -> Dims:
    k.int("k")
    rows = shapes.require_rank(predictions.dims, 2, "the predictions")[:1]
    return shapes.merge(rows, shapes.require_rank(targets.dims, 1, "the targets"))


def _in_top_k(ctx: Lowering, predictions: Value, targets: Value, k: Value) -> Value:
    chosen = targets[:, None] == jnp.arange(predictions.shape[1], dtype="int32")
    own = jnp.where(chosen, predictions, 0).sum(1, keepdims=True)
    return ((predictions > own).sum(1) < k) & chosen.any(1) & jnp.isfinite(predictions).all(1)


define(
    "in_top_k",
    _in_top_k,
    dtype=lambda predictions, *_: numeric(predictions) and Types.boolean,
    shape=_in_top_k_shape,
)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """For each row of `predictions`, whether fewer than `k` classes beat its target class.

    False for a target out of range, and for a row that is not all finite.
    """
    x = tensor_beside(predictions, targets, k)
    return apply("in_top_k", x, integers(targets, x), integers(k, x), name=name)
