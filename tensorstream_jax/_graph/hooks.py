"""The calls that point from the graph to later layers, which provide them when imported."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

functions: dict[str, Callable[..., Any]] = {}


def provide(function: F) -> F:
    """Make a function available, under its name, to the methods of tensors and graphs."""
    functions[function.__name__] = function
    return function
