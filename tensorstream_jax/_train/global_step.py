"""The variable that counts training steps."""

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.support import logger
from tensorstream_jax._graph.graph import Graph, GraphKeys, scopes_of, unviewed
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, variables_of

_NAME = "global_step"


def _given_or_default(graph: Graph | None) -> Graph:
    if not isinstance(graph := unviewed(graph), Graph | None):
        raise errors.TypeError(f"graph must be a Graph, not {graph!r}")
    return graph or Graph.get_default_graph()


def create_global_step(graph: Graph | None = None) -> Variable:
    """Make `global_step`: an untrainable int64 scalar that starts at 0. A graph has only one."""
    graph = _given_or_default(graph)
    if graph.get_collection(GraphKeys.GLOBAL_STEP) or get_global_step(graph) is not None:
        raise errors.ValueError('"global_step" already exists.')
    options = {"name": _NAME, "initializer": np.int64(0), "trainable": False, "graph": graph}
    with scopes_of(graph).changed(name="", variables=None):
        return Variable("int64", 0, [], {**options, "collections": [GraphKeys.GLOBAL_STEP]})


def get_global_step(graph: Graph | None = None) -> Tensor | None:
    """The member of the `GLOBAL_STEP` collection, else what is named `global_step`, else `None`."""
    graph = _given_or_default(graph)
    members: list[Tensor] = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if len(members) > 1:
        logger.error("Multiple tensors in global_step collection.")
        return None
    for table in (variables_of(graph), graph.nodes):
        members += [table[name] for name in (f"{_NAME}:0", _NAME) if name in table]
    return members[0] if members else None


def get_or_create_global_step(graph: Graph | None = None) -> Tensor:
    """The global step, which is made if there is none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step
