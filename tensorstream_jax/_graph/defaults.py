"""The top-level calls that act on the default graph."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._graph.build import graph_of, tensors_in
from tensorstream_jax._graph.graph import Graph, GraphKeys, default_builder
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable


def graph() -> Graph:
    """A new graph. It does not become the default."""
    return Graph()


def get_default_graph() -> Graph:
    """The graph that new ops go to. Each thread has its own."""
    return Graph.get_default_graph()


def reset_default_graph() -> None:
    """Empty the default graph. Open sessions stay usable."""
    get_default_graph().reset()


def name_scope(
    name: str | None,
    default_name: str | None = None,
    default: str | None = None,
    values: Iterable[Any] | None = None,
) -> AbstractContextManager[str]:
    """A block whose nodes are named `name/...`. Binds the full path.

    The first of the three names that is not `None` counts. `values`, if they hold tensors,
    select the graph.
    """
    if not isinstance(values, Iterable | None):
        raise errors.TypeError(f"the values of a name scope are a list, not {values!r}")
    tensors = list(
        tensors_in([values] if isinstance(values, Tensor | np.ndarray | None) else values)
    )
    if len({graph_of(tensor) for tensor in tensors}) > 1:
        raise errors.ValueError("the values of a name scope belong to different graphs")
    chosen = next((item for item in (name, default_name, default) if item is not None), None)
    return graph_of(*tensors).name_scope(chosen)


def control_dependencies(control_inputs: Iterable[Tensor] | None) -> AbstractContextManager[None]:
    """A block whose ops run after `control_inputs`, and read their variables afresh."""
    return get_default_graph().control_dependencies(control_inputs)


def device(device_uri: str | None) -> AbstractContextManager[None]:
    """A block whose ops and variables are placed on a device, such as `"/gpu:0"`."""
    return get_default_graph().device(device_uri)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """A block without effect, as in the gem."""
    return nullcontext()


def get_collection(name: str, options: Any = None, *, scope: str | None = None) -> list[Any]:
    """The named collection of the default graph; `[]` for an unknown name.

    With `scope`, a regular expression, only the members whose names start with a match. It may
    also stand in the place of the gem's `options`, which otherwise change nothing.
    """
    return get_default_graph().get_collection(name, options if isinstance(options, str) else scope)


def add_to_collection(name: str, value: Any) -> None:
    """Append `value` to the named collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def global_variables(scope: str | None = None) -> list[Variable]:
    """All variables of the default graph, in creation order. `scope` is `get_collection`'s."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope=scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """The variables that optimizers update by default, in creation order.

    `scope` is `get_collection`'s.
    """
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope=scope)


def set_random_seed(seed: int | None) -> None:
    """Seed the default graph, so that each new session replays the same random draws."""
    get_default_graph().random_seed = seed


def enable_eager_execution() -> None:
    """Compute ops as they are built, from now on. This is a flag of the default graph."""
    get_default_graph().enable_eager_execution()


def disable_eager_execution() -> None:
    """Go back to building nodes in the default graph."""
    get_default_graph().disable_eager_execution()


def executing_eagerly() -> bool:
    """Whether ops are computed as they are built. Inside a `function` they are not."""
    return default_builder().eager is not None
