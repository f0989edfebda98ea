"""Building a graph from a GraphDef."""

from __future__ import annotations

import functools
import graphlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dims import as_dims
from tensorstream_jax._core.names import FreeNames
from tensorstream_jax._core.registry import OPS, Kind, Lowering, Spec, define
from tensorstream_jax._formats.tensorflow.from_tf import building as tensorflow
from tensorstream_jax._formats.tensorflow.from_tf.table import find
from tensorstream_jax._formats.tensorflow.graphdef import values
from tensorstream_jax._formats.tensorflow.graphdef.messages import MAX_BYTES, Message
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import Operation, warn
from tensorstream_jax._graph.tensor import Tensor, node_def, redefine, spec_of
from tensorstream_jax._graph.variable import add_variable, set_initializer, variable_of
from tensorstream_jax._ops.control.branching import case
from tensorstream_jax._ops.control.plumbing import NO_VALUE, identity
from tensorstream_jax._ops.math.binary import logical_and
from tensorstream_jax._ops.math.unary import logical_not

_EDGE = re.compile(r"(\^?)(.*?)(?::(\d{1,9}))?", re.DOTALL)
_VARIABLES = ("VariableV2", "Variable", "VarHandleOp")
_ASSIGNS = ("Assign", "AssignVariableOp")
_SWITCHES, _MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
# TensorFlow adds one of these to every variable, whether or not anything uses it.
_UNREMARKABLE = "VarIsInitializedOp"
# Up to this version of the format, a placeholder's empty shape meant an unknown one.
_LAST_WITHOUT_SCALAR_SHAPES = 21

# What must hold for a tensor to have a value: predicates, each with its outcome.
Conditions = Mapping[tuple[Operation, bool], None]


def _refuse(ctx: Lowering, cause: str) -> None:
    raise errors.NotImplementedError(cause)


define("unsupported", _refuse, **NO_VALUE)


class _Edge(NamedTuple):
    node: str
    output: int | None  # None: a control edge.

    @classmethod
    def parse(cls, text: str) -> _Edge:
        match = _EDGE.fullmatch(text)
        assert match is not None
        return cls(match[2], None if match[1] else int(match[3] or 0))


class _Output(NamedTuple):
    value: Operation
    conditions: Conditions


def import_graph(message: Message, source: str) -> Graph:
    """A new graph with a node of the same name for each of the message's."""
    importer = _Importer(source, message.versions.producer)
    with importer.graph.as_default():
        for node, edges in importer.in_order(message.node):
            with importer.blaming(node):
                importer.add(node, edges)
    return importer.finish()


