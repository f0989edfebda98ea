"""`Function`: a finished trace, which runs compiled or is copied into another graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import SOURCE_KINDS, Kind
from tensorstream_jax._eager import recording
from tensorstream_jax._eager.calls import Call
from tensorstream_jax._eager.function_builder import FunctionBuilder
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, builder_for, convert_to_tensor, value_dtype
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.copying import copy_nodes
from tensorstream_jax._graph.graph import Graph, GraphBuilder, builder_of
from tensorstream_jax._graph.handle import TensorHandle, array_of
from tensorstream_jax._graph.nodes import Operation, ancestry, in_graph_order
from tensorstream_jax._graph.tensor import Tensor, dims_of, known_value, node_def, spec_of
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._ops.state.sources import placeholder
from tensorstream_jax._runtime.compilation.programs import fingerprint
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.randomness import next_keys
from tensorstream_jax._runtime.planning.planner import make_plan


class Function:
    """A piece of graph with parameters, which `Graph.to_function` and `function` make.

    Calling it with one value for each parameter acts like an op: it computes at once under eager
    execution, and otherwise adds nodes to the graph. It shares its variables with their graph.

    Attributes:
        name: The name under which a `Context` registers it.
        output_names: One for each output.
    """

    def __init__(
        self,
        name: str,
        trace: FunctionBuilder,
        parameters: Sequence[Tensor],
        results: Any,
        output_names: Sequence[str] | None = None,
    ) -> None:
        leaves, self._structure = jax.tree.flatten(results)
        self._trace, self._parameters = trace, [parameter.op for parameter in parameters]
        self._fetches = tuple(trace.finish(leaves))
        self._outputs = self._fetches[1:]
        self.name = name
        self.output_names = list(output_names or (f"output_{k}" for k in range(len(leaves))))

    @property
    def output_types(self) -> list[Types | None]:
        """The dtype of each output."""
        return [output.dtype for output in self._outputs]

    @property
    def output_shapes(self) -> list[Any]:
        """The shape of each output as a list, with `None` for what only a call decides."""
        return [output.shape.shape for output in self._outputs]

    def __call__(self, *inputs: Any) -> Any:
        return call_function(self, builder_for(*inputs), inputs)

    def __repr__(self) -> str:
        return f"<Function {self.name!r}>"

    def _inline(self, builder: GraphBuilder, inputs: Sequence[Tensor]) -> list[Operation]:
        with builder.graph.name_scope(self.name):
            stand_ins = {
                parameter: apply("ensure_shape", tensor, shape=dims_of(parameter)).op
                for parameter, tensor in zip(self._parameters, inputs)
            }
            stand_ins |= {node: builder.own(value) for value, node in self._trace.captured.items()}
            copies = _copy(self._fetches, stand_ins, builder)
        if isinstance(builder, FunctionBuilder):
            builder.keep(copies[0])
        return copies

    def _run(self, executor: Any, inputs: Sequence[Tensor]) -> list[TensorHandle]:
        handles, trace = [executor.handle(tensor) for tensor in inputs], self._trace
        trace.follow_seed()
        prepared = trace.runs.prepare(self._fetches, self._parameters, {})
        is_taped = bool(recording.active.records)
        with trace.store.lock if is_taped else nullcontext():
            call = self._as_call(prepared, handles) if is_taped else None
            values = prepared.run(map(array_of, handles))
        results = [executor.wrap(value) for value in values]
        if call is not None:
            recording.note(call, results)
        return results

    def _as_call(self, prepared: PreparedRun, handles: Sequence[TensorHandle]) -> Call:
        """The run that is about to happen, such that a tape can repeat it."""
        plan = prepared.program.spec.plan
        known: dict[Operation, Any] = dict(zip(self._parameters, handles))
        known |= {node: value for value, node in self._trace.captured.items()}
        inputs: dict[int, Any] = {}
        for index, node in enumerate(prepared.nodes):
            if (variable := variable_of(node)) is not None:
                inputs[index] = recording.read(variable)
            elif node_def(node).op.kind in SOURCE_KINDS:
                inputs[index] = known.get(node, spec_of(node).value)
        if prepared.streams:
            inputs.update(zip(plan.of_kind(Kind.RANDOM), next_keys(prepared.streams)))
        return Call(plan, inputs)


def call_function(function: Function, builder: Builder[Tensor], inputs: Sequence[Any]) -> Any:
    done, *outputs = apply_function(function, builder, inputs)
    if not (outputs or builder.in_order):
        return done  # A graph runs only what is fetched.
    return jax.tree.unflatten(function._structure, outputs)


def apply_function(
    function: Function, builder: Builder[Tensor], inputs: Sequence[Any]
) -> Sequence[Tensor]:
    """The op that stands for the whole call, then the outputs."""
    if len(inputs) != (count := len(function._parameters)):
        raise errors.InvalidArgumentError(
            f"function {function.name!r} takes {count} inputs, not {len(inputs)}"
        )
    with entered(builder):
        tensors = [
            fitted(value, spec_of(parameter)[:2], f"input {position} of function {function.name!r}")
            for position, (value, parameter) in enumerate(zip(inputs, function._parameters))
        ]
        if isinstance(builder, GraphBuilder):
            return function._inline(builder, tensors)
    return function._run(builder, tensors)


def body_of(function: Function) -> Hashable:
    """Equal for two functions that do the same."""
    plan, nodes = make_plan([*function._parameters, *function._fetches], {})
    constants = [fingerprint(known_value(nodes[index])) for index in plan.of_kind(Kind.CONSTANT)]
    seeds = [node_def(nodes[index]).attrs.get("seed") for index in plan.of_kind(Kind.RANDOM)]
    variables = [id(variable_of(nodes[index])) for index in plan.of_kind(Kind.VARIABLE)]
    return plan, len(function._parameters), *constants, *seeds, *variables


def fitted(value: Any, wanted: tuple[Any, ...], what: str) -> Tensor:
    """`value` as a tensor, which must have the `wanted` dtype and dims."""
    dtype, dims = wanted
    try:
        tensor = convert_to_tensor(value, dtype)
    except errors.TensorStreamError as error:
        raise errors.InvalidArgumentError(f"{what}: {error}") from None
    if tensor.dtype != dtype or not shapes.compatible(dims, dims_of(tensor)):
        raise errors.InvalidArgumentError(
            f"{what} must be {dtype} of shape {shapes.show(dims)}, "
            f"not {tensor.dtype} of shape {shapes.show(dims_of(tensor))}"
        )
    return tensor


def _copy(
    roots: Sequence[Operation], stand_ins: Mapping[Operation, Operation], builder: GraphBuilder
) -> list[Operation]:
    """The copies of `roots`, which share their variables with the originals."""
    shared = copy_nodes(
        roots, builder, lambda node, _: variable_of(node), stand_ins, same_draws=False
    )
    return [shared[root] for root in roots]


@hooks.provide
def to_function(
    graph: Graph,
    name: str,
    operators: Iterable[Tensor] | None,
    input_operations: Iterable[Tensor] | None,
    output_operations: Iterable[Tensor] | None,
    output_names: Iterable[str] | None,
) -> Function:
    inputs, outputs = _nodes(graph, input_operations), _nodes(graph, output_operations)
    names = None if output_names is None else list(output_names)
    if names is not None and len(names) != len(outputs):
        raise errors.InvalidArgumentError(f"got {len(names)} names for {len(outputs)} outputs")
    if len(set(inputs)) < len(inputs):
        raise errors.InvalidArgumentError(f"an input of function {name!r} is listed twice")
    body = None if operators is None else _nodes(graph, operators)
    # Listed writes run even if no output needs them, but not the variables' own initializers.
    writes = [n for n in body or () if node_def(n).op.kind is Kind.STATEFUL and not n.internal]
    roots, allowed = [*outputs, *writes], set(body or ())
    for node in in_graph_order(ancestry(roots, set(inputs))):
        if node_def(node).op.kind is Kind.PLACEHOLDER and not node.inputs:
            raise errors.InvalidArgumentError(f"{node.name!r} must be an input of {name!r}")
        if body is not None and node.inputs and not node.internal and node not in allowed:
            raise errors.InvalidArgumentError(f"{node.name!r} must be an operator of {name!r}")
    trace = FunctionBuilder()
    with entered(trace), trace.scopes.changed(name="", controls=()):
        parameters = [placeholder(value_dtype(node), dims_of(node)).op for node in inputs]
        copies = _copy(roots, dict(zip(inputs, parameters)), trace)
        for copy in copies:
            trace.keep(copy)
        results = copies[: len(outputs)]
        return Function(str(name), trace, parameters, single_or_list(results), names)


def single_or_list(outputs: Sequence[Any]) -> Any:
    """Outputs as an op gives them."""
    return list(outputs) if len(outputs) > 1 else next(iter(outputs), None)


def _nodes(graph: Graph, tensors: Any) -> list[Operation]:
    try:
        listed = () if tensors is None else [tensors] if isinstance(tensors, Tensor) else tensors
        return [builder_of(graph).own(tensor) for tensor in listed]
    except errors.TensorStreamError as error:
        raise errors.InvalidArgumentError(str(error)) from None
