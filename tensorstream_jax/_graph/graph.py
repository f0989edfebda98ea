"""The graph: an append-only list of nodes, and the builder that appends to it."""

from __future__ import annotations

import re
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.names import NameCounter, join
from tensorstream_jax._core.registry import OPS, SOURCE_KINDS, Kind, OpDef, Spec, constant_spec
from tensorstream_jax._core.store import Store
from tensorstream_jax._core.support import WeakValues
from tensorstream_jax._graph import builders, hooks
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.nodes import (
    Constant,
    NodeDef,
    Operation,
    Placeholder,
    blame,
    users_line,
)
from tensorstream_jax._graph.scopes import OpenScopes
from tensorstream_jax._graph.tensor import (
    Tensor,
    home_of,
    needs_run,
    node_def,
    node_in,
    settled,
    spec_of,
)

_NODE_CLASSES = {Kind.CONSTANT: Constant, Kind.PLACEHOLDER: Placeholder}
_DEFAULT_NAMES = {Kind.CONSTANT: "Const", Kind.PLACEHOLDER: "Placeholder"}
UNCONTROLLED = (*SOURCE_KINDS, Kind.LOOP_ARGUMENT)
_NOT_COPIED = ("_naming", "recordings", "run_caches", "programs", "draws", "ledger")
_FOLDABLE = (Kind.CONSTANT, Kind.PURE, Kind.BRANCH, Kind.GRADIENT, Kind.RECOMPUTED)


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = "variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    LOCAL_VARIABLES = "local_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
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

    def __init__(self) -> None:
        self._builder: GraphBuilder
        GraphBuilder(self)
        self.reset()

    def reset(self) -> None:
        """Forget all nodes, collections, names, variable values and the seed."""
        self.nodes: dict[str, Operation] = {}
        self.collections: dict[str, list[Any]] = {}
        self._random_seed: int | None = None
        self._builder.reset()

    @property
    def random_seed(self) -> int | None:
        """The seed of all random ops. Setting it starts their sequences afresh."""
        return self._random_seed

    @random_seed.setter
    def random_seed(self, seed: int | None) -> None:
        if not isinstance(seed, Integral | None):
            raise errors.TypeError(f"seed must be a whole number, not {seed!r}")
        self._random_seed = None if seed is None else int(seed)
        self._builder.run_caches.clear()
        self._builder.draws = None

    @property
    def eager_execution(self) -> bool:
        """Whether ops are computed as they are built while this is the default graph."""
        return self._builder.eager is not None

    @eager_execution.setter
    def eager_execution(self, enabled: bool) -> None:
        self._builder.eager = hooks.functions["executor_of"]() if enabled else None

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
        for builder in reversed(builders.state.stack):
            if isinstance(builder, GraphBuilder) and not builder.in_order:
                return builder.graph
        outermost: GraphBuilder | None = builders.state.outermost
        return outermost.graph if outermost else Graph.create_default()

    @staticmethod
    def create_default() -> Graph:
        """Install a new graph as this thread's default, and return it."""
        graph = Graph()
        builders.state.outermost = graph._builder
        return graph

    @staticmethod
    def parse_from_string(buffer: str | bytes) -> Graph:
        """A new graph from a TensorFlow GraphDef, as text or in binary."""
        graph: Graph = hooks.functions["parse_graph_def"](buffer)
        return graph

    def as_graph_def(self) -> str:
        """This graph as the text of a TensorFlow GraphDef."""
        return str(hooks.functions["graph_def_text"](self))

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
        return hooks.functions["to_function"](
            self, name, operators, input_operations, output_operations, output_names
        )

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """A block in which this is the default graph."""
        with entered(self._builder):
            yield self

    @contextmanager
    def name_scope(self, name: str | None = None) -> Iterator[str]:
        """A block whose nodes are named `name/...`. Binds the full path."""
        with self._builder.scopes.changed(name=join(self._builder.scopes.name, name)):
            yield self._builder.scopes.name

    def get_name_scope(self) -> str:
        """The path of the open name scopes."""
        return self._builder.scopes.name

    def device(self, name: str | None) -> AbstractContextManager[None]:
        """A block whose nodes are placed on the named device."""
        return self._builder.scopes.changed(device=name or "default")

    def control_dependencies(self, inputs: Iterable[Tensor] | None) -> AbstractContextManager[None]:
        """A block whose ops run after `inputs`. `None` suspends the enclosing blocks."""
        if inputs is None:
            return self._builder.scopes.changed(controls=())
        several = isinstance(inputs, Iterable) and not isinstance(inputs, Tensor)
        listed: Any = inputs if several else [inputs]
        if runs_in_order():  # Only this graph's own nodes have yet to run.
            listed = [t for t in listed if isinstance(t, Tensor) and needs_run(t)]
            listed = [t for t in listed if t.graph is self]
        added = map(self._builder.own, listed)
        return self._builder.scopes.changed(controls=(*self._builder.scopes.controls, *added))

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        """A copy of the named collection, in the order of adding; `[]` for an unknown name.

        With `scope`, a regular expression, only the members whose names start with a match.
        """
        members = self._builder.collection(name)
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
            found: Tensor | None = self.nodes.get(spelling, self._builder.variables.get(spelling))
            if found is not None:
                return found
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


