"""Ops that only make others run."""

from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor, graph_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.control import plumbing
from tensorstream_jax._v1.core.calls import op

__all__ = ["group", "no_op", "tuple"]


@op("group_deps")
def group(*inputs: Any, **kwargs: Any) -> Any:
    if unknown := kwargs.keys() - {"name"}:
        raise errors.ValueError(f"group takes no argument named {min(unknown)}")
    ops = jax.tree.leaves(inputs, is_leaf=lambda value: value is None)
    for item in ops:
        if not isinstance(item, Tensor):
            raise errors.TypeError(f"group takes ops and tensors, not {item!r}")
    return plumbing.group(ops)


@op("NoOp")
def no_op(name: Any = None) -> Any:
    return plumbing.no_op()


@op("tuple", result="control_dependency")
def tuple(tensors: Any, name: Any = None, control_inputs: Any = None) -> Any:
    given = [None if tensor is None else convert_to_tensor(tensor) for tensor in tensors]
    awaited = [item for item in (*given, *(control_inputs or ())) if item is not None]
    if not awaited:
        raise errors.ValueError("tuple needs at least one tensor")
    with graph_of(awaited).control_dependencies([plumbing.group(awaited)]):
        return [None if item is None else _passed_on(item) for item in given]


def _passed_on(item: Tensor) -> Tensor:
    return plumbing.no_op() if item.dtype is None else plumbing.identity(item)
