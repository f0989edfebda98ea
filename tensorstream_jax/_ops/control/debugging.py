"""Printing and checking values as they are computed."""

import builtins
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import OPS, Lowering, Spec, Value, define
from tensorstream_jax._core.rows import dense
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, builder_for, operands, tensors_in
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import NUMERIC_CHECKS
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._ops.common.rules import always, broadcast, comparable, floating
from tensorstream_jax._ops.control import tensorflow_printing  # noqa: F401  (Defines ops.)


def _written(value: Value, limit: int | None = None) -> str:
    """A value on one line, as a nested list."""
    if value is None or isinstance(value, str):
        return str(value)
    array = np.asarray(value)
    if array.ndim == 0:
        return str(array[()])
    items = [repr(row) if isinstance(row, str) else _written(row, limit) for row in array[:limit]]
    return f"[{', '.join(items + ['...'] * (len(items) < len(array)))}]"


def _print(ctx: Lowering, x: Value, *data: Value, message: str | None = None) -> Value:
    def write(*values: Value) -> None:
        builtins.print(*([message] if message else []), *map(_written, values))

    ctx.effect(write, *dense(data))
    return x


define("print", _print, differentiable=(0,), has_effect=True, opaque=True)


@hooks.provide
def print(input: Any, data: Any, message: str | None = None, name: str | None = None) -> Tensor:
    """`input`, which writes `MESSAGE DATA` as one line on stdout whenever it is computed.

    `data` is a tensor or a list of tensors.
    """
    return apply("print", input, *_several(data), message=_text(message), name=name)


def _text(message: Any) -> str | None:
    return None if message is None else str(message)


def _several(data: Any) -> list[Any]:
    holds_tensors = isinstance(data, list | tuple) and next(tensors_in(data), None) is not None
    return list(data) if holds_tensors else [data]


def _check_numerics(ctx: Lowering, x: Value, message: str = "") -> Value:
    def error(values: Value) -> Exception:
        flat = np.ravel(values).astype(np.float64)
        at = int(np.argmin(np.isfinite(flat)))
        position = [int(i) for i in np.unravel_index(at, np.shape(values))]
        return errors.InvalidArgumentError(f"{message}: the tensor holds {flat[at]} at {position}")

    ctx.check(ctx.xp.isfinite(x).all(), error, x)
    return x


define("check_numerics", _check_numerics, dtype=floating, approximates=True)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, unless it holds NaN or infinity: then the run raises `InvalidArgumentError`."""
    (x,) = operands(tensor, default=Types.float32)
    return apply("check_numerics", x, message=str(message), name=name)


def add_check_numerics_ops() -> Tensor:
    """Make every run of the default graph raise `InvalidArgumentError` where a NaN arises.

    So does an infinity, unless it stems from a constant, such as a mask. The error names the op,
    also if it is that op's derivative which fails. Ops that are made later are checked too.

    Returns:
        An op without a value, which need not be fetched. Fetched alone, it computes and checks all
        that the run's feeds allow, short of assignments and effects.
    """
    graph = Graph.get_default_graph()
    builder = builder_of(graph)
    if not graph.get_collection(NUMERIC_CHECKS):
        definition = builder.describe(OPS["no_op"], (), {}, Spec(None))._replace(controls=())
        graph.add_to_collection(NUMERIC_CHECKS, builder.add(definition, "numeric_checks"))
        builder.forget_runs()
    check: Tensor = graph.get_collection(NUMERIC_CHECKS)[0]
    return check


def _assert_equal(
    ctx: Lowering, x: Value, y: Value, *data: Value, message: Any = None, summarize: Any = None
) -> None:
    def error(a: Value, b: Value, *shown: Value) -> Exception:
        limit = 3 if summarize is None else None if summarize < 0 else summarize
        left, right = (side.ravel() for side in np.broadcast_arrays(a, b))
        at = int(np.argmax(comparable(ctx, left) != comparable(ctx, right)))
        parts = [f"{message or 'assertion failed'}:"]
        if not shown or a.dtype != bool:  # That a condition is false goes without saying.
            parts.append(f"{left[at]} is not {right[at]};")
        details = [_written(value, limit) for value in shown or (a, b)]
        return errors.InvalidArgumentError(" ".join([*parts, *details]))

    ctx.check((comparable(ctx, x) == comparable(ctx, y)).all(), error, x, y, *data)


def _assert_shape(x: Spec, y: Spec, *_: Spec, **__: Any) -> None:
    try:
        broadcast(x, y)
    except errors.ValueError as error:
        raise _Mismatch(str(error)) from None


class _Mismatch(errors.ValueError, errors.InvalidArgumentError):
    """Shapes that do not fit are both a bad argument and a failed assertion."""


define(
    "assert_equal",
    _assert_equal,
    dtype=always(None),
    shape=_assert_shape,
    differentiable=(),
    folds=True,
)


def assert_equal(
    x: Any,
    y: Any,
    data: Any = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Tensor:
    """An op without a value that raises `InvalidArgumentError` unless all of `x == y`.

    The error holds `message` and the first `summarize` elements of `data`, by default `x` and `y`.
    """
    shown = [] if data is None else _several(data)
    with entered(builder_for(x, y, shown)):
        inputs = *operands(x, y), *shown
    attrs: Any = {"message": _text(message), "summarize": optional_whole(summarize, "summarize")}
    return apply("assert_equal", *inputs, name=name, **attrs)
