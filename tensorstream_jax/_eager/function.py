"""`Function`: a finished trace, which runs compiled or is copied into another graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._compiler.plan import make_plan
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._eager import recording
from tensorstream_jax._eager.calls import Call
from tensorstream_jax._eager.function_builder import Trace
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.build import apply, builder_for, convert_to_tensor, value_dtype
from tensorstream_jax._graph.builders import Builder, entered
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.handle import TensorHandle, copy_of
from tensorstream_jax._graph.nodes import Operation, ancestry, in_graph_order
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.state.sources import placeholder
from tensorstream_jax._runtime.compilation.programs import fingerprint
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.randomness import next_keys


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
        trace: Trace,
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
        return self._call(builder_for(*inputs), inputs)

    def __repr__(self) -> str:
        return f"<Function {self.name!r}>"

    def _call(self, builder: Builder, inputs: Sequence[Any]) -> Any:
        done, *outputs = self._apply(builder, inputs)
        if isinstance(builder, Graph) and not (outputs or builder._is_trace):
            return done  # A graph runs only what is fetched.
        return jax.tree.unflatten(self._structure, outputs)

    def _apply(self, builder: Builder, inputs: Sequence[Any]) -> Sequence[Tensor]:
        """The op that stands for the whole call, then the outputs."""
        if len(inputs) != len(self._parameters):
            raise errors.InvalidArgumentError(
                f"function {self.name!r} takes {len(self._parameters)} inputs, not {len(inputs)}"
            )
        with entered(builder):
            tensors = [
                fitted(value, parameter._spec[:2], f"input {position} of function {self.name!r}")
                for position, (value, parameter) in enumerate(zip(inputs, self._parameters))
            ]
            if isinstance(builder, Graph):
                return self._inline(builder, tensors)
        return self._run(builder, tensors)

    def _inline(self, graph: Graph, inputs: Sequence[Tensor]) -> list[Operation]:
        with graph.name_scope(self.name):
            stand_ins = {
                parameter: apply("ensure_shape", tensor, shape=parameter._spec.dims).op
                for parameter, tensor in zip(self._parameters, inputs)
            }
            stand_ins |= {node: graph._own(value) for value, node in self._trace.captured.items()}
            copies = copy_nodes(self._fetches, stand_ins, graph)
        if isinstance(graph, Trace):
            graph.keep(copies[0])
        return copies

    def _run(self, context: Any, inputs: Sequence[Tensor]) -> list[TensorHandle]:
        handles, trace = [context._handle(tensor) for tensor in inputs], self._trace
        trace.follow_seed()
        binding = trace.session._bind(self._fetches, self._parameters)
        binding.deliver, binding.deliver_copy = _as_it_is, copy_of
        is_taped = bool(recording.active.records)
        with trace._store.lock if is_taped else nullcontext():
            call = self._as_call(binding, handles) if is_taped else None
            values = binding.run([handle._array for handle in handles])
        results = [context._wrap(value) for value in values]
        if call is not None:
            recording.note(call, results)
        return results

    def _as_call(self, binding: PreparedRun, handles: Sequence[TensorHandle]) -> Call:
        """The run that is about to happen, such that a tape can repeat it."""
        plan, nodes = binding.program.source.plan, binding.nodes
        known: dict[Operation, Any] = dict(zip(self._parameters, handles))
        known |= {node: value for value, node in self._trace.captured.items()}
        inputs: dict[int, Any] = {}
        for index, node in enumerate(nodes):
            if node._variable is not None:
                inputs[index] = recording.read(node._variable)
            elif node._op.kind in (Kind.CONSTANT, Kind.PLACEHOLDER):
                inputs[index] = known.get(node, node._spec.value)
        if binding.streams:
            inputs.update(zip(plan.of_kind(Kind.RANDOM), next_keys(binding.streams)))
        return Call(plan, inputs)

    def _body(self) -> Hashable:
        """Equal for two functions that do the same."""
        plan, nodes = make_plan([*self._parameters, *self._fetches], {})
        values = (node._spec.value for node in nodes if node._op.kind is Kind.CONSTANT)
        constants = [fingerprint(value) for value in values if value is not None]
        seeds = [nodes[index]._attrs.get("seed") for index in plan.of_kind(Kind.RANDOM)]
        variables = [id(nodes[index]._variable) for index in plan.of_kind(Kind.VARIABLE)]
        return plan, len(self._parameters), *constants, *seeds, *variables


def _as_it_is(array: Any) -> Any:
    return array


def fitted(value: Any, wanted: tuple[Any, ...], what: str) -> Tensor:
    """`value` as a tensor, which must have the `wanted` dtype and dims."""
    dtype, dims = wanted
    try:
        tensor = convert_to_tensor(value, dtype)
    except errors.TensorStreamError as error:
        raise errors.InvalidArgumentError(f"{what}: {error}") from None
    if tensor.dtype != dtype or not shapes.compatible(dims, tensor._spec.dims):
        raise errors.InvalidArgumentError(
            f"{what} must be {dtype} of shape {shapes.show(dims)}, "
            f"not {tensor.dtype} of shape {shapes.show(tensor._spec.dims)}"
        )
    return tensor


def copy_nodes(
    roots: Sequence[Operation], stand_ins: Mapping[Operation, Operation], graph: Graph
) -> list[Operation]:
    """Add to `graph` what `roots` need, with `stand_ins` in place of some nodes."""
    copies, scopes = dict(stand_ins), graph._scopes
    for node in in_graph_order(ancestry(roots, stand_ins)):
        if node._variable is not None:
            copies[node] = graph._own(node._variable)
            continue
        inputs = tuple(copies[source] for source in node._inputs)
        controls = (*scopes.controls, *(copies[control] for control in node._controls))
        device = scopes.device if node._device == "default" else node._device
        with scopes.changed(controls=controls, device=device):
            copies[node] = graph._add(node._op, inputs, node._attrs, node._spec, node.name)
        copies[node]._source, copies[node]._breakpoint = node._source, node._breakpoint
    return [copies[root] for root in roots]


def _to_function(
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
    writes = [n for n in body or () if n._op.kind is Kind.STATEFUL and not n._internal]
    roots, allowed = [*outputs, *writes], set(body or ())
    for node in in_graph_order(ancestry(roots, set(inputs))):
        if node._op.kind is Kind.PLACEHOLDER and not node._inputs:
            raise errors.InvalidArgumentError(f"{node.name!r} must be an input of {name!r}")
        if body is not None and node._inputs and not node._internal and node not in allowed:
            raise errors.InvalidArgumentError(f"{node.name!r} must be an operator of {name!r}")
    trace = Trace()
    with entered(trace), trace._scopes.changed(name="", controls=()):
        parameters = [placeholder(value_dtype(node), node._spec.dims).op for node in inputs]
        copies = copy_nodes(roots, dict(zip(inputs, parameters)), trace)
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
        return [graph._own(tensor) for tensor in listed]
    except errors.TensorStreamError as error:
        raise errors.InvalidArgumentError(str(error)) from None


hooks.to_function = _to_function
