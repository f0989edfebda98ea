"""Naming layers, and making or finding their variables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import normalize_axis
from tensorstream_jax._graph.build import builder_for, value_dtype
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.defaults import add_to_collection
from tensorstream_jax._graph.graph import Graph, GraphKeys, runs_in_order
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import Variable, scoped_name, variables_of
from tensorstream_jax._graph.variable_scope import (
    get_variable,
    get_variable_scope,
    reused_layer_name,
    variable_scope,
)
from tensorstream_jax._ops.common.options import whole

Transform = Callable[[Tensor], Any]


@contextmanager
def layer_scope(x: Tensor, name: str | None, kind: str, reuse: bool | None) -> Iterator[None]:
    """The variable scope of a layer on `x`. Without a `name`, that is `kind`, `kind_1`, ...

    In a reusing scope the count starts again, so a model built twice finds its own variables.
    """
    with entered(builder_for(x)):
        outer = get_variable_scope()
        if not name and outer.reuse:
            name = reused_layer_name(outer, kind)
        with variable_scope(name or (kind if reuse else None), kind, reuse):
            yield


def weight(
    name: str,
    shape: Sequence[int],
    like: Tensor,
    initializer: Any,
    trainable: bool,
    regularizer: Transform | None = None,
) -> Variable:
    graph = Graph.get_default_graph()
    is_new = scoped_name(graph, name) not in variables_of(graph)
    variable = get_variable(name, value_dtype(like), shape, initializer, trainable)
    if is_new and regularizer is not None:
        if runs_in_order():
            cause = "a regularizer needs a graph; eagerly, add its result to the loss yourself"
            raise errors.NotImplementedError(cause)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, regularizer(variable))
    return variable


def known_size(x: Tensor, axis: int) -> int:
    """The size of an axis on which the shape of a layer's variables depends."""
    dims = dims_of(x)
    size = dims[normalize_axis(axis, len(dims))] if dims else None
    if size is None:
        raise errors.ValueError(f"the layer needs to know the size of axis {axis} of {x!r}")
    return size


def positive(value: Any, what: str) -> int:
    if whole(value, what) < 1:
        raise errors.ValueError(f"{what} must be at least 1, not {value}")
    return whole(value, what)


def checked_activation(activation: Any) -> Transform | None:
    if activation is not None and not callable(activation):
        raise errors.TypeError(f"activation is a function such as ts.nn.relu, not {activation!r}")
    checked: Transform | None = activation
    return checked
