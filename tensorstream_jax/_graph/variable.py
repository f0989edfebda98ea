"""Variables: tensors whose values outlive a run."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import DTypeLike, Types, optional_dtype
from tensorstream_jax._core.names import join
from tensorstream_jax._core.registry import OPS, Spec
from tensorstream_jax._core.store import Cell
from tensorstream_jax._graph import builders as context
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, convert_to_tensor, graph_of, value_dtype
from tensorstream_jax._graph.graph import Graph, GraphKeys, default_builder, runs_in_order
from tensorstream_jax._graph.handle import TensorHandle, copy_of, signature_of_array
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import Tensor


class Initializer:
    """A recipe for a variable's first value: call it with a shape and a dtype for a tensor.

    Attributes:
        dtype: The dtype to use when the caller names none.
    """

    def __init__(self, make: Any, dtype: DTypeLike | None = None) -> None:
        self._make = make
        self.dtype = optional_dtype(dtype)

    def __call__(self, shape: Any, dtype: DTypeLike | None = None) -> Tensor:
        dims = shapes.as_dims(shape)
        if dims is None or None in dims:
            raise errors.ValueError(f"an initializer needs a full shape, not {shapes.show(dims)}")
        tensor: Tensor = self._make(dims, optional_dtype(dtype) or self.dtype or Types.float32)
        return tensor


class Variable(Readable):
    """A tensor whose value belongs to its graph and lasts from run to run.

    `variable` and `get_variable` are the usual ways to make one. `options` may hold `name`,
    `initializer`, `trainable`, `graph` and `collections`.

    One that is made eagerly, or inside a `function`, is initialised at once, converts like an
    eager tensor, and is freed when no longer referred to.

    Attributes:
        name: The key in checkpoints. The node in graph files has a name of its own, `op.name`.
        trainable: Whether optimizers update this variable by default.
    """

    __slots__ = (
        "_cell",
        "_collections",
        "_given_name",
        "_initializer",
        "_node",
        "_spec",
        "name",
        "trainable",
    )

    _is_symbolic = False
    _node: Operation
    _initializer: Tensor | None

    def __init__(
        self,
        data_type: DTypeLike | None,
        rank: int | None,
        shape: Any,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        options = options or {}
        initializer = options.get("initializer")
        at_once = runs_in_order()
        graph: Graph = options.get("graph") or graph_of(None if at_once else initializer)
        self._given_name = scoped_name(graph, str(options.get("name") or "Variable"))
        dims = shapes.unknown(rank) if shape is None else shapes.as_dims(shape)
        if at_once:
            self._start_now(graph, dims, optional_dtype(data_type), options)
            return
        # Initialising must not set off the control dependencies under which a variable is made.
        with graph.as_default(), graph.control_dependencies(None):
            initial = _initial_value(initializer, dims, optional_dtype(data_type))
            spec = Spec(value_dtype(initial), shapes.merge(dims, initial._spec.dims))
            name = _unique_name(graph, options.get("name"))
            node = graph._add(OPS["variable_v2"], (), {"var_name": name}, spec, None)
            self._attach(node, options.get("trainable", True), options.get("collections") or ())
            with graph._scopes.changed(name=node.name, internal=True):
                self._initializer = apply("assign", self, initial, name="initializer")

    def _start_now(
        self, graph: Graph, dims: shapes.Dims, dtype: Types | None, options: Mapping[str, Any]
    ) -> None:
        builder: Any = default_builder()  # An eager context, or the graph of a function.
        with context.entered(builder._eager or hooks.default_context()):
            initial = _initial_value(options.get("initializer"), dims, dtype)
            handle: TensorHandle = builder._handle(initial)
        self._spec = Spec(value_dtype(handle), shapes.merge(dims, handle._spec.dims))
        self.name = _unique_name(graph, options.get("name"))
        self.trainable = bool(options.get("trainable", True))
        self._collections = _collection_keys(self.trainable, options.get("collections") or ())
        self._cell = Cell(graph._store)
        self._initializer = TensorHandle(None, signature_of_array(None), handle.context)
        self._cell.value = copy_of(handle._array)
        attrs = {"var_name": self.name}
        self._node = node = graph._new_node(OPS["variable_v2"], (), attrs, self._spec, None)
        with graph._naming:
            node.name = graph._free_name(node, None)
            graph._variables[self.name] = graph._eager_variables[node.name] = self
        if options.get("collections"):
            self._join_graph()
        if builder._eager is None:
            builder._made_variables.append(self)

    def _join_graph(self) -> None:
        """Make the graph hold a variable that was made eagerly."""
        node = self._node
        node._variable = self
        if node._graph._eager_variables.get(node.name) is self:  # Not so after a `reset`.
            node._graph.nodes[node.name] = node

    @classmethod
    def _of_node(cls, node: Operation, trainable: bool) -> Variable:
        """The variable for a `variable_v2` node read from a file. It has no initializer yet."""
        variable = cls.__new__(cls)
        variable._attach(node, trainable, ())
        variable._given_name = variable.name
        return variable

    def _attach(self, node: Operation, trainable: bool, collections: Iterable[str]) -> None:
        graph = node._graph
        self._node, self._spec, self._cell = node, node._spec, Cell(graph._store)
        self._initializer = None
        self.name, self.trainable = node._attrs["var_name"], bool(trainable)
        node._variable = graph._variables[self.name] = self
        self._collections = _collection_keys(self.trainable, collections)
        for key in self._collections:
            graph.add_to_collection(key, self)

    @property
    def op(self) -> Operation:
        """The graph node that reads this variable."""
        if self._node._variable is None:
            self._join_graph()
        return self._node

    @property
    def given_name(self) -> str:
        """`name` before it was numbered to be unique."""
        return self._given_name

    @property
    def _is_eager(self) -> bool:
        return isinstance(self._initializer, TensorHandle)

    @property
    def _has_value(self) -> bool:
        builder = default_builder()
        return not isinstance(builder, Graph) or (self._is_eager and not builder._is_trace)

    @property
    def value(self) -> Any:
        """The stored value under eager execution; else `None`."""
        return self.read_value() if self._has_value else None

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """The stored value."""
        stored = self.read_value() if self._is_eager else None
        return super().eval(feed_dict) if stored is None else stored

    def _compare(self, op: str, other: object) -> Any:
        # Between variables, `==` stays lazy, so that `variable in some_list` works.
        if runs_in_order() and (self._could_equal(other) or _is_result(other)):
            return hooks.functions["binary_operator"](op, self, other)
        return super()._compare(op, other)

    @property
    def initializer(self) -> Tensor:
        """The op that assigns the initial value. It does nothing for an eagerly made variable."""
        if self._initializer is None:
            raise errors.FailedPreconditionError(
                f"variable {self.name!r} has no initial value; restore it from a checkpoint"
            )
        return self._initializer

    def initialized_value(self) -> Tensor:
        """The tensor of the initial value."""
        return apply("identity", self) if self._is_eager else self.initializer.op._inputs[-1]

    def read_value(self) -> Any:
        """A copy of the stored array; `None` before initialisation."""
        return self._cell.read()

    def assign(self, value: Any, name: str | None = None, use_locking: bool = False) -> Tensor:
        """An op that stores `value` and yields it. Runs are atomic, so `use_locking` is moot."""
        return hooks.functions["assign"](self, value, name=name)

    def assign_add(self, value: Any, name: str | None = None) -> Tensor:
        """An op that adds `value` to the stored value and yields the sum."""
        return hooks.functions["assign_add"](self, value, name=name)

    def assign_sub(self, value: Any, name: str | None = None) -> Tensor:
        """An op that subtracts `value` from the stored value and yields the difference."""
        return hooks.functions["assign_sub"](self, value, name=name)

    @staticmethod
    def variables_initializer(collection: str) -> Tensor:
        """An op that initialises the variables now in the named collection."""
        variables = Graph.get_default_graph().get_collection(collection)
        return hooks.functions["variables_initializer"](variables)

    @staticmethod
    def global_variables_initializer() -> Tensor:
        """An op that initialises all variables that exist now."""
        return Variable.variables_initializer(GraphKeys.GLOBAL_VARIABLES)


def as_variable(value: Any) -> Variable:
    """`value` if it is a variable, or the variable of a `variable_v2` node."""
    variable = value._variable if isinstance(value, Operation) else value
    if not isinstance(variable, Variable):
        raise errors.TypeError(f"expected a variable, not {value!r}")
    return variable


def _is_result(value: object) -> bool:
    return isinstance(value, Tensor) and not isinstance(value, Variable)


def _collection_keys(trainable: bool, others: Iterable[str]) -> tuple[str, ...]:
    standard = [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * trainable]
    return tuple(dict.fromkeys([*standard, *others]))


def scoped_name(graph: Graph, name: str) -> str:
    scope = graph._scopes.variables
    return join(scope and scope.name, name)


def _unique_name(graph: Graph, name: str | None) -> str:
    names, taken = graph._variable_names, graph._variables
    if name:
        return names.unique(scoped_name(graph, str(name)), taken)
    return names.unique(scoped_name(graph, "Variable"), taken, first=2, suffix=":0")


def _takes_shape(initializer: Any) -> bool:
    try:
        inspect.signature(initializer).bind()
    except TypeError:
        return True
    return False


def _initial_value(initializer: Any, dims: shapes.Dims, dtype: Types | None) -> Tensor:
    if initializer is None:
        fractional = dtype is None or dtype.is_floating
        name = "glorot_uniform_initializer" if fractional else "zeros_initializer"
        initializer = hooks.functions[name]()
    while callable(initializer) and not _takes_shape(initializer):
        initializer = initializer()  # Such as `zeros_initializer` without its parentheses.
    if callable(initializer):
        if dims is None:
            raise errors.ValueError("an initializer needs the variable's shape")
        dtype = dtype or Types.float32
        initializer = initializer(list(dims), dtype)
    tensor = convert_to_tensor(initializer, dtype)
    return hooks.functions["cast"](tensor, dtype or value_dtype(tensor))