class _Importer:
    def __init__(self, source: str, producer: int) -> None:
        self.graph, self._source, self._producer = Graph(), source, producer
        self._storage: dict[tuple[Any, ...], Operation] = {}  # Variables, by what they share.
        self._merges: set[str] = set()
        self._outputs: dict[str, list[_Output]] = {}
        self._names: dict[Operation, str] = {}
        self._originals: dict[Operation, Operation] = {}  # What each `Identity` stands for.
        self._unsupported: dict[str, str] = {}  # Why each such node cannot run.
        self._causes: dict[str, None] = {}

    @contextmanager
    def blaming(self, node: Message) -> Iterator[None]:
        try:
            yield
        # An attr of the wrong kind can upset an op's rules in any of these ways.
        except (errors.TensorStreamError, ArithmeticError, LookupError, TypeError, ValueError) as e:
            raise self._error(node, _cause(e)) from None

    def _error(self, node: Message, cause: str) -> Exception:
        return errors.ValueError(f"cannot load {self._source}: node {node.name!r}: {cause}")

    def in_order(self, nodes: Sequence[Message]) -> list[tuple[Message, list[_Edge]]]:
        """The nodes with their edges, inputs first."""
        table: dict[str, tuple[Message, list[_Edge]]] = {}
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        room = MAX_BYTES
        for node in nodes:
            if not node.name or not node.op or ":" in node.name:
                raise self._error(node, "it needs an op, and a name without a colon")
            if node.name in table:
                raise self._error(node, "another node has the same name")
            room -= sum(values.tensor_bytes(attr.tensor) for attr in node.attr.values())
            if room < 0:
                raise self._error(node, "with it the constants exceed the limit of 2 GiB")
            table[node.name] = node, [_Edge.parse(text) for text in node.input]
            sorter.add(node.name)
        for node, edges in table.values():
            if missing := [edge.node for edge in edges if edge.node not in table]:
                raise self._error(node, f"its input {missing[0]!r} does not exist")
            if node.op.endswith("NextIteration"):  # This closes a loop, which is no fault.
                edges.clear()
            sorter.add(node.name, *(edge.node for edge in edges))
        try:
            return [table[name] for name in sorter.static_order()]
        except graphlib.CycleError as error:
            first, second = error.args[1][:2]
            raise self._error(table[first][0], f"it depends on itself via {second!r}") from None

    def add(self, node: Message, edges: Sequence[_Edge]) -> None:
        cause = next((self._unsupported[e.node] for e in edges if e.node in self._unsupported), "")
        if not cause:
            try:
                self._outputs[node.name] = self._build(node, edges)
                return
            except errors.NotImplementedError as error:
                cause = f"cannot run {node.name!r}: {_cause(error)}"
                if node.op != _UNREMARKABLE:
                    self._causes[_cause(error)] = None
        self._unsupported[node.name] = cause
        self._names[apply("unsupported", cause=cause).op] = node.name

    def _build(self, node: Message, edges: Sequence[_Edge]) -> list[_Output]:
        inputs = [self._output(edge) for edge in edges if edge.output is not None]
        controls = [self._output(edge) for edge in edges if edge.output is None]
        conditions = {key: None for item in (*inputs, *controls) for key in item.conditions}
        tensors = [item.value for item in inputs]
        # Waiting for a variable is nothing, whereas reading it would need it initialised.
        awaited = [item.value for item in controls if variable_of(item.value) is None]
        with self.graph.control_dependencies(awaited), self.graph.name_scope(node.name):
            if node.op in _VARIABLES:
                outputs = [_Output(self._variable(node), {})]
            elif node.op in _SWITCHES:
                outputs = self._switch(tensors, conditions, bool(awaited))
            elif node.op in _MERGES:
                outputs = [_merge(inputs)]
                self._merges.add(node.name)
            elif node.op == "Identity" and _passes_handle(node):
                outputs = [_Output(value, conditions) for value in tensors]
            else:
                results = self._ordinary(node, tensors, bool(awaited))
                outputs = [_Output(result.op, conditions) for result in results]
            for index, (value, _) in enumerate(outputs):
                named = identity(value).op if value in self._names else value
                self._names[named] = f"{node.name}:{index}" if index else node.name
        return outputs

    def _output(self, edge: _Edge) -> _Output:
        outputs = self._outputs[edge.node]
        if edge.output == 1 and edge.node in self._merges:
            raise errors.NotImplementedError("the second output of a Merge is not supported")
        if (edge.output or 0) >= len(outputs):
            raise errors.ValueError(f"its input {edge.node!r} has no output {edge.output}")
        if edge.output is None:  # A `Switch` itself runs whichever side is taken.
            return _Output(outputs[0].value, _shared_conditions(outputs))
        if outputs[edge.output].value.dtype is None:
            raise errors.ValueError(f"its input {edge.node!r} has no value")
        return outputs[edge.output]

    def _ordinary(self, node: Message, inputs: Sequence[Operation], waits: bool) -> list[Tensor]:
        found = find(node.op)
        if found is None:
            raise errors.NotImplementedError(f"the op type {node.op} is not supported")
        attrs = _attrs(node)
        if "dtype" in node.attr and node.attr["dtype"].type == values.RESOURCE:
            raise errors.NotImplementedError("the only supported resources are variables")
        legacy = node.op == "Placeholder" and self._producer <= _LAST_WITHOUT_SCALAR_SHAPES
        if legacy and attrs.get("shape") == ():
            del attrs["shape"]
        # A file that names its producer was checked as it was built.
        results = tensorflow.build(node.op, found[0].nest(inputs), attrs, vetted=self._producer > 0)
        if waits:  # A constant, or an input that is handed back, has not waited.
            results = [
                identity(r) if r.op in self._names or node_def(r.op).op.kind is Kind.CONSTANT else r
                for r in results
            ]
        if node.op == "Identity":
            self._originals[results[0].op] = self._originals.get(inputs[0], inputs[0])
        variable = variable_of(inputs[0]) if inputs else None
        if variable is not None and node.name == f"{variable.name}/Assign" and node.op in _ASSIGNS:
            write = results[0].op
            set_initializer(variable, write if write.dtype else write.inputs[0])
        return results

    def _variable(self, node: Message) -> Operation:
        attrs = _attrs(node)
        if not attrs.get("dtype"):
            raise errors.ValueError("a variable needs the attr 'dtype'")
        dims = as_dims(attrs.get("shape"))
        if node.op == "Variable" and not dims:  # The oldest type cannot tell scalar from unknown.
            dims = None
        spec = Spec(values.read_dtype(node.attr["dtype"].type), dims)
        place = attrs.get("container") or "", attrs.get("shared_name") or node.name
        key = (node.op == "VarHandleOp", *map(str, place))
        if (shared := self._storage.get(key)) is not None:
            if spec_of(shared) != spec:
                raise errors.NotImplementedError("variables that share a name must be alike")
            return shared
        definition = builder_of(self.graph).describe(
            OPS["variable_v2"], (), {"var_name": node.name}, spec
        )
        self._storage[key] = add_variable(definition, None, trainable=attrs["dtype"].is_floating).op
        return self._storage[key]

    def _switch(self, inputs: Sequence[Operation], given: Conditions, waits: bool) -> list[_Output]:
        """Both outputs are the data. The `case` that a `Merge` becomes runs only one side."""
        if len(inputs) != 2:
            raise errors.ValueError("Switch takes data and a predicate")
        data, predicate = inputs[0], self._originals.get(inputs[1], inputs[1])
        data = identity(data).op if waits and variable_of(data) is None else data
        return [_Output(data, {**given, (predicate, side): None}) for side in (False, True)]

    def finish(self) -> Graph:
        """Give the nodes the file's names, and the inner nodes names that do not clash."""
        free = FreeNames(self._names.values())
        for node in self.graph.nodes.values():
            node.name = self._names.get(node) or free.new(node.name)
            inner = node not in self._names
            redefine(node, node_def(node)._replace(given_name=node.name, internal=inner))
        self.graph.nodes = {node.name: node for node in self.graph.nodes.values()}
        if self._causes:
            warn(f"some nodes of {self._source} will fail if run: {'; '.join(self._causes)}")
        return self.graph


def _cause(error: Exception) -> str:
    """The message, without the inner node that it names."""
    return re.sub(r" \(in .*, made at .*\)$", "", str(error))


def _attrs(node: Message) -> dict[str, Any]:
    return {key: values.read_attr(attr) for key, attr in node.attr.items() if key[:1] != "_"}


def _passes_handle(node: Message) -> bool:
    return len(node.input) > 0 and "T" in node.attr and node.attr["T"].type == values.RESOURCE


def _shared_conditions(outputs: Sequence[_Output]) -> Conditions:
    return {key: None for key in outputs[0].conditions if all(key in o.conditions for o in outputs)}


def _merge(inputs: Sequence[_Output]) -> _Output:
    """The one of `inputs` whose conditions hold."""
    if not inputs:
        raise errors.ValueError("Merge needs an input")
    *others, last = inputs
    shared, pairs = _shared_conditions(inputs), []
    for value, conditions in others:
        tests = [p if side else logical_not(p) for p, side in conditions if (p, side) not in shared]
        if not tests:
            raise errors.NotImplementedError("Merge is supported only for the branches of a Switch")
        pairs.append((functools.reduce(logical_and, tests), value))
    return _Output((case(pairs, last.value) if pairs else identity(last.value)).op, shared)