class GraphBuilder(Builder[Tensor]):
    """Adds nodes to a graph, and holds all that the package alone may see of it.

    Attributes:
        variables: By name. Nodes keep theirs alive.
        eager_variables: Those that are no node until a graph op uses them, by their node's name.
        eager_members: The same variables, by collection.
        pretrained_values: The constants that initializers have been given from checkpoints.
        own_initializers: Those initializers as they were before, by name. They are not in `nodes`.
        unfeedable: The nodes that no run may be fed, each with the reason.
        imported_types: The op types of a GraphDef's nodes; empty for those that they are made of.
        recordings: Lists, by their `id`, to which each new node is added.
        run_caches: By session. Like `programs`, they are here so as to be freed with the graph.
        draws: How far eager random ops have come.
        ledger: What `compat.v1` keeps of the graph.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, graph._builder = graph, self
        self.store = Store()
        self._naming = threading.Lock()
        self.variables: WeakValues[str, Any] = WeakValues()
        self.recordings: dict[int, list[Operation]] = {}

    def reset(self) -> None:
        cells = [node_def(variable).cell for variable in self.variables.values()]
        self.store.write(cells, [None] * len(cells))
        self.variables = WeakValues()
        self.eager_variables: WeakValues[str, Tensor] = WeakValues()
        self.eager_members: dict[str, WeakValues[str, Tensor]] = {}
        self.pretrained_values: list[Operation] = []
        self.own_initializers: dict[str, Operation] = {}
        self.unfeedable: dict[Operation, str] = {}
        self.imported_types: dict[Operation, str] = {}
        self.node_names, self.variable_names = NameCounter(), NameCounter()
        self.scope_names = NameCounter()
        self.variable_scopes: dict[str, Any] = {}  # By full path.
        self.scopes = OpenScopes()
        self.random_ops = 0
        self._forget_caches()

    def _forget_caches(self) -> None:
        self.run_caches: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self.programs: Any = None
        self.draws: Any = None
        self.ledger: Any = None

    def __getstate__(self) -> tuple[dict[str, Any], list[Any]]:
        """All but locks, compiled code and the positions of random streams."""
        kept = {key: value for key, value in vars(self).items() if key not in _NOT_COPIED}
        return kept, [(node, node_def(node), node.name) for node in self.graph.nodes.values()]

    def __setstate__(self, state: tuple[dict[str, Any], list[Any]]) -> None:
        vars(self).update(state[0], _naming=threading.Lock(), recordings={})
        self._forget_caches()
        for node, *fields in state[1]:
            Operation.__init__(node, *fields)

    def route(self, tensors: Iterator[Tensor]) -> Builder[Tensor]:
        builder: Builder[Tensor] = self
        for home in map(home_of, tensors):
            if isinstance(home, GraphBuilder):
                return home
            if not builders.state.stack:  # Outside all blocks, values alone give values.
                builder = home
        return builder

    def emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> Operation:
        nodes = tuple(map(self.own, inputs))
        try:
            spec = op.infer(list(map(spec_of, nodes)), attrs)
        except errors.TensorStreamError as error:
            rejected = self.describe(op, nodes, attrs, Spec(None))
            raise blame(
                Operation(rejected, join(self.scopes.name, name or op.name)), error
            ) from None
        return self.add(self.describe(op, nodes, attrs, spec), name)

    def constant(
        self, value: HostArray, name: str | None = None, internal: bool = False
    ) -> Operation:
        definition = self.describe(OPS["const"], (), {}, constant_spec(value))
        return self.add(definition._replace(internal=True) if internal else definition, name)

    def describe(
        self, op: OpDef, inputs: tuple[Operation, ...], attrs: Mapping[str, Any], spec: Spec
    ) -> NodeDef:
        """A node to `add`, made at the user's line under the open scopes. It is not checked."""
        scopes = self.scopes
        controls = () if op.kind in UNCONTROLLED else scopes.controls
        where = scopes.device, scopes.internal, users_line()
        return NodeDef(self, op, inputs, attrs, spec, controls, *where)

    def add(self, definition: NodeDef, name: str | None, eager: Tensor | None = None) -> Operation:
        """Append a node. For an `eager` variable, only set its name aside."""
        kind, nodes, reserved = definition.op.kind, self.graph.nodes, self.eager_variables
        given = join(self.scopes.name, str(name or _DEFAULT_NAMES.get(kind, definition.op.name)))
        is_const = kind in _FOLDABLE and all(node.is_const for node in definition.inputs)
        first = 2 if kind is Kind.PLACEHOLDER and not name else 1
        with self._naming:
            position = self.number_draw(definition.random_position) if kind is Kind.RANDOM else None
            taken = ChainMap[str, Any](nodes, reserved) if reserved else nodes
            node = _NODE_CLASSES.get(kind, Operation)(
                definition._replace(given_name=given, is_const=is_const, random_position=position),
                self.node_names.unique(given, taken, first=first),
            )
            if eager is None:
                nodes[node.name] = node
            else:
                reserved[node.name] = eager
        for recording in list(self.recordings.values()):
            recording.append(node)
        return node

    def rename(self, node: Operation, name: str) -> None:
        """Give another name to a new node, which no other uses yet. A taken one is numbered."""
        nodes = self.graph.nodes
        with self._naming:
            del nodes[node.name]
            definition = node_def(node)._replace(given_name=name)
            Operation.__init__(node, definition, self.node_names.unique(name, nodes))
            nodes[node.name] = node

    def number_draw(self, wanted: int | None) -> int:
        """The position of a new random op among the graph's."""
        position = self.random_ops if wanted is None else wanted
        self.random_ops = max(self.random_ops, position) + 1
        return position

    @contextmanager
    def recording(self, nodes: list[Operation]) -> Iterator[None]:
        """A block whose new nodes are appended to `nodes`."""
        self.recordings[id(nodes)] = nodes
        try:
            yield
        finally:
            del self.recordings[id(nodes)]

    def capture(self, tensor: Tensor) -> Operation:
        """A constant with the value that `tensor` has now."""
        return self.constant(np.array(tensor), internal=True)

    def branch(self, build: Callable[..., Any], *arguments: Any) -> Any:
        """Call `build`, whose ops belong to a branch or a loop's body."""
        return build(*arguments)

    def own(self, tensor: Tensor) -> Operation:
        """The node of a tensor that must belong to this graph."""
        if not isinstance(tensor, Tensor):
            raise errors.TypeError(f"expected a tensor, not {tensor!r}")
        node = node_in(tensor, self)
        if node_def(node).builder is not self:
            raise errors.ValueError(
                f"{tensor.name!r}, made at {tensor.source}, belongs to another graph"
            )
        return node

    def collection(self, name: str) -> list[Any]:
        return [*self.graph.collections.get(name, ()), *self.eager_members.get(name, {}).values()]

    def is_stale(self, node: Operation) -> bool:
        """Whether a node is from before a `reset`. It still runs, but its name may be another's."""
        current = self.eager_variables.get(node.name, self.graph.nodes.get(node.name))
        return current is None or node_def(current) is not node_def(node)

    def forget_runs(self) -> None:
        for cache in list(self.run_caches.values()):
            cache.runs.clear()


builder_of: Callable[[Graph], GraphBuilder] = attrgetter("_builder")
scopes_of: Callable[[Graph], OpenScopes] = attrgetter("_builder.scopes")


def unviewed(subject: Any) -> Any:
    """The tensor or graph behind one of `compat.v1`; anything else as it is."""
    if isinstance(subject, Tensor):
        return settled(subject)
    return subject._builder.graph if hasattr(subject, "_builder") else subject


def default_builder() -> Builder[Tensor]:
    """Where an op goes that takes no tensors."""
    stack = builders.state.stack
    builder = stack[-1] if stack else builders.state.outermost or builder_of(Graph.create_default())
    return builder.eager or builder


def runs_in_order() -> bool:
    return default_builder().in_order
