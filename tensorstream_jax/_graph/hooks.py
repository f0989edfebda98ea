"""The calls that point from the graph to later layers, which fill them in when imported."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tensorstream_jax._graph.builders import EagerBuilder
    from tensorstream_jax._graph.graph import Graph
    from tensorstream_jax._graph.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

comparison: Callable[[str, Tensor, object], Tensor]
default_context: Callable[[], EagerBuilder]
to_function: Callable[..., Any]
evaluate: Callable[[Tensor, Mapping[Any, Any] | None], Any]
graph_def_text: Callable[[Graph], str]
parse_graph_def: Callable[[str | bytes], Graph]
write_graphml: Callable[[Any, Tensor, Any], None]  # Filename, tensor, session.

# The op functions behind the operators and methods of tensors and variables.
functions: dict[str, Callable[..., Tensor]] = {}


def backs_method(function: F) -> F:
    """Make an op function available, under its name, to the methods of `Tensor`."""
    functions[function.__name__] = function
    return function
