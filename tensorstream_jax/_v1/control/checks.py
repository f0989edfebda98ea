"""Assertions. One that is bound to fail raises as it is built."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import OPS, Kind
from tensorstream_jax._graph.build import apply, convert_to_tensor, graph_of, value_dtype
from tensorstream_jax._graph.nodes import Operation, dependencies, post_order
from tensorstream_jax._graph.tensor import Tensor, node_def, spec_of
from tensorstream_jax._ops.array.measuring import rank as rank_of
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.control import debugging, plumbing
from tensorstream_jax._ops.math import unary
from tensorstream_jax._runtime.planning.checking import harmless_results
from tensorstream_jax._v1.core.calls import Function, alike, either, op
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.core.errors import InvalidArgumentError

__all__ = [
    "Assert", "add_check_numerics_ops", "assert_equal", "assert_greater", "assert_greater_equal",
    "assert_integer", "assert_less", "assert_less_equal", "assert_near", "assert_negative",
    "assert_non_negative", "assert_non_positive", "assert_none_equal", "assert_positive",
    "assert_rank", "assert_rank_at_least", "assert_type", "check_numerics",
    "verify_tensor_all_finite",
]  # fmt: skip


@op("Assert", result="Assert")
def Assert(condition: Any, data: Any, summarize: int | None = None, name: Any = None) -> Any:
    return _assertion(convert_to_tensor(condition), data, summarize)


def _assertion(holds: Tensor, data: Any, summarize: int | None) -> Tensor:
    """Text goes into the message, since as a tensor it would make each run wait for the host."""
    if holds.dtype != Types.boolean:
        raise errors.TypeError(f"the condition must be boolean, not {holds.dtype}")
    items = listed(data, "data")
    words = [f"[{item}]" for item in items if isinstance(item, str)]
    shown = [convert_to_tensor(item) for item in items if not isinstance(item, str)]
    message = " ".join(["assertion failed:", *words]) if words else None
    return debugging.assert_equal(holds, True, shown or [holds], summarize, message)


def _require(
    comparison: str, sides: Sequence[Tensor], claim: str, data: Any, summarize: Any, message: Any
) -> Tensor:
    words = [*([] if message is None else [message]), f"Condition {claim} did not hold"]
    holds, known = apply(comparison, *sides), [spec_of(side).value for side in sides]
    is_known = all(value is not None for value in known)
    if is_known and not np.all(OPS[comparison].lower_on_host(bool, known, {})):
        raise InvalidArgumentError(": ".join(map(str, [*words, *known])))
    return _assertion(holds, [*words, *sides] if data is None else data, summarize)


def _named(name: str, function: Function) -> Function:
    function.__name__ = function.__qualname__ = name
    return op(name, result="Assert/Assert")(function)


def _of_two(name: str, symbol: str, comparison: str) -> Function:
    def check(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: Any = None,
        message: Any = None,
        name: Any = None,
    ) -> Any:
        return _require(comparison, alike(x, y), f"x {symbol} y", data, summarize, message)

    return _named(name, check)


def _of_one(name: str, symbol: str, comparison: str) -> Function:
    def check(
        x: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
    ) -> Any:
        sides = alike(convert_to_tensor(x), 0)
        return _require(comparison, sides, f"x {symbol} 0", data, summarize, message)

    return _named(name, check)


def _of_rank(name: str, symbol: str, comparison: str) -> Function:
    def check(
        x: Any,
        rank: Any,
        data: Any = None,
        summarize: Any = None,
        message: Any = None,
        name: Any = None,
    ) -> Any:
        ranks = alike(rank_of(x), rank)
        try:
            return _require(comparison, ranks, f"rank {symbol} n", data, summarize, message)
        except InvalidArgumentError as error:
            raise errors.ValueError(error.message) from None

    return _named(name, check)


assert_equal = _of_two("assert_equal", "==", "equal")
assert_none_equal = _of_two("assert_none_equal", "!=", "not_equal")
assert_less = _of_two("assert_less", "<", "less")
assert_less_equal = _of_two("assert_less_equal", "<=", "less_equal")
assert_greater = _of_two("assert_greater", ">", "greater")
assert_greater_equal = _of_two("assert_greater_equal", ">=", "greater_equal")
assert_negative = _of_one("assert_negative", "<", "less")
assert_non_positive = _of_one("assert_non_positive", "<=", "less_equal")
assert_positive = _of_one("assert_positive", ">", "greater")
assert_non_negative = _of_one("assert_non_negative", ">=", "greater_equal")
assert_rank = _of_rank("assert_rank", "==", "equal")
assert_rank_at_least = _of_rank("assert_rank_at_least", ">=", "greater_equal")


@op("assert_near", result="Assert/Assert")
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: Any = None,
    message: Any = None,
    name: Any = None,
) -> Any:
    x, y = alike(x, y)
    usual = 10 * float(np.finfo(value_dtype(x).as_numpy_dtype).eps)
    rtol, atol = (usual if tolerance is None else tolerance for tolerance in (rtol, atol))
    holds = unary.abs(x - y) < atol + rtol * unary.abs(y)
    words = [*([] if message is None else [message]), "x and y are not equal within the tolerance"]
    return _assertion(holds, [*words, x, y] if data is None else data, summarize)


@op("assert_type", result="statically_determined_correct_type")
def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: Any = None) -> Any:
    dtype, wanted = convert_to_tensor(tensor).dtype, as_dtype(tf_type)
    return _require_dtype(wanted == dtype, f"{wanted.name}, not {dtype}", message)


@op("assert_integer", result="statically_determined_was_integer")
def assert_integer(x: Any, message: Any = None, name: Any = None) -> Any:
    dtype = value_dtype(convert_to_tensor(x))
    return _require_dtype(dtype.is_integer, f"integers, not {dtype}", message)


def _require_dtype(holds: bool, wanted: str, message: Any) -> Tensor:
    if not holds:
        raise errors.TypeError(f"{message or 'assertion failed'}: the tensor must hold {wanted}")
    return plumbing.no_op()


@op("CheckNumerics")
def check_numerics(tensor: Any, message: str, name: Any = None) -> Any:
    return debugging.check_numerics(tensor, message)


@op("VerifyFinite", result="control_dependency")
def verify_tensor_all_finite(
    t: Any = None, msg: Any = None, name: Any = None, x: Any = None, message: Any = None
) -> Any:
    return debugging.check_numerics(either("x", x, "t", t), either("message", message, "msg", msg))


assert_all_finite = verify_tensor_all_finite


@op("group_deps")
def add_check_numerics_ops() -> Any:
    """Unlike the engine's function, this checks only the ops so far, and only when it is run."""

    def needed_regardless(node: Operation) -> Sequence[Operation]:
        kind = node_def(node).op.kind
        return () if kind is Kind.LOOP else node.inputs[: 1 if kind is Kind.BRANCH else None]

    def is_checked(node: Operation) -> bool:
        definition = node_def(node)
        is_float = node.dtype is not None and node.dtype.is_floating
        return is_float and not (definition.op.multiple or definition.internal)

    ends = harmless_results(plumbing.no_op().op, dependencies, lambda _: False)
    nodes = list(filter(is_checked, post_order(ends, needed_regardless)))
    with graph_of(nodes).control_dependencies(None):
        return plumbing.group([debugging.check_numerics(node, node.name) for node in nodes])
