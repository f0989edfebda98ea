"""The graph: an append-only list of nodes, with its names, collections and variables."""

from __future__ import annotations

import re
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import as_dtype
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.names import NameCounter, join
from tensorstream_jax._core.registry import OPS, Kind, OpDef, Spec
from tensorstream_jax._core.store import Store
from tensorstream_jax._graph import builders as context
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.nodes import Constant, Operation, Placeholder
from tensorstream_jax._graph.scopes import OpenScopes
from tensorstream_jax._graph.tensor import Tensor

if TYPE_CHECKING:
    from tensorstream_jax._graph.variable import Variable

_NODE_CLASSES = {Kind.CONSTANT: Constant, Kind.PLACEHOLDER: Placeholder}
_DEFAULT_NAMES = {Kind.CONSTANT: "Const", Kind.PLACEHOLDER: "Placeholder"}
_SOURCES = (Kind.CONSTANT, Kind.PLACEHOLDER, Kind.VARIABLE, Kind.LOOP_ARGUMENT)


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = "variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    GLOBAL_STEP = "global_step"
    UPDATE_OPS = "update_ops"
    REGULARIZATION_LOSSES = "regularization_losses"
    SUMMARIES = "summaries"


class Graph:
    """A set of nodes, and the values of its variables.

    Attributes:
        nodes: Every node by name, in creation order.
        collections: Named lists, such as the trainable variables.
        graph_def_versions: The version line of an exported GraphDef.
    """

    graph_def_versions = "producer: 26"
    _is_trace = False  # True of the graph that `function` records its body in.

    def __init__(self) -> None:
        self._eager: context.EagerBuilder | None = None
        self._store = Store()
        self._naming = threading.Lock()
        # Nodes keep their variables alive. One made eagerly is no node until a graph op uses it.
        self._variables: WeakValueDictionary[str, Variable] = WeakValueDictionary()
        self.reset()

    def reset(self) -> None:
        """Forget all nodes, collections, names, variable values and the seed."""
        cells = [variable._cell for variable in self._variables.values()]
        self._store.write(cells, [None] * len(cells))
        self.nodes: dict[str, Operation] = {}
        self.collections: dict[str, list[Any]] = {}
        self._variables = WeakValueDictionary()
        # By the name that is reserved for the node.
        self._eager_variables: WeakValueDictionary[str, Variable] = WeakValueDictionary()
        self._node_names, self._variable_names = NameCounter(), NameCounter()
        self._scope_names = NameCounter()
        self._variable_scopes: dict[str, Any] = {}  # By full path.
        self._scopes = OpenScopes()
        self._random_ops = 0
        self._random_seed: int | None = None
        # What sessions keep about this graph lives here, so that it is freed with the graph.
        self._workspaces: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self._programs: Any = None
        self._draws: Any = None  # How far eager random ops have come.

    @property
    def random_seed(self) -> int | None:
        """The seed of all random ops. Setting it starts their sequences afresh."""
        return self._random_seed

    @random_seed.setter
    def random_seed(self, seed: int | None) -> None:
        if not isinstance(seed, Integral | None):
            raise errors.TypeError(f"seed must be a whole number, not {seed!r}")
        self._random_seed = None if seed is None else int(seed)
        self._workspaces.clear()
        self._draws = None

    @property
    def eager_execution(self) -> bool:
        """Whether ops are computed as they are built while this is the default graph."""
        return self._eager is not None

    @eager_execution.setter
    def eager_execution(self, enabled: bool) -> None:
        self._eager = hooks.default_context() if enabled else None

    @property
    def node_keys(self) -> list[str]:
        """The names of the nodes, in creation order."""
        return list(self.nodes)

    @property
    def constants(self) -> dict[str, Constant]:
        """The constant nodes, by name."""
        return {name: node for name, node in self.nodes.items() if isinstance(node, Constant)}

    @staticmethod
    def get_default_graph() -> Graph:
        """The graph of the innermost `as_default` block, else this thread's own."""
        for builder in reversed(context.state.stack):
            if isinstance(builder, Graph) and not builder._is_trace:
                return builder
        return context.state.graph or Graph.create_default()

    @staticmethod
    def create_default() -> Graph:
        """Install a new graph as this thread's default, and return it."""
        graph = context.state.graph = Graph()
        return graph

    @staticmethod
    def parse_from_string(buffer: str | bytes) -> Graph:
        """A new graph from a TensorFlow GraphDef, as text or in binary."""
        return hooks.parse_graph_def(buffer)

    def as_graph_def(self) -> str:
        """This graph as the text of a TensorFlow GraphDef."""
        return hooks.graph_def_text(self)

    def to_function(
        self,
        name: str,
        operators: Iterable[Tensor] | None,
        input_operations: Iterable[Tensor] | None,
        output_operations: Iterable[Tensor],
        output_names: Iterable[str] | None = None,
    ) -> Any:
        """An `eager.Function` that computes the outputs from the inputs.

        Args:
            name: The name under which a context registers the function.
            operators: The nodes that make up its body; `None` takes whatever the outputs need.
            input_operations: The tensors that become its parameters.
            output_operations: The tensors that it returns.
            output_names: One name for each output.
        """
        return hooks.to_function(
            self, name, operators, input_operations, output_operations, output_names
        )

    def as_default(self) -> AbstractContextManager[Graph]:
        """A block in which this is the default graph."""
        return context.entered(self)

    @contextmanager
    def name_scope(self, name: str | None = None) -> Iterator[str]:
        """A block whose nodes are named `name/...`. Binds the full path."""
        with self._scopes.changed(name=join(self._scopes.name, name)):
            yield self._scopes.name

    def get_name_scope(self) -> str:
        """The path of the open name scopes."""
        return self._scopes.name

    def device(self, name: str | None) -> AbstractContextManager[None]:
        """A block whose nodes are placed on the named device."""
        return self._scopes.changed(device=name or "default")

    def control_dependencies(self, inputs: Iterable[Tensor] | None) -> AbstractContextManager[None]:
        """A block whose ops run after `inputs`. `None` suspends the enclosing blocks."""
        if inputs is None:
            return self._scopes.changed(controls=())
        several = isinstance(inputs, Iterable) and not isinstance(inputs, Tensor)
        listed: Any = inputs if several else [inputs]
        if runs_in_order():  # Only this graph's own nodes have yet to run.
            listed = [t for t in listed if getattr(t, "_graph", None) is self and t._is_symbolic]
        added = map(self._own, listed)
        return self._scopes.changed(controls=(*self._scopes.controls, *added))

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        """A copy of the named collection, in the order of adding; `[]` for an unknown name.

        With `scope`, a regular expression, only the members whose names start with a match.
        """
        eager = [v for v in self._eager_variables.values() if name in v._collections]
        members = [*self.collections.get(name, ()), *eager]
        if scope is None:
            return members
        try:
            pattern = re.compile(scope)
        except (re.error, TypeError):
            raise errors.ValueError(f"scope must be a regular expression, not {scope!r}") from None
        return [item for item in members if hasattr(item, "name") and pattern.match(item.name)]

    def add_to_collection(self, name: str, val: Any) -> None:
        """Append `val` to the named collection."""
        self.collections.setdefault(name, []).append(val)

    def get_node(self, name: str) -> Operation | None:
        """The node of that name, or `None`."""
        return self.nodes.get(name)

    __getitem__ = get_node

    def node_added(self, name: str) -> bool:
        """Whether a node has that name."""
        return name in self.nodes

    # Python would otherwise try `graph[0]`, `graph[1]` and so on without end.
    __contains__, __iter__ = node_added, None

    def get_tensor_by_name(self, name: str) -> Tensor:
        """The node, else the variable, of that name; a final `:0` is optional."""
        for spelling in (name, str(name).removesuffix(":0")):
            for table in (self.nodes, self._variables):
                if spelling in table:
                    return table[spelling]
        raise errors.KeyError(f"the graph has no node or variable named {name!r}")

    def enable_eager_execution(self) -> None:
        """Compute ops as they are built, while this is the default graph."""
        self.eager_execution = True

    def disable_eager_execution(self) -> None:
        """Go back to building nodes."""
        self.eager_execution = False

    def executing_eagerly(self) -> bool:
        """Whether eager execution is enabled."""
        return self.eager_execution

    def _emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> Operation:
        nodes = tuple(map(self._own, inputs))
        try:
            spec = op.infer([node._spec for node in nodes], attrs)
        except errors.TensorStreamError as error:
            rejected = Operation(self, op, nodes, attrs, Spec(None))
            rejected.name = join(self._scopes.name, name or op.name)
            raise rejected._blame(error) from None
        return self._add(op, nodes, attrs, spec, name)

    def _constant(self, value: HostArray, name: str | None, internal: bool) -> Operation:
        value.flags.writeable = False
        node = self._add(
            OPS["const"], (), {}, Spec(as_dtype(value.dtype), value.shape, value), name
        )
        node._internal |= internal
        return node

    def _add(
        self,
        op: OpDef,
        inputs: tuple[Operation, ...],
        attrs: Mapping[str, Any],
        spec: Spec,
        name: str | None,
    ) -> Operation:
        """Append a node under the open scopes, without checking it."""
        node = self._new_node(op, inputs, attrs, spec, name)
        with self._naming:
            node.name = self._free_name(node, name)
            self.nodes[node.name] = node
            if op.kind is Kind.RANDOM:
                node._random_position = self._random_ops
                self._random_ops += 1
        return node

    def _new_node(
        self,
        op: OpDef,
        inputs: tuple[Operation, ...],
        attrs: Mapping[str, Any],
        spec: Spec,
        name: str | None,
    ) -> Operation:
        scopes = self._scopes
        node = _NODE_CLASSES.get(op.kind, Operation)(self, op, inputs, attrs, spec)
        node._device, node._internal = scopes.device, scopes.internal
        if op.kind not in _SOURCES:
            node._controls = scopes.controls
        node._given_name = join(scopes.name, str(name or _DEFAULT_NAMES.get(op.kind, op.name)))
        return node

    def _free_name(self, node: Operation, name: str | None) -> str:
        first = 2 if node._op.kind is Kind.PLACEHOLDER and not name else 1
        reserved = self._eager_variables
        taken = ChainMap[str, Any](self.nodes, reserved) if reserved else self.nodes
        return self._node_names.unique(node._given_name, taken, first=first)

    def _capture(self, tensor: Tensor) -> Operation:
        """A constant with the value that `tensor` has now."""
        return self._constant(np.array(tensor), None, True)

    def _branch(self, build: Callable[..., Any], *arguments: Any) -> Any:
        """Call `build`, whose ops belong to a branch or a loop's body."""
        return build(*arguments)

    def _own(self, tensor: Tensor) -> Operation:
        """The node of a tensor that must belong to this graph."""
        if not isinstance(tensor, Tensor):
            raise errors.TypeError(f"expected a tensor, not {tensor!r}")
        node = tensor._node_in(self)
        if node._graph is not self:
            raise errors.ValueError(
                f"{tensor.name!r}, made at {tensor.source}, belongs to another graph"
            )
        return node

    def _is_stale(self, node: Operation) -> bool:
        """Whether a node is from before a `reset`. It still runs, but its name may be another's."""
        eager = self._eager_variables.get(node.name)
        return node is not (self.nodes.get(node.name) if eager is None else eager._node)

    def _dependants(self, root: Operation, *, direct: bool) -> list[Operation]:
        reached, found = {root}, []
        for node in self.nodes.values():
            if not reached.isdisjoint(node._inputs):
                found.append(node)
                if not direct:
                    reached.add(node)
        return found

    def _forget_programs(self) -> None:
        """Call after changing an existing node."""
        for workspace in list(self._workspaces.values()):
            workspace.bindings.clear()


def default_builder() -> context.Builder:
    """Where an op goes that takes no tensors."""
    stack = context.state.stack
    builder = stack[-1] if stack else context.state.graph or Graph.create_default()
    return builder._eager or builder


def runs_in_order() -> bool:
    """Whether ops take effect in the order in which they are written: eagerly, or in a function."""
    builder = default_builder()
    return not isinstance(builder, Graph) or builder._is_trace
