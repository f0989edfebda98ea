"""The graph as TensorFlow shows it, and the calls that act on the default one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn

from tensorstream_jax import errors
from tensorstream_jax._graph import builders, graph as engine, hooks
from tensorstream_jax._graph.build import graph_of
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation as Node
from tensorstream_jax._graph.tensor import Tensor as EngineTensor, node_def, redefine
from tensorstream_jax._v1.core.conversion import unwrap, wrap
from tensorstream_jax._v1.core.errors import StateError
from tensorstream_jax._v1.core.missing import attribute_error
from tensorstream_jax._v1.core.naming import ledger_of, name_scope_in, unique_name
from tensorstream_jax._v1.core.tensors import Operation, view_of

__all__ = [
    "Graph", "GraphKeys", "add_to_collection", "add_to_collections", "colocate_with",
    "control_dependencies", "device", "get_collection", "get_collection_ref", "get_default_graph",
    "name_scope", "reset_default_graph", "set_random_seed",
]  # fmt: skip


class GraphKeys(engine.GraphKeys):
    """The names of the standard collections."""

    VARIABLES = engine.GraphKeys.GLOBAL_VARIABLES
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    ACTIVATIONS = "activations"
    BIASES = "biases"
    WEIGHTS = "weights"
    LOSSES = "losses"
    TRAIN_OP = "train_op"


class _Collection(MutableSequence[Any]):
    """A collection itself, not a copy. It holds the engine's tensors, and shows views."""

    def __init__(self, members: list[Any]) -> None:
        self._members = members

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: Any) -> Any:
        return wrap(self._members[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._members[index] = unwrap(value)

    def __delitem__(self, index: Any) -> None:
        del self._members[index]

    def insert(self, index: int, value: Any) -> None:
        self._members.insert(index, unwrap(value))

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))


unwrap.register(_Collection, lambda collection: unwrap(list(collection)))


