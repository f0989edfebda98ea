"""Naming and sharing variables by scope."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import DTypeLike, as_dtype, optional_dtype
from tensorstream_jax._core.names import join
from tensorstream_jax._graph.graph import Graph, builder_of, scopes_of
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._graph.variable import (
    Initializer,
    Variable,
    join_graph,
    scoped_name,
    variables_of,
)


class VariableScope:
    """A prefix for variable names, with defaults for `get_variable`.

    Attributes:
        name: The full path.
        reuse: Whether `get_variable` returns a variable that exists instead of raising.
        initializer: For variables that are given none.
        used_names: The names registered in this scope.
    """

    def __init__(
        self, name: str | None = None, reuse: bool | None = None, initializer: Any = None
    ) -> None:
        self.name, self.reuse, self.initializer = name or "", reuse, initializer
        self.used_names: list[str] = []
        self._reused_layers: Counter[str] = Counter()  # Unnamed ones, by kind, since reuse began.

    def register_name(self, name: str) -> None:
        """Record that `name` is taken in this scope."""
        if name not in self.used_names:
            self.used_names.append(name)

    def reuse_variables(self) -> None:
        """Turn `reuse` on for the rest of this scope."""
        self.reuse = True
        self._reused_layers.clear()

    def get_variable(
        self,
        name: str,
        dtype: DTypeLike | None = None,
        shape: Any = None,
        initializer: Any = None,
        trainable: bool = True,
        collections: Iterable[str] | None = None,
        validate_shape: bool = False,
    ) -> Variable:
        """Like `get_variable`, in this scope."""
        graph, dtype = Graph.get_default_graph(), optional_dtype(dtype)
        collections = [collections] if isinstance(collections, str) else collections
        with scopes_of(graph).changed(variables=self):
            existing = variables_of(graph).get(scoped_name(graph, name))
            if existing is not None:
                return self._reused(existing, dtype, shape)
            if initializer is None:
                initializer = self.initializer
            if shape is None and (initializer is None or isinstance(initializer, Initializer)):
                raise errors.ValueError(f"variable {name!r} needs a shape or an initial value")
            options = {
                "name": name,
                "initializer": initializer,
                "trainable": trainable,
                "collections": collections,
                "graph": graph,
            }
            variable = Variable(dtype, None, shape, options)
            join_graph(variable)  # It can be asked for by name, so it must last.
            return variable

    def _reused(self, variable: Variable, dtype: DTypeLike | None, shape: Any) -> Variable:
        if not self.reuse:
            raise errors.ValueError(
                f"variable {variable.name!r} already exists, made at {variable.source}; "
                "to share it, open its variable_scope with reuse=True"
            )
        dims = shapes.as_dims(shape)
        if not shapes.compatible(dims_of(variable), dims):
            raise errors.ValueError(f"cannot reuse {variable!r} with shape {shapes.show(dims)}")
        if dtype is not None and as_dtype(dtype) != variable.dtype:
            raise errors.ValueError(f"cannot reuse {variable!r} with dtype {as_dtype(dtype)}")
        return variable


class _ScopePath(str):
    """What `with variable_scope(...)` binds: the full path, which also stands for the scope."""

    scope: VariableScope

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "scope":
            raise AttributeError(name)
        return getattr(self.scope, name)


class _ScopeBlock(VariableScope):
    """A scope that `with` can open."""

    def __init__(self, graph: Graph, path: str, label: str, reuse: Any, initializer: Any) -> None:
        super().__init__(path, reuse, initializer)
        self._graph, self._label = graph, label
        self._open: list[ExitStack] = []

    def __enter__(self) -> str:
        self._reused_layers.clear()
        self._open.append(stack := ExitStack())
        stack.enter_context(scopes_of(self._graph).changed(variables=self))
        stack.enter_context(self._graph.name_scope(self._label))
        path = _ScopePath(self.name)
        path.scope = self
        return path

    def __exit__(self, *_: object) -> None:
        self._open.pop().close()


def get_variable_scope() -> VariableScope:
    """The innermost open `VariableScope`."""
    graph = Graph.get_default_graph()
    scope: VariableScope | None = scopes_of(graph).variables
    return scope or builder_of(graph).variable_scopes.setdefault("", VariableScope())


def reused_layer_name(scope: VariableScope, kind: str) -> str:
    """`kind`, `kind_1` and so on, counted afresh each time the scope starts reusing."""
    count = scope._reused_layers[kind]
    scope._reused_layers[kind] += 1
    return f"{kind}_{count}" if count else kind


def variable_scope(
    scope: str | VariableScope | None = None,
    default_name: str | None = None,
    reuse: bool | None = None,
    initializer: Any = None,
) -> _ScopeBlock:
    """A block that prefixes the names of variables and nodes. Binds the full path.

    Without `scope`, `default_name` is numbered to be unique in the enclosing scope. `reuse`
    and `initializer` are inherited by inner scopes. The result is itself a `VariableScope`.
    Given one of those, or a path that a block has bound, this reopens that scope from anywhere.
    """
    graph, outer = Graph.get_default_graph(), get_variable_scope()
    if isinstance(scope, VariableScope):
        outer, path, label = scope, scope.name, ""
    elif isinstance(scope, _ScopePath):
        path, reuse = str(scope), reuse or scope.scope.reuse
        inside = not outer.name or path.startswith(f"{outer.name}/")
        label = path.removeprefix(outer.name).lstrip("/") if inside else path.rpartition("/")[2]
        initializer = scope.scope.initializer if initializer is None else initializer
    else:
        path = join(outer.name, scope or default_name)
        if not scope and default_name:
            path = builder_of(graph).scope_names.unique(path, builder_of(graph).variable_scopes)
        label = path.removeprefix(outer.name).removeprefix("/")
        if label:
            outer.register_name(label)
    inherited = outer.initializer if initializer is None else initializer
    block = _ScopeBlock(graph, path, label, reuse or outer.reuse, inherited)
    if path:
        block.used_names = (
            builder_of(graph).variable_scopes.setdefault(path, VariableScope(path)).used_names
        )
    return block


def get_variable(
    name: str,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    initializer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    validate_shape: bool = False,
) -> Variable:
    """Make the named variable in the open scope or, under `reuse`, return the one that exists.

    Args:
        name: The name within the scope. Without `reuse`, a taken name raises `ValueError`.
        dtype: By default that of a tensor `initializer`, else float32.
        shape: Needed unless `initializer` is a value.
        initializer: An `Initializer`, a function of shape and dtype, or a value. By default the
            scope's, else Glorot's uniform distribution, or zeros for integers.
        trainable: Whether optimizers update the variable by default.
        collections: Collections to join, beside the standard ones.
        validate_shape: Has no effect: shapes are always checked.
    """
    return get_variable_scope().get_variable(
        name, dtype, shape, initializer, trainable, collections
    )
