"""Building the nodes of a GraphDef, or of a function in it, one by one."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.names import join
from tensorstream_jax._core.registry import OPS, Kind, Spec
from tensorstream_jax._formats.tensorflow.from_tf import building as tensorflow, unsupported
from tensorstream_jax._formats.tensorflow.from_tf.conditions import (
    Output,
    all_conditions,
    merge,
    shared_conditions,
    switch,
)
from tensorstream_jax._formats.tensorflow.from_tf.table import find
from tensorstream_jax._formats.tensorflow.graphdef import values
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.wiring import Edge, fault, in_order
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import node_def, redefine, spec_of
from tensorstream_jax._graph.variable import add_variable, set_initializer, variable_of
from tensorstream_jax._ops.control.branching import cond
from tensorstream_jax._ops.control.plumbing import group, identity

VARIABLES = ("VariableV2", "Variable", "VarHandleOp")
_ASSIGNS = ("Assign", "AssignVariableOp")
_SWITCHES, _MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
_CALLS, _IFS = ("PartitionedCall", "StatefulPartitionedCall"), ("If", "StatelessIf")
# TensorFlow adds these to the branches of an `If`, whether or not anything uses them.
_UNREMARKABLE = ("OptionalFromValue", "OptionalNone")
# Up to this version of the format, a placeholder's empty shape meant an unknown one.
_LAST_WITHOUT_SCALAR_SHAPES = 21
# An attr of the wrong kind can upset an op's rules in any of these ways.
_FAULTS = (errors.TensorStreamError, ArithmeticError, LookupError, TypeError, ValueError)


@dataclass
class File:
    """What a GraphDef's own nodes share with those of its functions.

    Attributes:
        storage: Variables, by what the nodes that stand for one have in common.
        origins: What each identity passes on.
        calling: The functions that are being built.
    """

    graph: Graph
    source: str
    producer: int
    functions: Mapping[str, Message]
    collects: bool
    storage: dict[tuple[Any, ...], Operation] = field(default_factory=dict)
    origins: dict[Operation, Operation] = field(default_factory=dict)
    causes: dict[str, None] = field(default_factory=dict)
    calling: list[str] = field(default_factory=list)


class Body:
    """Builds the nodes of a GraphDef, or of one call of a function.

    Attributes:
        named: Each node's outputs; for one that has none, the op itself.
        failing: Why a node cannot run, or one that it depends on.
    """

    def __init__(
        self,
        file: File,
        nodes: Sequence[Message],
        names: Mapping[str, str],
        input_map: Mapping[Edge, Operation],
    ) -> None:
        self._file, self._nodes, self._names, self._input_map = file, nodes, names, input_map
        self._builder = builder_of(file.graph)
        self._outputs: dict[str, list[Output]] = {}
        self._merges: set[str] = set()
        self.named: dict[str, list[Operation]] = {}
        self.failing: dict[str, str] = {}

    def build(self, parameters: Sequence[str] = ()) -> None:
        for node, edges in in_order(self._nodes, self._file.source, parameters):
            try:
                with self._builder.scopes.changed(name=self._names[node.name]):
                    self._add(node, edges)
            except _FAULTS as error:
                raise fault(self._file.source, node, _cause(error)) from None

    @functools.cached_property
    def _expected(self) -> Mapping[str, Mapping[int, Types]]:
        return unsupported.expected_dtypes(self._nodes)

    def _add(self, node: Message, edges: Sequence[Edge]) -> None:
        own = [edge for edge in edges if edge not in self._input_map]
        if inherited := [self.failing[edge.node] for edge in own if edge.node in self.failing]:
            self.failing[node.name] = inherited[0]
        try:
            self._build(node, edges)
        except _FAULTS as error:
            if not (inherited or isinstance(error, errors.NotImplementedError)):
                raise
            if not inherited and node.op not in _UNREMARKABLE:
                self._file.causes[_cause(error)] = None
            cause = self.failing.setdefault(node.name, f"cannot run {node.name!r}: {_cause(error)}")
            self._stand_in(node, own, cause)
        for value, shape in zip(self.named[node.name], _declared_shapes(node)):
            _refine(value, values.read_shape(shape))
        if node.name not in self.failing:
            self._check_mapping(node.name)

    def _check_mapping(self, name: str) -> None:
        for (node, index), given in self._input_map.items():
            if node == name and index is not None:
                own = self.named[name][index:]
                if not own or own[0].dtype != given.dtype:
                    found = f"is {own[0].dtype}" if own else "does not exist"
                    raise errors.ValueError(f"{given!r} cannot replace output {index}: it {found}")

    def _stand_in(self, node: Message, edges: Sequence[Edge], cause: str) -> None:
        """It keeps its conditions, so that the other branches of its `Merge` still run."""
        inputs = []
        for edge in edges:
            with suppress(errors.TensorStreamError):
                inputs.append(self._output(edge))
        made = unsupported.stand_ins(node, self._expected.get(node.name, {}), cause)
        self.named[node.name] = made
        self._outputs[node.name] = [Output(value, all_conditions(inputs)) for value in made]

    def _build(self, node: Message, edges: Sequence[Edge]) -> None:
        inputs = [self._output(edge) for edge in edges if edge.output is not None]
        controls = [self._output(edge) for edge in edges if edge.output is None]
        conditions = all_conditions([*inputs, *controls])
        tensors = [item.value for item in inputs]
        # Waiting for a variable is nothing, whereas reading it would need it initialised.
        awaited = [item.value for item in controls if variable_of(item.value) is None]
        made: list[Operation] = []
        with self._file.graph.control_dependencies(awaited), self._builder.recording(made):
            if node.op in _SWITCHES:
                outputs = switch(tensors, conditions, self._file.origins)
            elif node.op in _MERGES:
                outputs = [merge(inputs)]
                self._merges.add(node.name)
            else:
                outputs = [Output(result, conditions) for result in self._results(node, tensors)]
            # A constant has not waited, and what was only handed on has another name.
            free = {n for n in made if not (awaited and node_def(n).op.kind is Kind.CONSTANT)}
            named = []
            for value, _ in outputs:
                named.append(value if value in free else self._passed_on(value))
                free.discard(value)
        self.named[node.name] = named
        self._outputs[node.name] = [
            output if variable_of(output.value) is not None else output._replace(value=value)
            for output, value in zip(outputs, named)
        ]

    def _passed_on(self, value: Operation) -> Operation:
        """An identity of which as much is known, since paddings and the like decide shapes."""
        again = identity(value).op
        redefine(again, node_def(again)._replace(spec=spec_of(value)))
        self._file.origins[again] = self._file.origins.get(value, value)
        return again

    def _output(self, edge: Edge) -> Output:
        if edge in self._input_map:
            return Output(self._input_map[edge], {})
        outputs = self._outputs[edge.node]
        if edge.output == 1 and edge.node in self._merges:
            raise errors.NotImplementedError("the second output of a Merge is not supported")
        if (edge.output or 0) >= len(outputs):
            raise errors.ValueError(f"its input {edge.node!r} has no output {edge.output}")
        if edge.output is None:  # A `Switch` itself runs whichever side is taken.
            return Output(outputs[0].value, shared_conditions(outputs))
        if outputs[edge.output].value.dtype is None:
            raise errors.ValueError(f"its input {edge.node!r} has no value")
        return outputs[edge.output]

    def _results(self, node: Message, inputs: Sequence[Operation]) -> Sequence[Operation]:
        if node.op in VARIABLES:
            return [self._variable(node)]
        if node.op == "Identity" and len(inputs) == 1 and _is_resource(node, "T"):
            return inputs
        if node.op in _CALLS:
            return self._call(node, "f", inputs)
        if node.op in _IFS:
            sides = (self._call(node, key, inputs[1:]) for key in ("then_branch", "else_branch"))
            holds = apply("cast", inputs[0], data_type=Types.boolean)
            return [cond(holds, *pair).op for pair in zip(*sides, strict=True)]
        return self._ordinary(node, inputs)

    def _ordinary(self, node: Message, inputs: Sequence[Operation]) -> list[Operation]:
        found, producer = find(node.op), self._file.producer
        if found is None:
            raise errors.NotImplementedError(unsupported.why_unknown(node))
        attrs = _attrs(node)
        if _is_resource(node, "dtype"):
            raise errors.NotImplementedError("the only supported resources are variables")
        legacy = node.op == "Placeholder" and producer <= _LAST_WITHOUT_SCALAR_SHAPES
        if legacy and attrs.get("shape") == ():
            del attrs["shape"]
        # A file that names its producer was checked as it was built.
        built = tensorflow.build(node.op, found[0].nest(inputs), attrs, vetted=producer > 0)
        results = [result.op for result in built]
        if node.op == "Identity":
            self._file.origins[results[0]] = self._file.origins.get(inputs[0], inputs[0])
        variable = variable_of(inputs[0]) if node.op in _ASSIGNS else None
        if variable is not None and node.name == f"{Edge.parse(node.input[0]).node}/Assign":
            set_initializer(variable, results[0] if results[0].dtype else results[0].inputs[0])
        return results

    def _variable(self, node: Message) -> Operation:
        attrs, file = _attrs(node), self._file
        if not attrs.get("dtype"):
            raise errors.ValueError("a variable needs the attr 'dtype'")
        dims = shapes.as_dims(attrs.get("shape"))
        if node.op == "Variable" and not dims:  # The oldest type cannot tell scalar from unknown.
            dims = None
        spec = Spec(values.read_dtype(node.attr["dtype"].type), dims)
        place = attrs.get("container") or "", attrs.get("shared_name") or node.name
        key = (node.op == "VarHandleOp", *map(str, place))
        if key not in file.storage:
            name, trainable = self._names[node.name], attrs["dtype"].is_floating
            definition = self._builder.describe(OPS["variable_v2"], (), {"var_name": name}, spec)
            collections = None if file.collects else ()
            file.storage[key] = add_variable(definition, None, trainable, collections).op
        if spec_of(file.storage[key]) != spec:
            raise errors.NotImplementedError("variables that share a name must be alike")
        return file.storage[key]

    def _call(self, node: Message, key: str, arguments: Sequence[Operation]) -> list[Operation]:
        """The results of the function that an attr names, whose nodes are built in its place."""
        file, name = self._file, node.attr[key].func.name if key in node.attr else ""
        if name not in file.functions or name in file.calling:
            raise errors.NotImplementedError(f"the function {name!r} is missing, or calls itself")
        function = file.functions[name]
        parameters = [parameter.name for parameter in function.signature.input_arg]
        pairs = zip(parameters, arguments, strict=True)
        bound = {Edge(p, output): argument for p, argument in pairs for output in (0, None)}
        names = {n.name: join(self._names[node.name], key, n.name) for n in function.node_def}
        body = Body(file, function.node_def, names, bound)
        file.calling.append(name)
        body.build(parameters)
        file.calling.pop()
        effects = [body.named[item][0] for _, item in sorted(function.control_ret.items())]
        edges = [Edge.parse(function.ret[item.name]) for item in function.signature.output_arg]
        if failing := [body.failing[edge.node] for edge in edges if edge.node in body.failing]:
            self.failing.setdefault(node.name, failing[0])
        results = [bound[e] if e in bound else body.named[e.node][e.output or 0] for e in edges]
        if not results:
            return [group(effects).op]
        return [apply("identity", r, *effects).op if effects else r for r in results]


def _cause(error: Exception) -> str:
    """The message, without the inner node that it names."""
    return re.sub(r" \(in .*, made at .*\)$", "", str(error))


def _attrs(node: Message) -> dict[str, Any]:
    return {key: values.read_attr(attr) for key, attr in node.attr.items() if key[:1] != "_"}


def _is_resource(node: Message, key: str) -> bool:
    return key in node.attr and node.attr[key].type == values.RESOURCE


def _declared_shapes(node: Message) -> Sequence[Message]:
    is_declared = "_output_shapes" in node.attr and node.op not in VARIABLES
    return node.attr["_output_shapes"].list.shape if is_declared else ()


def _refine(node: Operation, dims: shapes.Dims) -> None:
    spec = spec_of(node)
    if spec.dtype is not None and shapes.compatible(spec.dims, dims):
        merged = spec._replace(dims=shapes.merge(spec.dims, dims))
        redefine(node, node_def(node)._replace(spec=merged))
