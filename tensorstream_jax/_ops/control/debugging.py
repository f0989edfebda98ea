"""Printing and checking values as they are computed."""

import builtins
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._core.rows import dense
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, builder_for, operands, tensors_in
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import NodeDef, Operation
from tensorstream_jax._graph.tensor import Tensor, node_def, redefine, spec_of
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._ops.common.options import optional_whole
from tensorstream_jax._ops.common.rules import always, broadcast, comparable, floating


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


_CHECK_NUMERICS = define("check_numerics", _check_numerics, dtype=floating, approximates=True)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, unless it holds NaN or infinity: then the run raises `InvalidArgumentError`."""
    (x,) = operands(tensor, default=Types.float32)
    return apply("check_numerics", x, message=str(message), name=name)


def add_check_numerics_ops() -> None:
    """Pass every floating-point input of every op in the default graph through `check_numerics`."""
    graph = Graph.get_default_graph()
    builder, checks = builder_of(graph), dict[Operation, Operation]()

    def checked(node: Operation, user: NodeDef) -> Operation:
        source, spec, variable = node_def(node), spec_of(node), variable_of(node)
        is_float = spec.dtype is not None and spec.dtype.is_floating and not spec.outputs
        if not is_float or source.op is _CHECK_NUMERICS:
            return node
        # An op under control dependencies reads its variables afresh, and so must its check.
        controls = () if variable is None else user.controls
        check = None if controls else checks.get(node)
        if check is None:
            attrs = {"message": node.name if variable is None else variable.name}
            made = builder.describe(_CHECK_NUMERICS, (node,), attrs, Spec(spec.dtype, spec.dims))
            made = made._replace(controls=controls, device=source.device, source=source.source)
            check = builder.add(made, f"{node.name}/check_numerics")
        return check if controls else checks.setdefault(node, check)

    ordered: dict[str, Operation] = {}
    with builder.scopes.changed(name="", internal=True):
        for node in list(graph.nodes.values()):
            user = node_def(node)
            if user.op.kind not in (Kind.GRADIENT, Kind.LOOP) and user.op is not _CHECK_NUMERICS:
                kept = user.op.written(len(user.inputs))
                rest = [checked(item, user) for item in user.inputs[kept:]]
                redefine(node, user._replace(inputs=(*user.inputs[:kept], *rest)))
            # Files list inputs before their users.
            ordered.update({item.name: item for item in (*node.inputs, node)})
    graph.nodes = ordered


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
