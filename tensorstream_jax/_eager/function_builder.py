"""Recording a function's body in a graph of its own."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind, OpDef
from tensorstream_jax._eager.draws import Draws
from tensorstream_jax._eager.executor import Executor
from tensorstream_jax._eager.routines import placement_on
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.graph import Graph, GraphBuilder, builder_of
from tensorstream_jax._graph.handle import TensorHandle, copy_of
from tensorstream_jax._graph.nodes import NodeDef, Operation
from tensorstream_jax._graph.tensor import Tensor, needs_run, node_def, node_in, redefine
from tensorstream_jax._graph.variable import Variable, cell_of, variable_of
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._runtime.compilation.log import CompilationLog
from tensorstream_jax._runtime.execution.bound_program import Delivery
from tensorstream_jax._runtime.execution.run_cache import RunCache

_CONSTRUCTS = (Kind.BRANCH, Kind.LOOP)


class FunctionBuilder(GraphBuilder):
    """Builds a graph whose ops take effect in the order in which they are written, as eager ones.

    That is never the default graph, whose scopes, collections and variables it uses instead.

    Attributes:
        captured: The constant that stands for each eager tensor that the body uses.
        examples: The values of the placeholders in the call that is being traced.
        runs: Runs the graph, and leaves the results on their device.
    """

    in_order = True

    def __init__(self) -> None:
        super().__init__(Graph())
        self.reset()
        self.captured: dict[Tensor, Operation] = {}
        self.examples: dict[Tensor, TensorHandle] = {}
        self.made_variables: list[Tensor] = []
        self._home = builder_of(Graph.get_default_graph())
        self.scopes = self._home.scopes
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
            self._follows, self.graph.random_seed = draws, draws.graph.random_seed
            delivery = Delivery(computed=lambda array: array, lent=copy_of)
            self.runs = RunCache(
                self, placement_on(None), secrets.randbits(63), delivery, CompilationLog()
            )
            for node in self.graph.nodes.values():
                if node_def(node).op.kind is Kind.RANDOM:
                    redefine(node, node_def(node)._replace(random_position=next(draws.positions)))

    def number_draw(self, wanted: int | None) -> int:
        return next(Draws.current().positions)

    def collection(self, name: str) -> list[Any]:
        return self._home.collection(name)

    def route(self, tensors: Iterator[Tensor]) -> Builder[Tensor]:
        return self

    def pinned(self, variable: Tensor) -> Tensor:
        return identity(variable)  # The body may write the variable before it uses this.

    def keep(self, node: Operation) -> None:
        """Run `node` at this point of the body, whether or not a result needs it."""
        self._sequence.append(node)

    def emit(
        self, op: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str | None
    ) -> Operation:
        if self._is_finished:
            raise errors.FailedPreconditionError(
                "a tensor made inside a ts.function has no value outside it; return it instead"
            )
        node = super().emit(op, inputs, attrs, name)
        if op.kind not in _CONSTRUCTS and not self._lazy.isdisjoint(node.inputs):
            self._lazy.add(node)
        elif op.kind not in (Kind.PLACEHOLDER, Kind.LOOP_ARGUMENT):
            self.keep(node)
        return node

    def add(self, definition: NodeDef, name: str | None, eager: Tensor | None = None) -> Operation:
        # Any control input makes a node read its variables afresh.
        reads = any(variable_of(source) is not None for source in definition.inputs)
        if reads and self._start is not None and not definition.controls:
            definition = definition._replace(controls=(self._start,))
        return super().add(definition, name, eager)

    def _after(self, controls: Sequence[Operation], op: str, *inputs: Any) -> Operation:
        with self.scopes.changed(controls=tuple(controls)):
            return apply(op, *inputs).op

    def branch(self, build: Callable[..., Any], *arguments: Any) -> Any:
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

    def own(self, tensor: Tensor) -> Operation:
        if isinstance(tensor, Variable):
            return self._alias(tensor)
        node = node_in(tensor, self)
        if node.graph is self.graph:
            return node
        if (variable := variable_of(node)) is not None:
            return self._alias(variable)
        if needs_run(node):
            raise errors.ValueError(
                f"{node.name!r}, made at {node.source}, belongs to a graph outside the function; "
                "pass it as an argument"
            )
        return self.capture(hooks.functions["executor_of"]().handle(node))

    def capture(self, tensor: Tensor) -> Operation:
        if tensor not in self.captured:
            self.captured[tensor] = super().capture(tensor)
        return self.captured[tensor]

    def _alias(self, variable: Variable) -> Operation:
        """A node that shares the variable's cell."""
        if variable not in self._aliases:
            if self._aliases and cell_of(variable).store is not self.store:
                raise errors.ValueError(
                    f"a function uses the variables of one graph, but {variable.name!r} and "
                    f"{next(iter(self._aliases)).name!r} belong to two"
                )
            self.store = cell_of(variable).store
            alias = node_def(variable)._replace(builder=self, variable=variable)
            self._aliases[variable] = self.add(alias, None)
        return self._aliases[variable]

    def initial_value(self, variable: Tensor, make: Callable[[], Tensor]) -> TensorHandle:
        """A tensor of the body counts with the value that it has in the call being traced."""
        executor: Executor = hooks.functions["executor_of"]()
        with entered(executor):
            tensor = make()
            if isinstance(tensor, Operation) and tensor.graph is self.graph:
                prepared = self.runs.prepare((tensor,), list(self.examples), {})
                tensor = executor.wrap(*prepared.run(self.examples.values()))
        self.made_variables.append(variable)
        return executor.handle(tensor)
