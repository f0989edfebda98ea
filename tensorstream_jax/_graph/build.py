"""What op functions are written with: converting arguments, and applying an op by name."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import DTypeLike, Types, optional_dtype, promote
from tensorstream_jax._core.literals import natural_dtype, to_array
from tensorstream_jax._core.registry import OPS
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._graph import comparison  # noqa: F401  (Provides `==`.)
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.graph import Graph, GraphBuilder, default_builder
from tensorstream_jax._graph.handle import TensorHandle, shared_signature, signature_of
from tensorstream_jax._graph.tensor import Tensor, home_of, settled

_PLAIN = frozenset({int, float, bool, str})
# For the commonest dtypes, the kinds of Python number that convert without a second look.
_AT_EASE = {
    dtype: (shared_signature(dtype.as_numpy_dtype, (), None), dtype.as_numpy_dtype, kinds)
    for dtype, kinds in [
        (Types.float32, (float, int)),
        (Types.float64, (float, int)),
        (Types.int32, (int,)),
        (Types.int64, (int,)),
    ]
}
_EASY_MAGNITUDE = 2**31
_ONLY_HANDLES = frozenset({TensorHandle})


def tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    """The tensors among `values`, at any depth of lists."""
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple) and not _PLAIN.issuperset(map(type, value)):
            yield from tensors_in(value)


def graph_of(*values: Any) -> Graph:
    """The graph of the tensors among `values`, else the default."""
    for tensor in tensors_in(values):
        if not isinstance(tensor, TensorHandle):
            return settled(tensor).graph
    return Graph.get_default_graph()


def builder_for(*values: Any) -> Builder[Tensor]:
    """Where an op on `values` goes."""
    return default_builder().route(tensors_in(values))


@contextmanager
def composite(name: str | None, *values: Any) -> Iterator[None]:
    """A block for the inner nodes of an op that is made of others."""
    builder = builder_for(*values)
    with entered(builder):
        if isinstance(builder, GraphBuilder):
            with builder.graph.name_scope(name), builder.scopes.changed(internal=True):
                yield
        else:
            yield


def convert_to_tensor(
    value: Any, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Make a tensor of a number, string, nested list, array, `TensorShape` or callable.

    A tensor comes back untouched, whatever `dtype` is. A list that holds tensors is stacked.
    """
    value = _resolve(value)
    return _convert(builder_for(value), value, optional_dtype(dtype), name=name)


def operands(*values: Any, promoting: bool = False, default: Types | None = None) -> list[Tensor]:
    """Tensors of one dtype. Literals take that of the tensors, or else `default`, or promote.

    Tensors of different dtypes are an error, unless `promoting`.
    """
    if not values:
        raise errors.ValueError("expected at least one tensor, but the list is empty")
    model = values[0] if type(values[0]) is TensorHandle else values[-1]
    if type(model) is TensorHandle and (handles := _handles_like(model, values)):
        return handles
    resolved = [_resolve(value) for value in values]
    builder = builder_for(*resolved)
    dtypes = [value_dtype(tensor) for tensor in tensors_in(resolved)]
    if not promoting and len(set(dtypes)) > 1:
        listed = " and ".join(f"{t.name!r} is {t.dtype}" for t in tensors_in(resolved))
        raise errors.ValueError(f"the operands must have one dtype, but {listed}; use cast")
    dtype = functools.reduce(promote, dtypes or map(natural_dtype, resolved))
    if not dtypes and default is not None and dtype.is_integer:
        dtype = default
    tensors = [_convert(builder, value, dtype, exact=True) for value in resolved]
    return [t if t.dtype == dtype else apply("cast", t, data_type=dtype) for t in tensors]


def tensor_beside(value: Any, *beside: Any) -> Tensor:
    """`value` as a tensor. A literal goes to the graph of the op's other arguments."""
    value = _resolve(value)
    return _convert(builder_for(value, *beside), value, None)


def _handles_like(model: TensorHandle, values: Sequence[Any]) -> list[Tensor] | None:
    """`operands` for handles of one dtype and plain numbers, on which eager speed depends."""
    dtype = signature_of(model).spec.dtype
    if len(values) == 1 and dtype is not None:
        return [model]
    if dtype not in _AT_EASE:
        return None
    signature, numpy_dtype, kinds = _AT_EASE[dtype]
    handles: list[Tensor] = []
    for value in values:
        kind = type(value)
        if kind is TensorHandle and signature_of(value).spec.dtype is dtype:
            handles.append(value)
        elif kind in kinds and -_EASY_MAGNITUDE < value < _EASY_MAGNITUDE:
            handles.append(TensorHandle(np.array(value, numpy_dtype), signature, home_of(model)))
        else:
            return None
    return handles


def integers(value: Any, *beside: Any) -> Tensor:
    """A tensor for axes, sizes or indices, in the graph of `beside`. Even `[]` is an integer."""
    value = _resolve(value)
    if isinstance(value, list | tuple) and any(item is None for item in value):
        raise errors.ValueError("None is not a size; use ts.shape(tensor)[axis], or -1 in reshape")
    dtype = None
    if next(tensors_in([value]), None) is None:
        dtype = natural_dtype(value) if natural_dtype(value).is_integer else Types.int32
    tensor = _convert(builder_for(value, *beside), value, dtype, exact=True, internal=True)
    if not value_dtype(tensor).is_integer:
        raise errors.ValueError(f"axes, sizes and indices are integers, but got {tensor!r}")
    return tensor


def apply(op: str, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """Apply the named op. Inputs that are not yet tensors keep their natural dtype."""
    if attrs:
        attrs = {key: frozen(attrs[key]) for key in attrs}
    eager = default_builder().eager
    if eager is not None and _ONLY_HANDLES.issuperset(map(type, inputs)):
        return eager.emit(OPS[op], inputs, attrs, name)
    resolved = [_resolve(value) for value in inputs]
    builder = builder_for(*resolved)
    return builder.emit(OPS[op], [_convert(builder, v, None) for v in resolved], attrs, name)


def outputs_of(tensor: Tensor, count: int) -> list[Tensor]:
    """The outputs of an op that has several."""
    name = f"{tensor.name.rpartition('/')[2]}/index"
    return [apply("output", tensor, index=index, name=name) for index in range(count)]


def value_dtype(tensor: Tensor) -> Types:
    if tensor.dtype is None:
        raise errors.ValueError(f"{tensor.name!r} has no value; it can only be run for its effect")
    return tensor.dtype


def frozen(attr: Any) -> Any:
    """An attribute in hashable form, since programs are cached by their nodes' attributes."""
    if isinstance(attr, np.generic | np.ndarray | TensorHandle):
        attr = np.asarray(attr).tolist()
    if isinstance(attr, Tensor):
        raise errors.TypeError(f"this option must be a plain value, not the tensor {attr.name!r}")
    return tuple(map(frozen, attr)) if isinstance(attr, list | tuple) else attr


def _resolve(value: Any) -> Any:
    if isinstance(value, Tensor):
        return settled(value)
    if isinstance(value, TensorShape):
        if not value.known:
            raise errors.ValueError(f"{value!r} is not fully known; use ts.shape(tensor)")
        return np.array(value.as_list(), np.int32)
    return _resolve(value()) if callable(value) else value


def _convert(
    builder: Builder[Tensor],
    value: Any,
    dtype: Types | None,
    *,
    exact: bool = False,
    internal: bool = False,
    name: str | None = None,
) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if next(tensors_in([value]), None) is not None:
        return apply("stack", *operands(*value, promoting=True), axis=0, name=name)
    return builder.constant(to_array(value, dtype, exact=exact), name, internal)
