"""Resolving and converting what users feed."""

from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import untraced, x64_restored
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.handle import TensorHandle, array_of
from tensorstream_jax._graph.nodes import Operation, blame, warn
from tensorstream_jax._graph.tensor import Tensor, dims_of, node_def


class TensorFed(Exception):
    """A fed value is itself a tensor, which takes another plan."""


class FeedError(errors.ValueError):
    """A tensor cannot be fed, or its value does not fit it."""


def is_graph_tensor(value: object) -> bool:
    """Whether a fed value is yet to be computed, which an eager tensor is not."""
    return isinstance(value, Tensor) and not isinstance(value, TensorHandle)


def fed_node(graph: Graph, key: object) -> Operation:
    """The node that a key of `feed_dict` stands for. In the run it is a placeholder."""
    tensor = graph.get_tensor_by_name(key) if isinstance(key, str) else key
    if not isinstance(tensor, Tensor) or isinstance(tensor, TensorHandle):
        raise errors.ValueError(f"a key of the feed is a graph's tensor or its name, not {key!r}")
    node = builder_of(graph).own(tensor)
    if cause := _why_not_fed(node):
        raise blame(node, FeedError(f"cannot feed this, since {cause}"))
    return node


def _why_not_fed(node: Operation) -> str | None:
    definition = node_def(node)
    if node.dtype is None or definition.op.multiple:
        return "it has no value of its own"
    return definition.builder.unfeedable.get(node)


def convert(placeholder: Operation, value: Any) -> Value:
    """`value` as an array of the placeholder's dtype. JAX arrays stay on their device."""
    dtype = value_dtype(placeholder)
    if isinstance(value, TensorHandle):
        value = array_of(value)
    elif isinstance(value, Tensor):
        raise TensorFed
    try:
        if isinstance(untraced(value), jax.Array) and not dtype.as_numpy_dtype.hasobject:
            if value.is_deleted():
                raise errors.ValueError("the array has been deleted, or donated to a JAX function")
            if value.dtype == dtype.as_numpy_dtype and not value.weak_type:
                return value
            # Only the host can tell whether the values fit a narrower integer type.
            if not dtype.is_integer or np.can_cast(value.dtype, dtype.as_numpy_dtype):
                with x64_restored(), jax.enable_x64(True):
                    return jax.lax.convert_element_type(value, dtype.as_numpy_dtype)
        return fed_array(placeholder, value, dtype)
    except errors.ValueError as error:
        raise blame(placeholder, FeedError(f"cannot feed this value: {error}")) from None


def fed_array(node: Operation, value: Any, dtype: Types | None) -> HostArray:
    """`to_array`, with a warning if that cuts fractions off."""
    array = to_array(value, dtype)
    if dtype and dtype.is_integer and (given := np.asarray(value)).dtype.kind not in "biuO":
        fractions = given[given != np.trunc(given)]
        if fractions.size:
            warn(f"{node.name!r} is {dtype}, so the fractions fed to it are cut off")
    return array


def check_shape(placeholder: Operation, shape: tuple[int, ...]) -> None:
    wanted = dims_of(placeholder)
    if not shapes.compatible(wanted, shape):
        cause = f"cannot feed a value of shape {shapes.show(shape)} for shape {shapes.show(wanted)}"
        raise blame(placeholder, FeedError(cause))


def signature(value: Value) -> Any:
    """What must be equal in two arguments for one compiled call to serve both."""
    if value is None or isinstance(value, np.ndarray):
        return value if value is None else value.shape
    return value.shape, value.sharding
