"""What turns a function on the engine's tensors into one of this namespace."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._graph.build import (
    apply,
    builder_for,
    convert_to_tensor,
    operands,
    tensors_in,
)
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.nodes import Operation, final_nodes
from tensorstream_jax._graph.tensor import Tensor, node_def
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.naming import name_scope_in, unique_name
from tensorstream_jax._v1.core.op_types import note_type

Function = Callable[..., Any]


def op(default_name: str, result: str | None = None) -> Callable[[Function], Function]:
    """Decorates an op function. It is given the engine's objects, and its caller gets views.

    Its nodes go under its `name` argument, else `default_name`, numbered as TensorFlow does. The
    results are named `name:0`, `name:1` or, given `result`, `name/result:0`, `name/result_1:0`.
    So the function itself ignores `name`.
    """

    def decorate(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        by_position = [p for p in parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        place = next((i for i, p in enumerate(by_position) if p.name == "name"), None)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            plain, options = unwrap(args), unwrap(kwargs)
            name = args[place] if place is not None and place < len(args) else kwargs.get("name")
            if not isinstance(name, str | None):
                raise errors.TypeError(f"the name of {function.__name__} is text, not {name!r}")
            builder = builder_for(*plain, *options.values())
            if not isinstance(builder, GraphBuilder):
                return wrap(function(*plain, **options))
            made: list[Operation] = []
            with entered(builder), name_scope_in(builder.graph, name or default_name):
                with builder.recording(made):
                    results = unwrap(function(*plain, **options))
                return wrap(_named(builder, results, made, default_name, result, bool(name)))

        return call

    return decorate


def _named(
    builder: GraphBuilder,
    results: Any,
    made: Sequence[Operation],
    default_name: str,
    label: str | None,
    insists: bool,
) -> Any:
    """`results` under their names. An argument that was only passed on keeps its own."""
    path, unused = builder.scopes.name, set(final_nodes(made))
    leaves, structure = jax.tree.flatten(results)
    for position, node in enumerate(leaves):
        if not isinstance(node, Operation) or not (insists or node in unused or node in set(made)):
            continue
        if node not in unused or node_def(node).op.kind is Kind.VARIABLE:
            node = leaves[position] = apply("identity", node)
        unused.discard(node)
        own = f"{path}:{position}" if position else path
        if label is None:
            builder.rename(node, own)
        elif node.name != f"{path}/{label}":
            builder.rename(node, unique_name(builder.graph, label))
        note_type(node, (label or default_name).rpartition("/")[2])
    return jax.tree.unflatten(structure, leaves)


@contextmanager
def op_scope(name: str | None, default_name: str, *values: Any) -> Iterator[None]:
    """The name scope of a function that is written with other functions of this namespace."""
    with entered(builder_for(*unwrap(values))) as builder:
        if isinstance(builder, GraphBuilder):
            with name_scope_in(builder.graph, name or default_name):
                yield
        else:
            yield


def alike(*values: Any) -> list[Tensor]:
    """Tensors of one dtype, which literals take. TensorFlow never promotes."""
    tensors = list(tensors_in(values))
    if len({tensor.dtype for tensor in tensors}) > 1:
        listed = " and ".join(f"{tensor.name!r} is {tensor.dtype}" for tensor in tensors)
        raise errors.TypeError(f"the operands must have one dtype, but {listed}; use tf.cast")
    if tensors and tensors[0].dtype not in (Types.boolean, Types.string):
        values = tuple(map(_counted, values))
    with as_type_error():
        if values and not tensors and Tensor.detect_type(values[0]) == Types.float32:
            return operands(convert_to_tensor(values[0]), *values[1:])  # The first one decides.
        return operands(*values)


def _counted(value: Any) -> Any:
    """Python's and NumPy's booleans as 0 and 1, which fit any numbers."""
    is_mask = isinstance(value, np.ndarray | np.generic) and value.dtype == np.bool_
    return np.asarray(value, np.uint8) if is_mask or isinstance(value, bool) else value


@contextmanager
def as_type_error() -> Iterator[None]:
    """A block in which only dtypes can be wrong, for which the engine raises `ValueError`."""
    try:
        yield
    except errors.ValueError as error:
        raise errors.TypeError(*error.args) from None


def either(new_name: str, new: Any, old_name: str, old: Any, default: Any = None) -> Any:
    """The value of a parameter that has two spellings."""
    if new is not None and old is not None:
        raise errors.ValueError(f"give {new_name} or {old_name}, not both")
    return next((value for value in (new, old) if value is not None), default)


def unsupported(function: str, **options: Any) -> None:
    """Refuse those of `options` that are given."""
    for option, value in options.items():
        if value is not None and value is not False:
            raise errors.NotImplementedError(f"{option} of {function} is not supported")
