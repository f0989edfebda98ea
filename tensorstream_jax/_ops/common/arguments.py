"""The gem's public checks and conversions of arguments."""

from collections.abc import Iterable, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import nested_shape
from tensorstream_jax._graph.build import operands, tensors_in
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import listed


def check_if_dense(value: Any, expected_shape: Sequence[int] | None = None) -> None:
    """Raise `ValueError` for a ragged list, or one of another shape. Scalars and `[]` pass."""
    if not isinstance(value, list | tuple) or not value:
        return
    shape = shape_eval(value)
    if expected_shape is not None and not shapes.compatible(
        tuple(shape), shapes.as_dims(expected_shape)
    ):
        raise errors.ValueError(f"expected shape {expected_shape}, not {shape}")


def check_data_types(*args: Any) -> Types | None:
    """The dtype of the tensors among `args`, if any. Raises `ValueError` if they differ."""
    dtypes = list(dict.fromkeys(arg.dtype for arg in args if isinstance(arg, Tensor)))
    if len(dtypes) > 1:
        raise errors.ValueError(f"the tensors must have one dtype, not {dtypes}")
    return dtypes[0] if dtypes else None


def check_allowed_types(input: Any, types: Iterable[DTypeLike]) -> Any:
    """Raise `ValueError` for a tensor whose dtype is not listed. Returns anything but a tensor."""
    if not isinstance(input, Tensor):
        return input
    allowed = [as_dtype(dtype) for dtype in listed(types, "types")]
    if input.dtype not in allowed:
        raise errors.ValueError(f"{input.name!r} is {input.dtype}, not one of {allowed}")
    return None


def apply_data_type_coercion(*args: Any) -> list[Tensor]:
    """`args` as tensors, in the dtype that the tensors among them share."""
    return operands(*args) if args else []


def shape_eval(input: Any) -> list[int]:
    """The shape of a nested list, in which a tensor counts as one element."""
    return list(nested_shape(_without_tensors(input)))


def _without_tensors(value: Any) -> Any:
    if next(tensors_in([value]), None) is None:
        return value
    return 0 if isinstance(value, Tensor) else [_without_tensors(item) for item in value]


def fp_type(dtype: DTypeLike | None) -> bool:
    """Whether `dtype` is a floating-point type."""
    return dtype is not None and as_dtype(dtype).is_floating


def int_type(dtype: DTypeLike | None) -> bool:
    """Whether `dtype` is an integer type."""
    return dtype is not None and as_dtype(dtype).is_integer
