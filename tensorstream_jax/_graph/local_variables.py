"""The top-level calls for local variables, which are no part of a model and are not saved."""

from tensorstream_jax._graph.defaults import get_collection
from tensorstream_jax._graph.graph import GraphKeys
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable


def local_variables(scope: str | None = None) -> list[Variable]:
    """The variables of the default graph's metrics. `scope` is `get_collection`'s."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope=scope)


def local_variables_initializer() -> Tensor:
    """An op that initialises the local variables that exist now, and so resets all metrics."""
    return Variable.variables_initializer(GraphKeys.LOCAL_VARIABLES)
