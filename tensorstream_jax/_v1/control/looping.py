"""Loops. `parallel_iterations` and `swap_memory` cannot change a result, and are ignored."""

from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._ops.control import looping, scanning
from tensorstream_jax._ops.control.loop_values import nested, paired, require_callables
from tensorstream_jax._ops.control.plumbing import stop_gradient
from tensorstream_jax._v1.core.calls import Function, either, op
from tensorstream_jax._v1.core.conversion import callback
from tensorstream_jax._v1.core.dtypes import as_dtype

__all__ = ["foldl", "foldr", "map_fn", "scan", "while_loop"]

_STACKED = "TensorArrayStack/TensorArrayGatherV3"


@op("while", result="Exit")
def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: Any = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    require_callables(body=body)
    given = []

    def advance(*values: Any) -> Any:
        given.append(callback(body)(*values))
        return given[-1]

    final = looping.while_loop(
        callback(cond),
        advance,
        loop_vars,
        shape_invariants,
        back_prop=back_prop,
        maximum_iterations=maximum_iterations,
        return_same_structure=True,
    )
    if len(final) == 1 and not return_same_structure:
        return final[0]
    # The body decides between a list and a tuple.
    return type(given[-1])(final) if given and type(given[-1]) in (list, tuple) else final


@op("scan", result=_STACKED)
def scan(
    fn: Any,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: Any = None,
) -> Any:
    return scanning.scan(
        callback(fn), elems, initializer, back_prop=back_prop, reverse=reverse, name="while"
    )


def _fold(name: str, reverse: bool) -> Function:
    def fold(
        fn: Any,
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: Any = None,
    ) -> Any:
        return _held_unless(back_prop, scanning.fold(callback(fn), elems, initializer, reverse))

    fold.__name__ = fold.__qualname__ = name
    return op(name, result="while/Exit_2")(fold)


foldl, foldr = _fold("foldl", reverse=False), _fold("foldr", reverse=True)


@op("map", result=_STACKED)
def map_fn(
    fn: Any,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: Any = None,
    fn_output_signature: Any = None,
) -> Any:
    require_callables(fn=fn)
    signature = either("fn_output_signature", fn_output_signature, "dtype", dtype)

    def checked(row: Any) -> Any:
        template = row if signature is None else signature
        pairs = paired(template, callback(fn)(row), "the result of fn")
        return nested(template, [_of_dtype(value, like) for like, value in pairs])

    return _held_unless(back_prop, scanning.map_fn(checked, elems, name="while"))


def _of_dtype(value: Any, like: Any) -> Any:
    """`like` is a dtype, or has one."""
    if isinstance(value, list | tuple | dict):
        raise errors.ValueError("fn returns several values; list them in fn_output_signature")
    dtype = as_dtype(like if isinstance(like, type) else getattr(like, "dtype", like))
    tensor = convert_to_tensor(value, dtype.name)
    if dtype != tensor.dtype:
        raise errors.ValueError(
            f"fn returns {tensor.dtype}, not {dtype.name}; say so with fn_output_signature"
        )
    return tensor


def _held_unless(back_prop: bool, results: Any) -> Any:
    return results if back_prop else jax.tree.map(stop_gradient, results)
