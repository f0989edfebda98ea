"""Constants and placeholders."""

from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import DTypeLike, as_dtype, optional_dtype
from tensorstream_jax._core.literals import fit_to_shape, to_array
from tensorstream_jax._core.registry import Kind, OpDef, Spec, Value, define, no_lowering
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    convert_to_tensor,
    operands,
    tensors_in,
)
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.common.rules import from_attr

define("const", no_lowering, kind=Kind.CONSTANT)


def constant(
    value: Any,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    internal: bool = False,
    name: str | None = "Const",
) -> Tensor:
    """A tensor with a fixed value, which is copied.

    Args:
        value: A number, string, nested list or array.
        dtype: By default float32 for Python floats and int32 for ints. Fractions are truncated.
        shape: Filled with the elements in order; the last is repeated as needed.
        internal: Marks the node as not the user's own.
        name: The node's name.
    """
    if shape is None and next(tensors_in([value]), None) is not None:
        tensor = convert_to_tensor(value, name=name)
        return tensor if dtype is None else cast(tensor, dtype)
    array = to_array(value, optional_dtype(dtype))
    dims = shapes.as_dims(shape)
    if dims is not None:
        if None in dims:
            raise errors.ValueError(f"a constant needs a full shape, not {shapes.show(dims)}")
        array = fit_to_shape(array, tuple(size or 0 for size in dims))
    return builder_for().constant(array, name, bool(internal))


_PLACEHOLDER = define(
    "placeholder",
    no_lowering,
    kind=Kind.PLACEHOLDER,
    dtype=from_attr("data_type"),
    shape=from_attr("shape"),
)


def placeholder(dtype: DTypeLike, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor whose value each run is fed. `None` is any size, or for `shape` any rank."""
    attrs = {"data_type": as_dtype(dtype), "shape": shapes.as_dims(shape)}
    return builder_for().emit(_PLACEHOLDER, (), attrs, name)


def _default_shape(default: Spec, shape: Dims) -> Dims:
    shapes.merge(shape, default.dims)
    return shape


define("placeholder_with_default", no_lowering, kind=Kind.PLACEHOLDER, shape=_default_shape)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A placeholder that need not be fed: `input` is computed in its place when it is not."""
    (default,) = operands(input)
    if not isinstance(builder_for(default), GraphBuilder):
        return default
    name = name or "PlaceholderWithDefault"
    return apply("placeholder_with_default", default, shape=shapes.as_dims(shape), name=name)


# What a placeholder becomes when it is fed a tensor, or left to its default.
define(
    "ensure_shape",
    lambda ctx, x, shape: x,
    shape=lambda x, shape: shapes.merge(shape, x.dims),
    opaque=True,
)


@jax.custom_jvp
def _in_place_of(fed: Value, _: Value) -> Value:
    return fed


_in_place_of.defjvps(lambda tangent, *_: tangent, lambda tangent, *_: tangent)

# What a fed node becomes where gradients pass through it: they go on into its own computation.
FED_IN_PLACE = OpDef(
    "fed",
    lambda ctx, fed, computed: _in_place_of(fed, computed),
    shape=lambda fed, computed: shapes.merge(fed.dims, computed.dims),
)
