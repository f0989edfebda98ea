"""Checks of the arguments that stay plain Python values, made where the user's call is at hand."""

import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._graph.nodes import Operation, rely_on_value
from tensorstream_jax._graph.tensor import Tensor, known_value, settled


def _plain(value: Any) -> Any:
    """Python's own numbers for NumPy's, and for a tensor whose value is known without running."""
    if isinstance(value, Tensor) and (known := known_value(value)) is not None:
        if isinstance(node := settled(value), Operation):
            rely_on_value(node)
        value = known
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _refusal(what: str, wanted: str, value: Any) -> Exception:
    shown = repr(value) if isinstance(value, Tensor) else reprlib.repr(value)
    return errors.TypeError(f"{what} must be {wanted}, not {shown}")


def whole(value: Any, what: str) -> int:
    number = _plain(value)
    if not isinstance(number, Integral):
        raise _refusal(what, "a whole number", value)
    return int(number)


def optional_whole(value: Any, what: str) -> int | None:
    return None if value is None else whole(value, what)


def wholes(values: Any, what: str) -> tuple[int, ...]:
    """A list of whole numbers, for which one alone may stand."""
    items = _plain(values)
    items = [items] if isinstance(items, Integral) else listed(items, what)
    return tuple(whole(item, f"each of {what}") for item in items)


def real(value: Any, what: str) -> float:
    number: Any = _plain(value)
    if not isinstance(number, Real):
        raise _refusal(what, "a number", value)
    return int(number) if isinstance(number, Integral) else float(number)


def listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(_plain(values), Iterable):
        raise _refusal(what, "a list", values)
    return list(values)
