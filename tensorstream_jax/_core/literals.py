"""Turning Python and NumPy values into typed arrays."""

import reprlib
from typing import Any, TypeAlias

import jax
import numpy as np
from numpy.typing import NDArray

from tensorstream_jax import errors
from tensorstream_jax._core.dims import show
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._core.shards import download
from tensorstream_jax._core.support import as_package_error, traced_error

HostArray: TypeAlias = NDArray[Any]

_INT32 = np.iinfo(np.int32)


def to_array(value: Any, dtype: Types | None = None, *, exact: bool = False) -> HostArray:
    """A new array of `dtype`, or else of the value's own type.

    A fraction is truncated to fit an integer type, or refused if `exact`.
    """
    array = _dense(value)
    if dtype is None:
        dtype = _natural_dtype(value, array)
    if dtype == Types.uint64 and array.dtype.kind == "f" and isinstance(value, list | tuple):
        # NumPy reads a list as float64 if only some of its whole numbers are beyond int64.
        given = np.array(value, object)
        if all(isinstance(item, int) and 0 <= item < 2**64 for item in given.flat):
            return given.astype(np.uint64)
    if array.size and (array.dtype == object) != (dtype == Types.string):
        raise errors.ValueError(f"{reprlib.repr(value)} is not of type {dtype}; use cast")
    if exact and array.size and (array.dtype == bool) != (dtype == Types.boolean):
        raise errors.ValueError(f"{reprlib.repr(value)} meets a tensor of {dtype}; cast one")
    if dtype.is_integer and array.size and not np.can_cast(array.dtype, dtype.as_numpy_dtype):
        _require_fit(array, dtype, exact)
    with np.errstate(over="ignore"):  # Too large a float is infinite, as in any arithmetic.
        return array.astype(dtype.as_numpy_dtype)


def natural_dtype(value: Any) -> Types:
    """The type that a value has when nothing else decides it."""
    return _natural_dtype(value, _dense(value))


def nested_shape(value: Any) -> tuple[int, ...]:
    """The shape of a nested list, which must not be ragged."""
    return _dense(value).shape


def fit_to_shape(array: HostArray, shape: tuple[int, ...]) -> HostArray:
    """Fill `shape` with the array's elements in order, repeating the last as needed."""
    missing = int(np.prod(shape)) - array.size
    if array.ndim == 0:
        return np.broadcast_to(array, shape).copy()
    if missing < 0 or (missing and not array.size):
        raise errors.ValueError(f"{array.size} values do not fit shape {show(shape)}")
    flat = array.ravel()
    return np.concatenate([flat, flat[-1:].repeat(missing)]).reshape(shape)


def computed(value: Any) -> Any:
    """`value`, once a device has finished with it. NumPy aborts on reading one that has failed."""
    if not hasattr(value, "block_until_ready"):
        return value
    try:
        return value.block_until_ready()
    except RuntimeError as error:
        failure = as_package_error(error)
    raise failure


def to_host(value: Any) -> HostArray:
    """`np.asarray` for what may be on a device."""
    return download(computed(value)) if hasattr(value, "block_until_ready") else np.asarray(value)


def to_result(array: HostArray) -> Any:
    """What users get for an array: a scalar at rank 0, else a copy of their own."""
    array = to_host(array)
    return np.array(array) if array.ndim else array[()]


def _dense(value: Any) -> HostArray:
    try:
        array = to_host(value)
    except errors.TensorStreamError:
        raise
    except jax.errors.TracerArrayConversionError:
        raise traced_error() from None
    except UnicodeDecodeError:  # Bytes beside text.
        array = np.array(value, dtype=object)
    except ValueError:
        raise errors.ValueError(
            f"the rows of {reprlib.repr(value)} differ in length; a tensor must be dense"
        ) from None
    if array.dtype.kind not in "USTO":
        as_dtype(array.dtype)
        return array
    # NumPy's own string types drop trailing zero bytes, and turn numbers among text into text.
    array = np.array(value, dtype=object)
    if all(isinstance(item, str | bytes) for item in array.flat):
        return array
    for item in array.flat:
        if not isinstance(item, int | float | np.number | np.bool_):
            what = "a mix of text and numbers" if isinstance(item, str | bytes) else repr(item)
            raise errors.ValueError(f"cannot make a tensor of {what}")
    numbers = np.array(array.tolist())
    if numbers.dtype == object:
        return numbers.astype(np.float64)
    return numbers


def _natural_dtype(value: Any, array: HostArray) -> Types:
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "dtype") or array.dtype.kind not in "if":
        return as_dtype(array.dtype)
    if array.dtype.kind == "f":
        return Types.float32
    fits = not array.size or (_INT32.min <= array.min() and array.max() <= _INT32.max)
    return Types.int32 if fits else Types.int64


def _require_fit(array: HostArray, dtype: Types, exact: bool) -> None:
    limits = np.iinfo(dtype.as_numpy_dtype)
    for extreme in (array.min().item(), array.max().item()):
        if not limits.min - 1 < extreme < limits.max + 1:
            raise errors.ValueError(f"{extreme} does not fit in {dtype}")
    if exact and array.dtype.kind == "f":
        fractions = array[array != np.trunc(array)]
        if fractions.size:
            raise errors.ValueError(
                f"the fraction {fractions[0]} meets an {dtype} tensor; cast the tensor to a float"
            )
