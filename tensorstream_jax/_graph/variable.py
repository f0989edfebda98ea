"""Variables: tensors whose values outlive a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._dtypes import DTypeLike, Types, optional_dtype
from tensorstream_jax._graph import dims as shapes
from tensorstream_jax._graph import seam
from tensorstream_jax._graph.build import apply, convert_to_tensor, graph_of, value_dtype
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._graph.names import join
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.registry import OPS, Spec
from tensorstream_jax._graph.store import Cell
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


class Variable(Tensor):
    """A tensor whose value belongs to its graph and lasts from run to run.

    `variable` and `get_variable` are the usual ways to make one. `options` may hold `name`,
    `initializer`, `trainable`, `graph` and `collections`.

    Attributes:
        name: The key in checkpoints. The node in graph files has a name of its own, `op.name`.
        trainable: Whether optimizers update this variable by default.
    """

    __slots__ = ("_cell", "_initializer", "_node", "_spec", "name", "trainable")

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
        graph: Graph = options.get("graph") or graph_of(initializer)
        dims = shapes.unknown(rank) if shape is None else shapes.as_dims(shape)
        # Initialising must not set off the control dependencies under which a variable is made.
        with graph.as_default(), graph.control_dependencies(None):
            initial = _initial_value(initializer, dims, optional_dtype(data_type))
            spec = Spec(value_dtype(initial), shapes.merge(dims, initial._spec.dims))
            name = _unique_name(graph, options.get("name"))
            node = graph._add(OPS["variable_v2"], (), {"var_name": name}, spec, None)
            self._attach(node, options.get("trainable", True), options.get("collections") or ())
            with graph._scopes.changed(name=node.name, internal=True):
                self._initializer = apply("assign", self, initial, name="initializer")

    @classmethod
    def _of_node(cls, node: Operation, trainable: bool) -> Variable:
        """The variable for a `variable_v2` node read from a file. It has no initializer yet."""
        variable = cls.__new__(cls)
        variable._attach(node, trainable, ())
        return variable

    def _attach(self, node: Operation, trainable: bool, collections: Iterable[str]) -> None:
        graph = node._graph
        self._node, self._spec, self._cell = node, node._spec, Cell(graph._store)
        self._initializer = None
        self.name, self.trainable = node._attrs["var_name"], bool(trainable)
        node._variable = graph._variables[self.name] = self
        keys = [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * self.trainable]
        for key in dict.fromkeys([*keys, *collections]):
            graph.add_to_collection(key, self)

    @property
    def op(self) -> Operation:
        """The graph node that reads this variable."""
        return self._node

    @property
    def initializer(self) -> Tensor:
        """The op that assigns the initial value."""
        if self._initializer is None:
            raise errors.FailedPreconditionError(
                f"variable {self.name!r} has no initial value; restore it from a checkpoint"
            )
        return self._initializer

    def initialized_value(self) -> Tensor:
        """The tensor of the initial value."""
        return self.initializer.op._inputs[-1]

    def read_value(self) -> Any:
        """A copy of the stored array; `None` before initialisation."""
        return self._cell.read()

    def assign(self, value: Any, name: str | None = None, use_locking: bool = False) -> Tensor:
        """An op that stores `value` and yields it. Runs are atomic, so `use_locking` is moot."""
        return seam.functions["assign"](self, value, name=name)

    def assign_add(self, value: Any, name: str | None = None) -> Tensor:
        """An op that adds `value` to the stored value and yields the sum."""
        return seam.functions["assign_add"](self, value, name=name)

    def assign_sub(self, value: Any, name: str | None = None) -> Tensor:
        """An op that subtracts `value` from the stored value and yields the difference."""
        return seam.functions["assign_sub"](self, value, name=name)

    @staticmethod
    def variables_initializer(collection: str) -> Tensor:
        """An op that initialises the variables now in the named collection."""
        variables = Graph.get_default_graph().get_collection(collection)
        return seam.functions["variables_initializer"](variables)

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


def scoped_name(graph: Graph, name: str) -> str:
    scope = graph._scopes.variables
    return join(scope and scope.name, name)


def _unique_name(graph: Graph, name: str | None) -> str:
    names, taken = graph._variable_names, graph._variables
    if name:
        return names.unique(scoped_name(graph, str(name)), taken)
    return names.unique(scoped_name(graph, "Variable"), taken, first=2, suffix=":0")


def _initial_value(initializer: Any, dims: shapes.Dims, dtype: Types | None) -> Tensor:
    if initializer is None:
        fractional = dtype is None or dtype.is_floating
        name = "glorot_uniform_initializer" if fractional else "zeros_initializer"
        initializer = seam.functions[name]()
    if isinstance(initializer, Initializer):
        return initializer(dims, dtype or Types.float32)
    tensor = convert_to_tensor(initializer, dtype)
    return seam.functions["cast"](tensor, dtype or value_dtype(tensor))
