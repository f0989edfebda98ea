"""Between the engine's objects and their views. Each view's module registers its own class."""

import functools
from collections.abc import Callable
from typing import Any

_PLAIN = frozenset({int, float, bool, str})


def rebuilt(structure: Any, items: list[Any]) -> Any:
    """A list, tuple or named tuple like `structure`."""
    kind = type(structure)
    return kind(*items) if hasattr(structure, "_fields") else kind(items)


def _within(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple) and not _PLAIN.issuperset(map(type, value)):
        return rebuilt(value, list(map(convert, value)))
    if isinstance(value, dict):
        items = zip(map(convert, value), map(convert, value.values()))
        return dict(items) if hasattr(value, "default_factory") else type(value)(items)
    if isinstance(value, slice):
        return slice(*map(convert, (value.start, value.stop, value.step)))
    return value


@functools.singledispatch
def wrap(value: Any) -> Any:
    """`value` with views in place of the engine's tensors and graphs, at any depth."""
    return _within(wrap, value)


@functools.singledispatch
def unwrap(value: Any) -> Any:
    """`value` with the engine's tensors, graphs, dtypes and shapes in place of views."""
    return _within(unwrap, value)


def callback(function: Any) -> Any:
    """A user's function, for the engine to call. What is not callable comes back as it is."""
    if not callable(function):
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        return unwrap(function(*wrap(args), **wrap(kwargs)))

    return call