class Graph:
    """A set of operations. The values of its variables belong to sessions."""

    def __init__(self) -> None:
        self._show(engine.Graph())

    def _show(self, graph: engine.Graph) -> None:
        self._graph = graph
        ledger_of(graph).views[graph, Graph] = self

    # So that the engine's functions take this in its graph's place.
    _builder = property(lambda self: builder_of(self._graph))

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        with self._graph.as_default():
            yield self

    @property
    def seed(self) -> int | None:
        return self._graph.random_seed

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._graph.random_seed = seed

    @property
    def finalized(self) -> bool:
        return ledger_of(self._graph).is_finalized

    def finalize(self) -> None:
        ledger_of(self._graph).is_finalized = True

    def as_graph_def(
        self,
        from_version: int | None = None,
        add_shapes: bool = False,
        use_pybind11_proto: bool = False,
    ) -> Any:
        if from_version is not None:
            raise errors.NotImplementedError("from_version of as_graph_def is not supported")
        return hooks.functions["graph_def_of"](self._graph, add_shapes)

    def get_operations(self) -> list[Operation]:
        imported = self._builder.imported_types
        nodes = (node for node in self._graph.nodes.values() if imported.get(node) != "")
        return [view_of(node, Operation) for node in nodes if not re.search(":[1-9]", node.name)]

    def get_operation_by_name(self, name: str) -> Any:
        if ":" in name:
            raise errors.ValueError(f"{name!r} names a tensor; an operation's name has no colon")
        return view_of(self._find(name).op, Operation)

    def get_tensor_by_name(self, name: str) -> Any:
        if ":" not in name:
            raise errors.ValueError(f"{name!r} names an operation; its tensor is '{name}:0'")
        if (found := self._find(name)).dtype is None:
            raise errors.KeyError(f"{name!r} names no tensor, as that operation has no output")
        return wrap(found)

    def _find(self, name: str) -> EngineTensor:
        variable: EngineTensor | None = self._builder.variables.get(name.removesuffix(":0"))
        return self._graph.get_tensor_by_name(name) if variable is None else variable

    def as_graph_element(self, obj: Any) -> Any:
        if isinstance(obj, str):
            return (self.get_tensor_by_name if ":" in obj else self.get_operation_by_name)(obj)
        self._builder.own(obj)
        return wrap(obj)

    def is_feedable(self, tensor: Any) -> bool:
        return self._builder.own(tensor) not in self._builder.unfeedable

    def prevent_feeding(self, tensor: Any) -> None:
        self._builder.unfeedable[self._builder.own(tensor)] = "prevent_feeding was called on it"

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return unique_name(self._graph, name, mark_as_used)

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        return name_scope_in(self._graph, name)

    def get_name_scope(self) -> str:
        return self._graph.get_name_scope()

    def control_dependencies(self, control_inputs: Any) -> AbstractContextManager[None]:
        return self._graph.control_dependencies(control_inputs)

    def device(self, device_name_or_function: Any) -> AbstractContextManager[None]:
        """A function is asked for the device of each of the block's operations when it ends."""
        if callable(device_name_or_function):
            return self._placed_by(device_name_or_function)
        return self._graph.device(_device_name(device_name_or_function))

    @contextmanager
    def _placed_by(self, choose: Callable[[Operation], Any]) -> Iterator[None]:
        made: list[Node] = []
        with self._builder.recording(made):
            yield
        for node in made:
            if chosen := _device_name(choose(view_of(node, Operation))):
                redefine(node, node_def(node)._replace(device=chosen))

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._graph.collections if not str(key).startswith("_")]

    collections = property(get_all_collection_keys)

    def get_collection(self, name: str, scope: Any = None) -> list[Any]:
        members: list[Any] = [wrap(item) for item in self._graph.get_collection(name)]
        if scope is None:
            return members
        return [item for item in members if hasattr(item, "name") and re.match(scope, item.name)]

    def get_collection_ref(self, name: str) -> MutableSequence[Any]:
        return _Collection(self._graph.collections.setdefault(name, []))

    def add_to_collection(self, name: str, value: Any) -> None:
        if self.finalized:
            raise StateError("the graph is finalized, so nothing can be added to it")
        self._graph.add_to_collection(name, unwrap(value))

    def add_to_collections(self, names: str | Iterable[str], value: Any) -> None:
        for name in dict.fromkeys([names] if isinstance(names, str) else names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: str) -> None:
        self._graph.collections.pop(name, None)

    def __getattr__(self, name: str) -> NoReturn:
        raise attribute_error(f"Graph.{name}", dir(Graph))

    def __eq__(self, other: object) -> bool:
        return self._graph is unwrap(other)

    def __hash__(self) -> int:
        return hash(self._graph)


def _device_name(name: Any) -> str | None:
    if not isinstance(name, str | None):
        raise errors.TypeError(f"a device is a name such as '/gpu:0', not {name!r}")
    return name


@wrap.register
def _(graph: engine.Graph) -> Any:
    if (graph, Graph) not in ledger_of(graph).views:
        object.__new__(Graph)._show(graph)
    return ledger_of(graph).views[graph, Graph]


unwrap.register(Graph, lambda view: view._graph)


def get_default_graph() -> Graph:
    graph: Graph = wrap(engine.Graph.get_default_graph())
    return graph


def reset_default_graph() -> None:
    """Install a new graph. The old one, and its sessions, stay as they are."""
    if builders.state.stack:
        raise AssertionError("reset_default_graph cannot be called within a graph or a session")
    is_eager = engine.Graph.get_default_graph().eager_execution
    engine.Graph.create_default().eager_execution = is_eager


def set_random_seed(seed: int | None) -> None:
    get_default_graph().seed = seed


@contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    graph = graph_of(*unwrap(list(() if values is None else values)))
    chosen = default_name if name is None else name
    as_default = nullcontext() if values is None else graph.as_default()
    with as_default, name_scope_in(graph, chosen) as path:
        yield path


def control_dependencies(control_inputs: Any) -> AbstractContextManager[None]:
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    return nullcontext() if op is None else device(op.device)


def get_collection(key: str, scope: Any = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: str) -> MutableSequence[Any]:
    return get_default_graph().get_collection_ref(key)


def add_to_collection(name: str, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[str], value: Any) -> None:
    get_default_graph().add_to_collections(names, value)
