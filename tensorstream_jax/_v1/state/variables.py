"""Variables: making, listing, initialising and assigning them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph import variable as engine
from tensorstream_jax._graph.build import apply, convert_to_tensor, graph_of
from tensorstream_jax._graph.defaults import executing_eagerly
from tensorstream_jax._graph.nodes import Operation as Node
from tensorstream_jax._graph.tensor import Tensor as EngineTensor, node_def
from tensorstream_jax._graph.variable import as_variable, exact_variable, initializer_of
from tensorstream_jax._ops.array import scattering
from tensorstream_jax._ops.control.branching import cond
from tensorstream_jax._ops.state import readiness, variables
from tensorstream_jax._v1.core.calls import alike, op, unsupported
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.core.graphs import GraphKeys, get_collection
from tensorstream_jax._v1.core.naming import name_scope_in
from tensorstream_jax._v1.core.tensors import Operation, Tensor, view_of

__all__ = [
    "Variable", "all_variables", "assign", "assign_add", "assign_sub", "global_variables",
    "global_variables_initializer", "initialize_all_variables", "initialize_local_variables",
    "initialize_variables", "is_variable_initialized", "local_variables",
    "local_variables_initializer", "model_variables", "moving_average_variables",
    "report_uninitialized_variables", "scatter_add", "scatter_sub", "scatter_update",
    "trainable_variables", "variables_initializer",
]  # fmt: skip


class Variable(Tensor):
    """A tensor whose value lasts from run to run. Each session has its own."""

    constraint: Callable[[Any], Any] | None = None

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: Any = None,
        constraint: Callable[[Any], Any] | None = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> None:
        unsupported("Variable", variable_def=variable_def)
        if initial_value is None:
            raise errors.ValueError("a variable needs an initial_value")
        graph = graph_of(unwrap(initial_value))
        with graph.control_dependencies(None), name_scope_in(graph, name or "Variable") as path:
            given = initial_value() if callable(initial_value) else initial_value
            initial = convert_to_tensor(unwrap(given), unwrap(dtype), "initial_value")
        if dtype is not None and as_dtype(dtype) != initial.dtype:
            raise errors.ValueError(f"{path[:-1]!r} is to be {dtype!r}, not {wrap(initial)!r}")
        if validate_shape and shape is None and not initial.shape.known:
            raise errors.ValueError(
                f"the initial value of {path[:-1]!r} needs a known shape, or validate_shape=False: "
                f"{wrap(initial)!r}"
            )
        trainable = trainable is None or bool(trainable)
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        keys += [GraphKeys.TRAINABLE_VARIABLES] * trainable
        variable = exact_variable(path[:-1], initial, trainable, keys)
        if isinstance(initializer := initializer_of(variable), Node):
            node_def(initializer).builder.rename(initializer, f"{path}Assign")
        self.constraint = constraint
        view_of(variable, Variable, self)

    @property
    def trainable(self) -> bool:
        return as_variable(self).trainable

    @property
    def initializer(self) -> Operation:
        return view_of(as_variable(self).initializer, Operation)

    @property
    def initial_value(self) -> Any:
        return wrap(as_variable(self).initialized_value())

    def initialized_value(self) -> Any:
        return _initialized_value(self)

    def read_value(self) -> Any:
        return _read(self)

    def value(self) -> Any:
        return self.read_value()

    def assign(
        self,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _or_its_op(assign(self, value, name=name), read_value)

    def assign_add(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _or_its_op(assign_add(self, delta, name=name), read_value)

    def assign_sub(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _or_its_op(assign_sub(self, delta, name=name), read_value)

    def eval(self, session: Any = None) -> Any:  # type: ignore[override]
        return self._run(None, session)

    def load(self, value: Any, session: Any = None) -> None:
        """Set the value in a session, without adding to the graph."""
        self.initializer.run({self.initial_value: value}, session)

    def __bool__(self) -> bool:
        """In a graph, `if bias:` asks whether there is one."""
        return super().__bool__() if executing_eagerly() else True

    def __repr__(self) -> str:
        variable = as_variable(self)
        is_lazy = isinstance(initializer_of(variable), Node) or variable.value is None
        value = "" if is_lazy else f", numpy={self._shown(repr)}"
        return f"<tf.Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}{value}>"

    __str__ = __repr__


@wrap.register
def _(variable: engine.Variable) -> Variable:
    return view_of(variable, Variable)


def _or_its_op(tensor: Tensor, read_value: bool) -> Any:
    return tensor if read_value else tensor.op


@op("read")
def _read(variable: EngineTensor) -> EngineTensor:
    return apply("identity", variable)


@op("cond", result="Merge")
def _initialized_value(variable: engine.Variable) -> Any:
    with variable.graph.control_dependencies(None):
        is_ready = apply("is_variable_initialized", variable)
        return cond(is_ready, variable, variable.initialized_value())


@op("Assign")
def assign(
    ref: Any, value: Any, validate_shape: Any = None, use_locking: Any = None, name: Any = None
) -> Any:
    return variables.assign(ref, alike(ref, value)[1])


@op("AssignAdd")
def assign_add(ref: Any, value: Any, use_locking: Any = None, name: Any = None) -> Any:
    return variables.assign_add(ref, alike(ref, value)[1])


@op("AssignSub")
def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: Any = None) -> Any:
    return variables.assign_sub(ref, alike(ref, value)[1])


@op("ScatterUpdate")
def scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: Any = None
) -> Any:
    return scattering.scatter_update(ref, indices, updates)


@op("ScatterAdd")
def scatter_add(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: Any = None
) -> Any:
    return scattering.scatter_add(ref, indices, updates)


@op("ScatterSub")
def scatter_sub(
    ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: Any = None
) -> Any:
    return scattering.scatter_add(ref, indices, -alike(ref, updates)[1])


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Any:
    # In the order of their making, since one's initial value may be made of another's.
    wanted = dict.fromkeys(map(as_variable, var_list))
    made = engine.variables_of(graph_of(*wanted)).values()
    return _initializer([variable for variable in made if variable in wanted], name)


@op("init")
def _initializer(var_list: list[engine.Variable], name: str) -> Any:
    return variables.variables_initializer(var_list)


def global_variables_initializer() -> Any:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Any:
    return variables_initializer(local_variables())


@op("IsVariableInitialized")
def is_variable_initialized(variable: Any) -> Any:
    return apply("is_variable_initialized", as_variable(variable))


@op("report_uninitialized_variables", result="boolean_mask/GatherV2")
def report_uninitialized_variables(
    var_list: Any = None, name: str = "report_uninitialized_variables"
) -> Any:
    wanted: Any = global_variables() + local_variables() if var_list is None else var_list
    return readiness.report_uninitialized_variables(wanted)


all_variables = global_variables
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_variables = variables_initializer
