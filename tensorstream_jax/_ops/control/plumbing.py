"""Ops that only pass values on, or only order other ops."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Spec, define
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.rules import always

NO_VALUE: dict[str, Any] = {"dtype": always(None), "shape": always(None), "differentiable": ()}

define(
    "identity",
    lambda ctx, x, *_: x,
    entries=lambda x, *_: x.sizes(),
    differentiable=(0,),
    opaque=True,
)


@hooks.provide
def identity(input: Any, name: str | None = None) -> Tensor:
    """`input` again, as a node of its own."""
    return apply("identity", input, name=name)


define(
    "stop_gradient",
    lambda ctx, x: jax.lax.stop_gradient(x) if ctx.xp is jnp else x,
    differentiable=(),
    folds=True,
)


def stop_gradient(tensor: Any, name: str | None = None) -> Tensor:
    """`tensor`, counted as a constant by `gradients`."""
    return apply("stop_gradient", tensor, name=name)


define("flow_group", always(None), opaque=True, **NO_VALUE)
define("no_op", always(None), opaque=True, **NO_VALUE)


def group(inputs: Iterable[Any], name: str | None = None) -> Tensor:
    """An op without a value that runs a list of ops, in order."""
    if isinstance(name, Tensor):
        raise errors.TypeError("group takes one list of ops: group([a, b])")
    return apply("flow_group", *_flattened(inputs), name=name)


def no_op(name: str | None = None) -> Tensor:
    """An op that does nothing but wait for its control dependencies."""
    return apply("no_op", name=name)


def _flattened(inputs: Any) -> list[Any]:
    if isinstance(inputs, Mapping):
        inputs = inputs.values()
    if isinstance(inputs, Tensor | str | bytes | np.ndarray) or not isinstance(inputs, Iterable):
        return [] if inputs is None else [inputs]
    return [op for item in inputs for op in _flattened(item)]


def _output_spec(several: Spec, index: int) -> Spec:
    if several.outputs is None:
        raise errors.ValueError("the input does not have several outputs")
    return several.outputs.at(index)


# One of the outputs of an op that has several. The gem's files spell it `index`.
define(
    "output",
    lambda ctx, several, index: several[index],
    dtype=lambda several, index: _output_spec(several, index).dtype,
    shape=lambda several, index: _output_spec(several, index).dims,
    selects=True,
    opaque=True,
)
# The reverse: several values as the outputs of one op.
define(
    "bundle",
    lambda ctx, *values: values,
    dtype=lambda *values: [value.dtype for value in values],
    shape=lambda *values: [value.dims for value in values],
    multiple=True,
    opaque=True,
)
