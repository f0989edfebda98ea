"""Dtype and shape rules, and pieces of lowerings, that many ops share."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types, is_number
from tensorstream_jax._core.registry import Lowering, Spec, Value, is_symbolic

AFTER_FIRST = range(1, 2**31)  # Every input but the first.


def dtype_rule(accepts: Callable[[Types], bool], wanted: str) -> Callable[..., Types]:
    """The rule that the result has the first input's dtype, which `accepts` must pass."""

    def rule(x: Spec, *_: Spec, **__: Any) -> Types:
        if x.dtype is None or not accepts(x.dtype):
            raise errors.ValueError(f"expected {wanted} tensor, not {x.dtype}; use cast")
        return x.dtype

    return rule


floating = dtype_rule(lambda dtype: dtype.is_floating, "a floating-point")
integer = dtype_rule(lambda dtype: dtype.is_integer, "an integer")
numeric = dtype_rule(is_number, "a numeric")
boolean = dtype_rule(lambda dtype: dtype == Types.boolean, "a boolean")


def always(result: Any) -> Callable[..., Any]:
    """The rule whose answer does not depend on the inputs."""
    return lambda *_, **__: result


def from_attr(name: str) -> Callable[..., Any]:
    return lambda *_, **attrs: attrs[name]


def along_axis(default: int) -> Callable[..., Dims]:
    """The rule that the result has the input's shape, which must have the attr `axis`."""

    def rule(x: Spec, axis: int = default, **_: Any) -> Dims:
        if x.dims is not None:
            shapes.normalize_axis(axis, len(x.dims))
        return x.dims

    return rule


def broadcast(*inputs: Spec, **_: Any) -> Dims:
    return functools.reduce(shapes.broadcast, (item.dims for item in inputs))


def requested_shape(shape: Spec, *_: Spec, **__: Any) -> Dims:
    """The rule that the first input lists the result's sizes."""
    if (shape.rank or 0) > 1:
        raise errors.ValueError(f"a shape is a vector, not of shape {shapes.show(shape.dims)}")
    return shapes.as_dims(shape.sizes())


def ints(value: Value) -> tuple[int, ...]:
    """The elements of a static input. Files may give these as floats, or a scalar for a vector."""
    items = np.ravel(value).tolist()
    return tuple(int(item) if isinstance(item, float) else item for item in items)


def is_integer(value: Value) -> bool:
    return bool(jnp.issubdtype(value.dtype, jnp.integer)) or is_symbolic(value)


def zeros(ctx: Lowering, shape: tuple[Any, ...]) -> Value:
    """Zeros of the result's dtype; for strings, empty ones."""
    return ctx.xp.full(shape, "" if ctx.dtype == object else 0, ctx.dtype)


def all_ones(dtype: Types) -> Any:
    """Subtracting integers from this reverses their order, signed or not, without overflow."""
    return np.invert(dtype.as_numpy_dtype.type(0))


def encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def all_encoded(texts: Any) -> Any:
    # Left to itself, NumPy would drop the final zeros of a lone `bytes`.
    return np.frompyfunc(encoded, 1, 1)(np.asarray(texts, object))


def comparable(ctx: Lowering, x: Value) -> Value:
    """`x`, with text as its bytes, so that `"a"` equals `b"a"`."""
    if x.dtype == object and ctx.xp is np:
        return np.asarray(all_encoded(x), object)
    return x


def as_indices(x: Value) -> Value:
    """`x` in an integer dtype that holds any size. The gem's files even have float indices."""
    return x if is_integer(x) and x.dtype.itemsize >= 4 else x.astype(np.int32)


def check_range(ctx: Lowering, indices: Value, start: int, stop: int, what: str = "index") -> None:
    """Make the run fail unless every index is in `[start, stop)`."""

    def error(values: Value) -> Exception:
        values = np.ravel(values)
        first = values[(values < start) | (values >= stop)][0]
        return errors.InvalidArgumentError(f"{what} {first} is not in [{start}, {stop})")

    if isinstance(stop, int) and stop <= start:
        ctx.check(np.bool_(indices.size == 0), error, indices)
        return
    # A bound that the dtype cannot hold would wrap around, and cannot be crossed anyway.
    limits = np.iinfo(indices.dtype)
    last = min(stop - 1, limits.max) if isinstance(stop, int) else stop - 1
    first = max(start, limits.min) if isinstance(start, int) else start
    ctx.check(((indices >= first) & (indices <= last)).all(), error, indices)
