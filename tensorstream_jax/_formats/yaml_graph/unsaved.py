"""Nodes that no file can hold, and the ops that keep their places in a Saver folder's graph."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import OPS, OpDef, Value, define
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation, dependencies
from tensorstream_jax._graph.tensor import node_def, spec_of


def _refuse(*_: Any, cause: str, **__: Any) -> Value:
    raise errors.NotImplementedError(
        f"the node was not saved, since {cause}; to run it, build the model again and restore"
    )


_ONE_OUTPUT, _SEVERAL_OUTPUTS = (
    define(
        name,
        _refuse,
        dtype=lambda *_, data_type, shape, cause: data_type,
        shape=lambda *_, data_type, shape, cause: shape,
        multiple=multiple,
        opaque=True,
    )
    for name, multiple in [("unsaved", False), ("unsaved_outputs", True)]
)


def why_unwritable(node: Operation) -> str | None:
    """What only this process has, and the node holds or uses; `None` if there is no such thing."""
    if node.operation not in OPS:
        return f"{node.operation} is not an op of graph files"
    for stale in filter(builder_of(node.graph).is_stale, dependencies(node)):
        return (
            f"its input {stale.name!r}, made at {stale.source}, is from before the graph was reset"
        )
    for attr in node_def(node).attrs.values():
        if kind := _foreign_type(attr):
            return f"it holds a Python {kind}, and a graph file holds only data"
    return None


def _foreign_type(attr: Any) -> str | None:
    if isinstance(attr, tuple):
        return next(filter(None, map(_foreign_type, attr)), None)
    is_data = isinstance(attr, Types | bool | int | float | str | bytes | None)
    return None if is_data else type(attr).__name__


def why_unsaved(node: Operation) -> str | None:
    """`why_unwritable`, also of a node that was loaded in the place of such a one."""
    definition = node_def(node)
    if definition.op in (_ONE_OUTPUT, _SEVERAL_OUTPUTS):
        return str(definition.attrs["cause"])
    return why_unwritable(node)


def stand_in_for(node: Operation, cause: str) -> tuple[OpDef, dict[str, Any]]:
    """An op and attrs that give the node's dtypes and shapes, and raise if they run."""
    spec = spec_of(node)
    if spec.outputs is None:
        return _ONE_OUTPUT, {"data_type": spec.dtype, "shape": spec.dims, "cause": cause}
    dtypes, dims = (tuple(x) if isinstance(x, list) else x for x in spec.outputs)
    return _SEVERAL_OUTPUTS, {"data_type": dtypes, "shape": dims, "cause": cause}
