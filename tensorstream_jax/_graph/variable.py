"""Variables: tensors whose values outlive a run."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import DTypeLike, Types, optional_dtype
from tensorstream_jax._core.names import join
from tensorstream_jax._core.registry import OPS, Spec
from tensorstream_jax._core.store import Cell
from tensorstream_jax._core.support import WeakValues
from tensorstream_jax._graph.build import apply, convert_to_tensor, graph_of, value_dtype
from tensorstream_jax._graph.builders import entered
from tensorstream_jax._graph.graph import (
    Graph,
    GraphKeys,
    builder_of,
    default_builder,
    runs_in_order,
    scopes_of,
)
from tensorstream_jax._graph.handle import TensorHandle, array_of, array_signature, copy_of
from tensorstream_jax._graph.nodes import NodeDef, Operation
from tensorstream_jax._graph.readable import Readable
from tensorstream_jax._graph.tensor import (
    Tensor,
    could_equal,
    dims_of,
    home_of,
    node_def,
    op_functions,
    redefine,
    settled,
)

Cells = Callable[[Tensor], Cell]  # Where each variable keeps its value.

# Options of `Variable` that only this module gives.
_COLLECTIONS, _NODE_NAME = "_collections", "_node_name"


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

    __slots__ = ("_given_name", "_initializer", "_node", "name", "trainable")

    _needs_run = False
    _def = property(lambda self: node_def(self._node))
    _initializer: Tensor | None

    def __init__(
        self,
        data_type: DTypeLike | None,
        rank: int | None,
        shape: Any,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        options = options or {}
        initializer, maker = options.get("initializer"), default_builder()
        graph: Graph = options.get("graph") or graph_of(None if maker.in_order else initializer)
        builder, name = builder_of(graph), options.get("name")
        dims = shapes.unknown(rank) if shape is None else shapes.as_dims(shape)
        make = functools.partial(_initial_value, initializer, dims, optional_dtype(data_type))
        # Initialising must not set off the control dependencies under which a variable is made.
        with entered(maker if maker.in_order else builder), graph.control_dependencies(None):
            initial = maker.initial_value(self, make)
            spec = Spec(value_dtype(initial), shapes.merge(dims, dims_of(initial)))
            attrs = {"var_name": _unique_name(graph, name)}
            definition = builder.describe(OPS["variable_v2"], (), attrs, spec)
            collections = options.get("collections") or ()
            trainable = options.get("trainable", True)
            keys = options.get(_COLLECTIONS, [*_standard_collections(trainable), *collections])
            self._attach(definition, options.get(_NODE_NAME), trainable, keys, maker.in_order)
            self._given_name = scoped_name(graph, str(name or "Variable"))
            if maker.in_order and isinstance(initial, TensorHandle):
                cell_of(self).value = copy_of(array_of(initial))
                self._initializer = TensorHandle(None, array_signature(None), home_of(initial))
                if collections:
                    join_graph(self)
            else:
                with builder.scopes.changed(name=self._node.name, internal=True):
                    self._initializer = apply("assign", self, initial, name="initializer")

    def _attach(
        self,
        definition: NodeDef,
        node_name: str | None,
        trainable: bool,
        collections: Iterable[str],
        eager: bool = False,
    ) -> None:
        builder = definition.builder
        self.name = self._given_name = definition.attrs["var_name"]
        self.trainable, self._initializer = bool(trainable), None
        definition = definition._replace(variable=None if eager else self, cell=Cell(builder.store))
        self._node: Operation = builder.add(definition, node_name, self if eager else None)
        builder.variables[self.name] = self
        for key in dict.fromkeys(collections):
            join_collection(self, key, eager)

    @property
    def op(self) -> Operation:
        """The graph node that reads this variable."""
        join_graph(self)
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
        return builder.eager is not None or (self._is_eager and not builder.in_order)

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
        if runs_in_order() and (could_equal(self, other) or _is_result(other)):
            return op_functions["binary_operator"](op, self, other)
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
        return apply("identity", self) if self._is_eager else self.initializer.op.inputs[-1]

    def read_value(self) -> Any:
        """A copy of the stored array; `None` before initialisation."""
        return cell_of(self).read()

    def assign(self, value: Any, name: str | None = None, use_locking: bool = False) -> Tensor:
        """An op that stores `value` and yields it. Runs are atomic, so `use_locking` is moot."""
        return op_functions["assign"](self, value, name=name)

    def assign_add(self, value: Any, name: str | None = None) -> Tensor:
        """An op that adds `value` to the stored value and yields the sum."""
        return op_functions["assign_add"](self, value, name=name)

    def assign_sub(self, value: Any, name: str | None = None) -> Tensor:
        """An op that subtracts `value` from the stored value and yields the difference."""
        return op_functions["assign_sub"](self, value, name=name)

    @staticmethod
    def variables_initializer(collection: str) -> Tensor:
        """An op that initialises the variables now in the named collection."""
        variables = Graph.get_default_graph().get_collection(collection)
        return op_functions["variables_initializer"](variables)

    @staticmethod
    def global_variables_initializer() -> Tensor:
        """An op that initialises all variables that exist now."""
        return Variable.variables_initializer(GraphKeys.GLOBAL_VARIABLES)


def variable_of(node: Operation) -> Variable | None:
    variable: Variable | None = node_def(node).variable
    return variable


def variables_of(graph: Graph) -> Mapping[str, Variable]:
    return builder_of(graph).variables


def cell_of(variable: Tensor) -> Cell:
    cell: Cell = node_def(variable).cell
    return cell


class OwnCells:
    """Like `cell_of`, for a session that has values of its own. The graph's lock guards them."""

    def __init__(self) -> None:
        self._cells: WeakKeyDictionary[Cell, Cell] = WeakKeyDictionary()

    def __call__(self, variable: Tensor) -> Cell:
        shared = cell_of(variable)
        return self._cells.get(shared) or self._cells.setdefault(shared, Cell(shared.store))


