"""Plumbing that every layer shares."""

import importlib
import logging
import re
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import jax

from tensorstream_jax import errors

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# How NumPy and JAX refuse their inputs. Any other exception is a fault of ours, and stays as it is.
REFUSALS = (
    errors.TensorStreamError,
    ArithmeticError,
    LookupError,
    MemoryError,
    NotImplementedError,
    TypeError,
    ValueError,
    jax.errors.InconclusiveDimensionOperation,
    jax.errors.JaxRuntimeError,
)

logger = logging.getLogger("tensorstream_jax")


class DeviceError(errors.TensorStreamError):
    """A device failed for another reason than memory."""


def import_extra(module: str, *, package: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise errors.ImportError(f"{purpose} needs {package}: pip install {package}") from error


def reworded(error: Exception, message: str) -> Exception:
    """An error of the same class and cause, with another message."""
    again = type(error)(message)
    again.__cause__ = error.__cause__
    return again


def is_from_device(error: Exception) -> bool:
    """Where dispatch is synchronous, as on a GPU, XLA's status arrives as a plain `ValueError`."""
    status = type(error) is ValueError and re.match(r"[A-Z_]{7,}: ", str(error))
    return bool(status) or isinstance(error, jax.errors.JaxRuntimeError | DeviceError | MemoryError)


def as_package_error(error: Exception) -> Exception:
    """What JAX or NumPy object to, in one line. The cause has their whole text, but no frames."""
    if isinstance(error, errors.TensorStreamError):
        return error
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    converted: Exception = errors.ValueError(line)
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in line:
        converted = errors.ResourceExhaustedError(f"out of memory: {line}")
    elif is_from_device(error) and "deleted or donated" not in line:
        converted = DeviceError(f"the device reported: {line}")
    error.__cause__ = error.__context__ = None
    converted.__cause__ = error.with_traceback(None)
    return converted


def traced_error() -> Exception:
    return errors.FailedPreconditionError(
        "sessions and eager ops need real values, so they cannot work inside jax.jit, jax.grad "
        "and the like; use ts.to_jax"
    )


def untraced(value: V) -> V:
    """`value`, which is about to be kept, and so must not belong to a user's JAX transformation."""
    if isinstance(value, jax.core.Tracer):
        raise traced_error()
    return value


def x64_restored() -> AbstractContextManager[object]:
    """Write `with x64_restored(), jax.enable_x64(...)`, never the second alone.

    A Ctrl-C while that block is entered or left would leave the user's JAX in 64-bit mode. This
    block changes nothing itself, so it is safe to interrupt, and it undoes the other.
    """
    block: AbstractContextManager[object] = jax.enable_x64(jax.enable_x64.value)
    return block


class _CopiedByItems:
    """Python's weak dicts cannot be pickled, and their deep copies share keys or values."""

    __deepcopy__: Any = None

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return type(self), (), None, None, iter(list(self.items()))


class WeakKeys(_CopiedByItems, WeakKeyDictionary[K, V]):
    pass


class WeakValues(_CopiedByItems, WeakValueDictionary[K, V]):
    pass


class RecentlyUsed(Generic[K, V]):
    """A cache that forgets the least recently used entry once it is full."""

    __slots__ = ("_capacity", "_entries")

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[K, V] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: K) -> V | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: K, value: V) -> V:
        self._entries[key] = value
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return value

    def clear(self) -> None:
        self._entries.clear()
