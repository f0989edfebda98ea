"""The graph in which a function's body is recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core.literals import to_array
from tensorstream_jax._core.registry import OPS, Kind, OpDef, Spec
from tensorstream_jax._eager.draws import Draws
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.handle import TensorHandle
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._runtime.session import Session

_CONSTRUCTS = (Kind.BRANCH, Kind.LOOP)


class Trace(Graph):
    """A graph whose ops take effect in the order in which they are written, as eager ones do.

    It is never the default graph, whose scopes, collections and variables it uses instead.

    Attributes:
        captured: The constant that stands for each eager tensor that the body uses.
        examples: The values of the placeholders in the call that is being traced.
    """

    _is_trace = True

    def __init__(self) -> None:
        super().__init__()
        self.captured: dict[Tensor, Operation] = {}
        self.examples: dict[Tensor, TensorHandle] = {}
        self.session = Session()
        self._home = Graph.get_default_graph()
        self._scopes = self._home._scopes
        self._made_variables: list[Variable] = []
        self._aliases: dict[Variable, Operation] = {}
        self._sequence: list[Operation] = []  # Of the innermost branch, or else the whole body.
        self._lazy: set[Operation] = set()  # What only a branch or loop may run.
        self._start: Operation | None = None
        self._is_finished = False
        self._follows: Draws | None = None
        self.follow_seed()

    def start(self) -> None:
        """From here on, each op reads its variables afresh."""
        self._start = apply("no_op", name="start").op

    def finish(self, results: Sequence[Any]) -> list[Operation]:
        """An op that runs the whole body, then a node for each result that waits for it."""
        tensors = [apply("identity", result) for result in results]
        done = self._after(self._sequence, "no_op")
        outputs = [self._after([done], "identity", tensor) for tensor in tensors]
        self._is_finished, self.examples = True, {}
        return [done, *outputs]

    def follow_seed(self) -> None:
        """Have the random ops start afresh whenever the default graph has been seeded."""
        graph = Graph.get_default_graph()
        if self._follows is not None and graph.random_seed is None:
            graph = self._follows.graph  # Another thread's default is no reason to start afresh.
        draws = Draws.of(graph)
        if draws is not self._follows:
            self._follows, self.random_seed = draws, draws.graph.random_seed
            for node in self.nodes.values():
                if node._op.kind is Kind.RANDOM:
                    node._random_position = next(draws.positions)

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        return self._home.get_collection(name, scope)

    def keep(self, node: Operation) -> None:
        """Run `node` at this point of the body, whether or not a result needs it."""
        self._sequence.append(node)

    def _emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> Operation:
        if self._is_finished:
            raise errors.FailedPreconditionError(
                "a tensor made inside a ts.function has no value outside it; return it instead"
            )
        node = super()._emit(op, inputs, attrs, name)
        if op.kind not in _CONSTRUCTS and not self._lazy.isdisjoint(node._inputs):
            self._lazy.add(node)
        elif op.kind not in (Kind.PLACEHOLDER, Kind.LOOP_ARGUMENT):
            self.keep(node)
        return node

    def _add(
        self,
        op: OpDef,
        inputs: tuple[Operation, ...],
        attrs: Mapping[str, Any],
        spec: Spec,
        name: str | None,
    ) -> Operation:
        node = super()._add(op, inputs, attrs, spec, name)
        # Any control input makes a node read its variables afresh.
        if self._start is not None and any(source._variable is not None for source in inputs):
            node._controls = node._controls or (self._start,)
        if op.kind is Kind.RANDOM:
            node._random_position = next(Draws.current().positions)
        return node

    def _after(self, controls: Sequence[Operation], op: str, *inputs: Any) -> Operation:
        with self._scopes.changed(controls=tuple(controls)):
            return apply(op, *inputs).op

    def _branch(self, build: Callable[..., Any], *arguments: Any) -> Any:
        outer, self._sequence = self._sequence, []
        try:
            result = build(*arguments)
            leaves, structure = jax.tree.flatten(result, lambda leaf: leaf is None)
            body, plain = list(self._sequence), not any(isinstance(x, Tensor) for x in leaves)

            def waiting(leaf: Any) -> Any:
                if isinstance(leaf, Tensor) or (plain and body):
                    return self._after(body, *(["no_op"] if leaf is None else ["identity", leaf]))
                return leaf

            if plain and isinstance(result, list):  # A list of numbers is one tensor.
                return waiting(result)
            return jax.tree.unflatten(structure, map(waiting, leaves))
        finally:
            self._lazy.update(self._sequence)
            self._sequence = outer

    def _own(self, tensor: Tensor) -> Operation:
        if isinstance(tensor, Variable):
            return self._alias(tensor)
        node = tensor._node_in(self)
        if node._graph is self:
            return node
        if node._variable is not None:
            return self._alias(node._variable)
        if node._is_symbolic:
            raise errors.ValueError(
                f"{node.name!r}, made at {node.source}, belongs to a graph outside the function; "
                "pass it as an argument"
            )
        return self._capture(hooks.default_context()._handle(node))

    def _capture(self, tensor: Tensor) -> Operation:
        if tensor not in self.captured:
            self.captured[tensor] = super()._capture(tensor)
        return self.captured[tensor]

    def _alias(self, variable: Variable) -> Operation:
        """A node that shares the variable's cell."""
        if variable not in self._aliases:
            if self._aliases and variable._cell.store is not self._store:
                raise errors.ValueError(
                    f"a function uses the variables of one graph, but {variable.name!r} and "
                    f"{next(iter(self._aliases)).name!r} belong to two"
                )
            self._store, original = variable._cell.store, variable._node
            node = self._add(OPS["variable_v2"], (), original._attrs, variable._spec, None)
            node._variable, node._device, node._source = variable, variable.device, original._source
            self._aliases[variable] = node
        return self._aliases[variable]

    def _handle(self, tensor: Tensor) -> TensorHandle:
        """The value that `tensor` has in the call that is being traced, to start a variable at."""
        context = hooks.default_context()
        if isinstance(tensor, Operation) and tensor._graph is self:
            value = self.session.run(tensor, feed_dict=self.examples)
            tensor = context._constant(to_array(value, tensor.dtype), None, False)
        return context._handle(tensor)
