"""Tensors and operations as TensorFlow shows them: two views of one of the engine's nodes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._formats.tensorflow.graphdef.schemas import graph_class
from tensorstream_jax._graph import nodes, tensor as engine
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.tensor import (
    home_of,
    known_value,
    needs_run,
    node_def,
    node_in,
    redefine,
    settled,
    spec_of,
)
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._runtime.session import defaults
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.core.naming import ledger_of
from tensorstream_jax._v1.core.op_types import type_of
from tensorstream_jax._v1.core.operators import Operators
from tensorstream_jax._v1.core.shapes import TensorShape, as_dims

__all__ = ["Operation", "Tensor"]

V = TypeVar("V", bound="View")
_DEVICE = re.compile(r"(?:/+|^)(?:device:)?([cgt]pu)\b", re.IGNORECASE)


class View(engine.Tensor):
    """Stands for one of the engine's tensors, also among the arguments of the engine's ops."""

    _tensor: engine.Tensor

    def _settled(self) -> engine.Tensor:
        return self._tensor

    def _node_in(self, builder: GraphBuilder) -> nodes.Operation:
        return node_in(self._tensor, builder)

    _def = property(lambda self: node_def(self._tensor))
    _spec = property(lambda self: spec_of(self._tensor))
    _home = property(lambda self: home_of(self._tensor))
    _needs_run = property(lambda self: needs_run(self._tensor))
    _known_value = property(lambda self: known_value(self._tensor))

    @property
    def graph(self) -> Any:
        return wrap(self._tensor.graph)

    @property
    def device(self) -> str:
        given = self._tensor.device
        return "" if given == "default" else _DEVICE.sub(lambda m: f"/device:{m[1].upper()}", given)

    def _run(self, feed_dict: Mapping[Any, Any] | None, session: Any) -> Any:
        if session is None and not defaults.sessions:
            raise errors.ValueError(
                f"there is no default session to run {self.name!r} in; "
                "pass session=, or call this within `with tf.Session():`"
            )
        return (session or defaults.sessions[-1]).run(self, feed_dict=feed_dict)

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __copy__(self) -> View:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._tensor, type(self))


def view_of(tensor: engine.Tensor, kind: type[V], blank: V | None = None) -> V:
    """The one view of that class; if it has yet to be made, `blank` becomes it."""
    views = {} if isinstance(tensor, TensorHandle) else ledger_of(tensor.graph).views
    if (tensor, kind) not in views:
        view = views[tensor, kind] = _restored(tensor, kind) if blank is None else blank
        view._tensor = tensor
    found: V = views[tensor, kind]
    return found


def _restored(tensor: engine.Tensor, kind: type[V]) -> V:
    view = object.__new__(kind)
    view._tensor = tensor
    return view


class Tensor(Operators, View):
    """A value that a session can compute or, under eager execution, one that has been."""

    @property
    def name(self) -> str:  # type: ignore[override]
        name = self._tensor.name
        return name if name.rpartition(":")[2].isdigit() and ":" in name else f"{name}:0"

    @property
    def dtype(self) -> Any:
        return as_dtype(self._tensor.dtype)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._spec.dims)

    @property
    def op(self) -> Any:
        return view_of(self._tensor.op, Operation)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. Only feeds are checked against it."""
        dims = shapes.merge(self._spec.dims, as_dims(shape))
        if dims != self._spec.dims:
            old = node_def(self)
            attrs = {**old.attrs, "shape": dims} if old.op.kind is Kind.PLACEHOLDER else old.attrs
            redefine(self._tensor.op, old._replace(attrs=attrs, spec=old.spec._replace(dims=dims)))

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        is_eager = isinstance(self._tensor, TensorHandle)
        return self._tensor.eval() if is_eager else self._run(feed_dict, session)

    def numpy(self) -> Any:
        return self.__array__()[()]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self._tensor.__array__(dtype, copy)

    def _element(self) -> Any:
        return self.__array__().item()

    def __bool__(self) -> bool:
        if isinstance(self._tensor, nodes.Operation):
            raise errors.TypeError(
                f"{self.name!r} has no truth value until it is run; to branch on it use tf.cond, "
                "and to see whether it was given, `is not None`"
            )
        return bool(self._tensor)

    def __str__(self) -> str:
        if isinstance(self._tensor, TensorHandle):
            return f"tf.Tensor({self._shown(str)}, shape={self.shape}, dtype={self.dtype.name})"
        shape = "" if self._spec.dims is None else f", shape={self.shape}"
        device = self.device and f", device={self.device}"
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'

    def __repr__(self) -> str:
        if isinstance(self._tensor, TensorHandle):
            kind = f"shape={self.shape}, dtype={self.dtype.name}"
            return f"<tf.Tensor: {kind}, numpy={self._shown(repr)}>"
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"

    def _shown(self, spell: Callable[[Any], str]) -> str:
        """An eager value as text. Several lines start on a new one, so that they align."""
        array = self.__array__()
        text = spell(array.item() if spell is repr and not array.ndim else array[()])
        return f"\n{text}" if "\n" in text else text


class Operation(View):
    """A node, to be run for its effect. Fetching it gives `None`."""

    @property
    def name(self) -> str:  # type: ignore[override]
        variable = variable_of(self._tensor.op)
        return (self._tensor if variable is None else variable).name.partition(":")[0]

    @property
    def op(self) -> Any:
        return self

    @property
    def type(self) -> str:
        return type_of(self._tensor.op)

    @property
    def node_def(self) -> Any:
        """A `NodeDef` without attributes, which `Graph.as_graph_def` has."""
        inputs = [tensor.name.removesuffix(":0") for tensor in self.inputs]
        inputs += [f"^{operation.name}" for operation in self.control_inputs]
        fields = {"name": self.name, "op": self.type, "input": inputs, "device": self.device}
        return graph_class("NodeDef")(**fields)

    @property
    def inputs(self) -> list[Any]:
        return [wrap(node) for node in self._tensor.op.inputs if node.dtype is not None]

    @property
    def control_inputs(self) -> list[Operation]:
        node = self._tensor.op
        waited = [*node.control_inputs, *(item for item in node.inputs if item.dtype is None)]
        return [view_of(item, Operation) for item in waited]

    @property
    def outputs(self) -> list[Any]:
        named = self._tensor.graph.nodes
        found = [] if self._tensor.dtype is None else [named.get(self.name, self._tensor)]
        while found and (name := f"{self.name}:{len(found)}") in named:
            found.append(named[name])
        return list(map(wrap, found))

    def values(self) -> tuple[Any, ...]:
        return tuple(self.outputs)

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        self._run(feed_dict, session)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


unwrap.register(View, settled)
wrap.register(View, lambda view: view)


@wrap.register
def _(tensor: engine.Tensor) -> Any:
    tensor = settled(tensor)
    if isinstance(tensor, nodes.Operation) and (variable := variable_of(tensor)) is not None:
        return wrap(variable)
    if tensor.dtype is None:
        return None if isinstance(tensor, TensorHandle) else view_of(tensor, Operation)
    return view_of(tensor, Tensor)
