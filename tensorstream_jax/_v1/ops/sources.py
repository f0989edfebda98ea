"""Constants and placeholders."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.literals import nested_shape
from tensorstream_jax._graph import build
from tensorstream_jax._graph.nodes import Operation, rely_on_value
from tensorstream_jax._graph.tensor import Tensor, known_value
from tensorstream_jax._ops.state import sources
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.core.shapes import as_dims

__all__ = [
    "constant", "convert_to_tensor", "get_static_value", "is_tensor", "placeholder",
    "placeholder_with_default",
]  # fmt: skip


@op("Const")
def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: Any = "Const",
    verify_shape: bool = False,
) -> Any:
    if verify_shape and shape is not None and nested_shape(value) != as_dims(shape):
        raise errors.TypeError(f"expected shape {shape}, not {list(nested_shape(value))}")
    return sources.constant(value, dtype, shape)


def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Any:
    if isinstance(value, Tensor):
        tensor = wrap(value)
    elif next(build.tensors_in([value]), None) is not None:
        tensor = _packed(value, name)
    else:
        try:
            tensor = constant(value, dtype or dtype_hint or preferred_dtype, name=name)
        except errors.ValueError:
            tensor = constant(value, dtype, name=name)
    if dtype is not None and as_dtype(dtype) != tensor.dtype:
        raise errors.ValueError(f"{tensor!r} is not of dtype {as_dtype(dtype).name}; use tf.cast")
    return tensor


@op("packed")
def _packed(values: Any, name: str | None) -> Any:
    return build.convert_to_tensor(values)


@op("Placeholder")
def placeholder(dtype: Any, shape: Any = None, name: Any = None) -> Any:
    return sources.placeholder(dtype, shape)


@op("PlaceholderWithDefault")
def placeholder_with_default(input: Any, shape: Any, name: Any = None) -> Any:
    return sources.placeholder_with_default(input, shape)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    if not isinstance(tensor, Tensor):
        return tensor
    if (known := known_value(node := unwrap(tensor))) is None:
        return None
    if isinstance(node, Operation):
        rely_on_value(node)
    return known.copy()[()]
