"""Naming and sharing variables by scope."""

from __future__ import annotations

import copy
import enum
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.names import join
from tensorstream_jax._graph import variable_scope as engine
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.graph import Graph, scopes_of
from tensorstream_jax._graph.variable import variables_of
from tensorstream_jax._ops.state.initializers import glorot_uniform_initializer, zeros_initializer
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.dtypes import as_dtype, float32
from tensorstream_jax._v1.core.graphs import GraphKeys, add_to_collection, get_collection
from tensorstream_jax._v1.core.naming import ledger_of, name_scope_in
from tensorstream_jax._v1.core.shapes import TensorShape, as_dims
from tensorstream_jax._v1.state.variables import Variable

__all__ = [
    "AUTO_REUSE", "VariableScope", "get_local_variable", "get_variable", "get_variable_scope",
    "make_template", "no_regularizer", "variable_scope",
]  # fmt: skip


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


class VariableScope(engine.VariableScope):
    """A prefix for variable names, with defaults for `get_variable` of either namespace."""

    reuse: Any

    def __init__(self, reuse: Any, name: str = "", initializer: Any = None) -> None:
        super().__init__(name, reuse, initializer)
        self.regularizer: Callable[[Any], Any] | None = None
        self.custom_getter: Callable[..., Any] | None = None
        self.dtype, self.original_name_scope = float32, ""

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Callable[[Any], Any] | None) -> None:
        self.regularizer = regularizer

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def set_custom_getter(self, custom_getter: Callable[..., Any] | None) -> None:
        self.custom_getter = custom_getter

    def get_collection(self, name: str) -> list[Any]:
        return get_collection(name, f"{self.name}/")

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)


def get_variable_scope() -> VariableScope:
    graph = Graph.get_default_graph()
    scope, ledger = scopes_of(graph).variables, ledger_of(graph)
    if scope is None:
        scope = ledger.root_scope = ledger.root_scope or VariableScope(False)
    if isinstance(scope, VariableScope):
        return scope
    # The other namespace's `reuse` makes what is missing.
    return VariableScope(AUTO_REUSE if scope.reuse else False, scope.name, scope.initializer)


@contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Iterable[Any] | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    unsupported("variable_scope", partitioner=partitioner, constraint=constraint)
    if name_or_scope is None and (default_name is None or reuse):
        raise errors.ValueError("variable_scope needs a name or, if it does not reuse, a default")
    if not isinstance(name_or_scope, str | VariableScope | None):
        raise errors.TypeError(f"a variable scope is a name or a scope, not {name_or_scope!r}")
    with ExitStack() as blocks:
        graph = graph_of(*unwrap(list(values or ())))
        if graph is not Graph.get_default_graph():
            blocks.enter_context(graph.as_default())
        scope, label = blocks.enter_context(_counted(graph, name_or_scope, default_name))
        if label and auxiliary_name_scope:
            blocks.enter_context(name_scope_in(graph, label))
        if not isinstance(name_or_scope, VariableScope):
            scope.original_name_scope = (path := graph.get_name_scope()) and f"{path}/"
        scope.reuse = reuse or scope.reuse
        defaults = {"initializer": initializer, "regularizer": regularizer, "dtype": dtype}
        vars(scope).update({key: value for key, value in defaults.items() if value is not None})
        scope.custom_getter = _chained(custom_getter, scope.custom_getter)
        with scopes_of(graph).changed(variables=scope):
            yield scope


@contextmanager
def _counted(
    graph: Graph, given: str | VariableScope | None, default_name: str | None
) -> Iterator[tuple[VariableScope, str | None]]:
    """The scope to open, and the name for its ops.

    Default names count afresh each time that their enclosing scope is opened by name, so that a
    model that is built twice finds its own variables.
    """
    ledger = ledger_of(graph)
    if isinstance(given, VariableScope):
        before = Counter(ledger.scope_counts)
        ledger.scope_counts[given.name] += 1
        try:
            yield copy.copy(given), given.name.rpartition("/")[2]
        finally:
            ledger.scope_counts = before
        return
    scope = copy.copy(get_variable_scope())
    label = default_name if given is None else given
    path = base = join(scope.name, label)
    number = 0
    while given is None and ledger.scope_counts[path]:
        path = f"{base}_{(number := number + 1)}"
    scope.name = path
    ledger.scope_counts[path] += 1
    try:
        yield scope, label
    finally:
        for inner in [name for name in ledger.scope_counts if name.startswith(f"{path}/")]:
            del ledger.scope_counts[inner]


