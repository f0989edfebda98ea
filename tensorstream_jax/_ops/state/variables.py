"""Making, initialising and assigning variables."""

from collections.abc import Callable, Iterable
from typing import Any

import jax.numpy as jnp

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types
from tensorstream_jax._core.literals import natural_dtype, nested_shape
from tensorstream_jax._core.registry import Kind, Spec, Value, define, no_lowering
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, operands, tensors_in
from tensorstream_jax._graph.graph import Graph, unviewed
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Initializer, Variable, as_variable
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.common.rules import broadcast, numeric
from tensorstream_jax._ops.control.plumbing import group

define("variable_v2", no_lowering, kind=Kind.VARIABLE)


@hooks.provide
def variable(
    value: Any,
    name: str | None = None,
    initializer: Any = None,
    graph: Graph | None = None,
    dtype: DTypeLike | None = None,
    trainable: bool = True,
) -> Variable:
    """A new variable that starts at `value`, or at `initializer` if that is given.

    Shape and dtype come from the initial value, except that a list of whole numbers gives
    float32, as in the gem.
    """
    if not isinstance(graph := unviewed(graph), Graph | None):
        raise errors.TypeError(f"graph must be a Graph, not {graph!r}")
    initial, dims = value if initializer is None else initializer, None
    if initial is None:
        raise errors.ValueError("a variable needs an initial value")
    if isinstance(initial, Initializer):
        if value is None or value is initial:
            raise errors.ValueError("an initializer needs a shape; use get_variable")
        dims = value.shape if isinstance(value, Tensor) else nested_shape(value)
    else:
        value = initial
    if dtype is None and not callable(value):
        is_list = isinstance(value, list | tuple)
        if is_list and next(tensors_in(value), None) is None:
            dtype = Types.float32 if natural_dtype(value).is_integer else natural_dtype(value)
        elif not is_list:
            dtype = Tensor.detect_type(value)
    options = {"name": name, "initializer": initial, "graph": graph, "trainable": trainable}
    return Variable(dtype, None, dims, options)


@hooks.provide
def variables_initializer(var_list: Iterable[Variable], name: str | None = None) -> Tensor:
    """An op that gives each of the variables its initial value, in order."""
    variables = map(as_variable, listed(var_list, "var_list"))
    return group([item.initializer for item in variables], name=name)


def global_variables_initializer() -> Tensor:
    """An op that initialises all variables that exist now."""
    return Variable.global_variables_initializer()


def fits_variable(ref: Spec, dims: Dims) -> Dims:
    """The rule that what is written to a variable has its shape."""
    if not shapes.compatible(ref.dims, dims):
        raise errors.ValueError(
            f"cannot store shape {show(dims)} in a variable of {show(ref.dims)}"
        )
    return shapes.merge(ref.dims, dims)


def _assignment(op: str, ref: Variable, value: Any, name: str | None) -> Tensor:
    return apply(op, *operands(as_variable(ref), value), name=name)


define(
    "assign",
    lambda ctx, _, value: (value,),
    kind=Kind.STATEFUL,
    shape=lambda ref, value: fits_variable(ref, value.dims),
    writes=1,
    overwrites=True,
    opaque=True,
)


@hooks.provide
def assign(ref: Variable, value: Any, name: str | None = None) -> Tensor:
    """An op that stores `value` in the variable `ref`, and yields it."""
    return _assignment("assign", ref, value, name)


def _accumulating(op: str, combine: Callable[[Value, Value], Value]) -> None:
    define(
        op,
        lambda ctx, stored, value: (combine(stored, value),),
        kind=Kind.STATEFUL,
        dtype=numeric,
        shape=lambda ref, value: fits_variable(ref, broadcast(ref, value)),
        writes=1,
    )


_accumulating("assign_add", jnp.add)
_accumulating("assign_sub", jnp.subtract)


@hooks.provide
def assign_add(ref: Variable, value: Any, name: str | None = None) -> Tensor:
    """An op that adds `value` to the variable `ref`, and yields the sum."""
    return _assignment("assign_add", ref, value, name)


@hooks.provide
def assign_sub(ref: Variable, value: Any, name: str | None = None) -> Tensor:
    """An op that subtracts `value` from the variable `ref`, and yields the difference."""
    return _assignment("assign_sub", ref, value, name)