initializer_of: Callable[[Variable], Tensor | None] = attrgetter("_initializer")
# `variable.op`, without adding the node of an eagerly made variable to the graph.
node_of: Callable[[Variable], Operation] = attrgetter("_node")


def add_variable(
    definition: NodeDef, node_name: str | None, trainable: bool, keys: Iterable[str] | None = None
) -> Variable:
    """The variable for a `variable_v2` node read from a file. It has no initializer yet."""
    variable = Variable.__new__(Variable)
    keys = _standard_collections(trainable) if keys is None else keys
    variable._attach(definition, node_name, trainable, keys)
    return variable


def local_variable(name: str, initial: Any) -> Variable:
    """An untrainable variable that global initializers and default savers leave alone."""
    options = {"name": name, "initializer": initial, "trainable": False}
    return Variable(None, None, None, {**options, _COLLECTIONS: [GraphKeys.LOCAL_VARIABLES]})


def exact_variable(name: str, initial: Tensor, trainable: bool, keys: Iterable[str]) -> Variable:
    """A variable whose node has its name, whatever scopes are open, in just those collections."""
    options = {"name": name, "initializer": initial, "trainable": trainable}
    with scopes_of(graph_of(initial)).changed(name="", variables=None):
        return Variable(None, None, None, {**options, _NODE_NAME: name, _COLLECTIONS: keys})


def _standard_collections(trainable: bool) -> list[str]:
    return [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * bool(trainable)]


def join_collection(variable: Variable, key: str, eager: bool) -> None:
    """Add a variable to a collection, which does not keep an `eager` one alive."""
    builder = node_def(variable).builder
    if eager:
        builder.eager_members.setdefault(key, WeakValues())[variable.name] = variable
    else:
        builder.graph.add_to_collection(key, variable)


def initializers_of(graph: Graph) -> list[Operation]:
    """The variables' initializers, and those that pretrained values have replaced."""
    current = map(initializer_of, variables_of(graph).values())
    found = [*current, *builder_of(graph).own_initializers.values()]
    return [initializer.op for initializer in found if initializer is not None]


def set_initializer(variable: Variable, initializer: Tensor) -> None:
    variable._initializer = initializer


def join_graph(variable: Variable) -> None:
    """Make the graph hold a variable that was made eagerly."""
    node, definition = variable._node, node_def(variable)
    if definition.variable is None:
        redefine(node, definition._replace(variable=variable))
        if not definition.builder.is_stale(node):
            node.graph.nodes[node.name] = node


def as_variable(value: Any) -> Variable:
    """`value` if it is a variable, or the variable of a `variable_v2` node."""
    variable = settled(value) if isinstance(value, Tensor) else value
    variable = variable_of(variable) if isinstance(variable, Operation) else variable
    if not isinstance(variable, Variable):
        raise errors.TypeError(f"expected a variable, not {value!r}")
    return variable


def _is_result(value: object) -> bool:
    return isinstance(value, Tensor) and not isinstance(value, Variable)


def scoped_name(graph: Graph, name: str) -> str:
    scope = scopes_of(graph).variables
    return join(scope and scope.name, name)


def _unique_name(graph: Graph, name: str | None) -> str:
    names, taken = builder_of(graph).variable_names, variables_of(graph)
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
        initializer = op_functions[name]()
    while callable(initializer) and not _takes_shape(initializer):
        initializer = initializer()  # Such as `zeros_initializer` without its parentheses.
    if callable(initializer):
        if dims is None:
            raise errors.ValueError("an initializer needs the variable's shape")
        dtype = dtype or Types.float32
        initializer = initializer(list(dims), dtype)
    tensor = convert_to_tensor(initializer, dtype)
    return op_functions["cast"](tensor, dtype or value_dtype(tensor))