def _chained(inner: Any, outer: Any) -> Any:
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **options: inner(
        lambda *given, **more: outer(getter, *given, **more), *args, **options
    )


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Any:
    unsupported("get_variable", partitioner=partitioner)
    scope = get_variable_scope()
    initializer = scope.initializer if initializer is None else initializer
    is_value = initializer is not None and not callable(initializer)
    options = {
        "name": join(scope.name, name),
        "shape": shape,
        "dtype": scope.dtype if dtype is None and not is_value else dtype,
        "initializer": initializer,
        "regularizer": regularizer or scope.regularizer,
        "reuse": scope.reuse,
        "trainable": trainable is None or trainable,
        "collections": collections,
        "validate_shape": validate_shape,
        "constraint": constraint,
    }
    getter = custom_getter or scope.custom_getter
    with name_scope_in(Graph.get_default_graph(), None):
        return _get(**options) if getter is None else getter(_get, **options)


def _get(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    **options: Any,
) -> Variable:
    graph = Graph.get_default_graph()
    shared, dims = ledger_of(graph).shared, as_dims(shape)
    existing = shared.get(name, wrap(variables_of(graph).get(name)) if reuse else None)
    if existing is not None:
        return _reused(existing, dims, dtype, reuse)
    if reuse and reuse is not AUTO_REUSE:
        raise errors.ValueError(
            f"variable {name!r} does not exist, or was not made by tf.get_variable; "
            "to make it here, open its variable_scope with reuse=tf.AUTO_REUSE"
        )
    initial = _initial_value(name, initializer, dims, dtype)
    variable = shared[name] = Variable(initial, name=name, dtype=dtype, **options)
    if regularizer is not None:
        with name_scope_in(graph, f"{name}/Regularizer/"), graph.control_dependencies(None):
            if (loss := regularizer(variable)) is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _reused(variable: Variable, dims: shapes.Dims, dtype: Any, reuse: Any) -> Variable:
    if not reuse:
        raise errors.ValueError(
            f"variable {variable.op.name!r} already exists, made at {variable.source}; "
            "to share it, open its variable_scope with reuse=True or reuse=tf.AUTO_REUSE"
        )
    if not variable.shape.is_compatible_with(dims):
        raise errors.ValueError(f"cannot share {variable!r} with shape {TensorShape(dims)}")
    if dtype is not None and as_dtype(dtype) != variable.dtype:
        raise errors.ValueError(f"cannot share {variable!r} with dtype {as_dtype(dtype)!r}")
    return variable


def _initial_value(name: str, initializer: Any, dims: shapes.Dims, dtype: Any) -> Any:
    """A value, or a function without arguments that builds one."""
    if initializer is not None and not callable(initializer):
        if dims is not None:
            raise errors.ValueError(f"the initializer of {name!r} is a value, so give no shape")
        return initializer
    dtype = as_dtype(dtype or float32)
    if initializer is None:
        initializer = (glorot_uniform_initializer if dtype.is_floating else zeros_initializer)()
    if inspect.isclass(initializer):
        initializer = initializer()
    parameters = inspect.signature(initializer).parameters
    if not parameters:
        return initializer
    if dims is None or None in dims:
        raise errors.ValueError(
            f"new variable {name!r} needs a full shape, not {TensorShape(dims)}"
        )
    extras = {"partition_info": None} if "partition_info" in parameters else {}

    def build() -> Any:
        with name_scope_in(Graph.get_default_graph(), "Initializer"):
            return initializer(list(dims), dtype=dtype, **extras)

    return build


def get_local_variable(name: str, *args: Any, **options: Any) -> Any:
    options["collections"] = [*(options.get("collections") or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(name, *args, **{**options, "trainable": False})


def no_regularizer(_: Any) -> None:
    """Turns a scope's regularizer off."""


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Callable[..., Any]:
    """`func_`, whose first call makes the variables that all later ones share."""
    scopes: list[VariableScope] = []
    calls = 0

    def own_scope() -> VariableScope:
        if not scopes:
            naming = {"custom_getter": custom_getter_, "auxiliary_name_scope": False}
            with variable_scope(unique_name_, name_, **naming) as scope:
                scopes.append(scope)
        return scopes[0]

    def template(*args: Any, **options: Any) -> Any:
        nonlocal calls
        with variable_scope(own_scope(), reuse=calls > 0):
            calls += 1
            return func_(*args, **{**kwargs, **options})

    if create_scope_now_:
        own_scope()
    return template
