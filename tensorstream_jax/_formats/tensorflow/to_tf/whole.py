"""Writing every node of a graph, for programs that list, draw, cut and freeze a GraphDef.

What TensorFlow has no op for becomes a `PyFunc`, which loads anywhere and fails only if run.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind, LoopLayout, Spec
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape, can_write, write_attr
from tensorstream_jax._formats.tensorflow.to_tf.exporter import Exporter, why_lacking
from tensorstream_jax._formats.tensorflow.to_tf.structure import written
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, ancestry, dependencies, post_order
from tensorstream_jax._graph.tensor import dims_of, node_def, spec_of
from tensorstream_jax._graph.variable import variable_of

_CAUSE, _VARIABLE = "_unwritten", "_var_name"


def export_whole(graph: Graph, add_shapes: bool = False, unrolled: Sequence[str] = ()) -> Message:
    """The GraphDef. The scans that the nodes named in `unrolled` need are written pass by pass."""
    wanted = ancestry(graph.nodes[name] for name in unrolled if name in graph.nodes)
    exporter = _WholeExporter(list(post_order(graph.nodes.values())), wanted)
    return exporter.export(add_shapes)


def why_unwritten(node: Message) -> str:
    """For a stand-in, what it stands in for; else nothing."""
    return str(node.attr[_CAUSE].s.decode()) if _CAUSE in node.attr else ""


def variable_name(node: Message) -> str:
    """The name of a node's variable in its graph, which TensorFlow may not have allowed."""
    return str(node.attr[_VARIABLE].s.decode() if _VARIABLE in node.attr else node.name)


class _WholeExporter(Exporter):
    def __init__(self, nodes: Sequence[Operation], unrolled: set[Operation]) -> None:
        super().__init__(nodes, {})
        self._unrolled = unrolled
        self._causes: dict[str, str] = {}  # By the names of stand-ins.

    def export(self, add_shapes: bool) -> Message:
        writer, names = self.writer, self._names(set())
        families = {}
        for family in _families(self._nodes):
            name = names[family[0]]
            names.update({member: writer.reserve(f"{name}/output") for member in family})
            families.update(dict.fromkeys(family, (name, family)))
        for node in self._nodes:
            count = len(writer.message.node)
            self._refs[node] = self._write(node, names[node])
            if (variable := variable_of(node)) is not None and variable.name != names[node]:
                write_attr(writer.message.node[count].attr[_VARIABLE], variable.name)
            if add_shapes and node.dtype and not node_def(node).op.multiple:
                self._declare_shapes([node])
            if node in families and all(member in self._refs for member in families[node][1]):
                self._join(*families[node])
        return writer.message

    def _declare_shapes(self, outputs: Sequence[Operation]) -> None:
        """Of the latest node."""
        shapes = [Shape(dims_of(output)) for output in outputs]
        write_attr(self.writer.message.node[-1].attr["_output_shapes"], shapes)

    def _join(self, name: str, family: Sequence[Operation]) -> None:
        """Make the nodes `name`, `name:1` and so on the outputs of one, for all later users."""
        refs = [self._refs[member] for member in family]
        if all(ref.dtype for ref in refs):
            with self.writer.within(name, ()):
                self.writer.name(refs, Spec(None))
            self._refs.update({m: Ref(name, spec_of(m), at) for at, m in enumerate(family)})

    def _write(
        self, node: Operation, name: str, gate: Sequence[Ref] = (), ordered: bool = False
    ) -> Ref:
        count = len(self.writer.message.node)
        cause = self._inherited_cause(node) or why_lacking(node)
        controls = [*gate, *(self._refs[item] for item in node.control_inputs)]
        try:
            if node.operation == "scan" and node in self._unrolled:
                with self.writer.within(name, controls):
                    return self.writer.name(self._unroll(node), spec_of(node))
            if not cause:
                return super()._write(node, name, gate, ordered)
        except errors.NotImplementedError as error:
            cause = f"in {node.name!r}, {error}"
            del self.writer.message.node[count:]
        return self._stand_in(node, name, controls, cause)

    def _inherited_cause(self, node: Operation) -> str:
        """Why an input has no value to give, if one has none."""
        lost = (self._refs[item] for item in node.inputs if item.dtype)
        return next((self._causes[ref.node] for ref in lost if not ref.dtype), "")

    def _stand_in(self, node: Operation, name: str, controls: Sequence[Ref], cause: str) -> Ref:
        """It has no value if the node has several, which then get stand-ins of their own."""
        self._causes[name] = cause
        has_value = can_write(node.dtype) and not node_def(node).op.multiple
        inputs = [self._refs[item] for item in node.inputs]
        data = [ref for ref in inputs if ref.dtype]
        attrs: dict[str, Any] = {"token": node.operation, _CAUSE: cause}
        attrs.update(Tin=[ref.dtype for ref in data], Tout=[node.dtype] * has_value)
        with self.writer.within(name, [*controls, *(r for r in inputs if not r.dtype)]):
            made = self.writer("PyFunc", data, **attrs)
            if has_value:
                self._declare_shapes([node])
            return self.writer.name(made, spec_of(node) if has_value else Spec(None))

    def _unroll(self, node: Operation) -> list[Ref]:
        writer, options = self.writer, node.options
        loop = LoopLayout.of(node.inputs, options["layout"])
        length = next(filter(None, ((dims_of(s) or [None])[0] for s in loop.sequences)), None)
        if length is None:
            raise errors.NotImplementedError("the number of passes must be known, and not 0")
        body, passes = list(_varying(loop)), []
        carried = [self._refs[item] for item in loop.initial]
        order = -1 if options.get("reverse") else 1
        for position in range(length)[::order]:
            rows = [writer("GatherV2", self._refs[s], position, 0) for s in loop.sequences]
            with self._copies() as copies:
                for argument, ref in zip(loop.arguments, [*carried, *rows]):
                    copies[argument] = ref._replace(spec=spec_of(argument))
                for member in body:
                    copies[member] = self._copy(member, ())
                carried = [self._refs[item] for item in loop.updated]
                passes.append([self._refs[item] for item in loop.stacked])
        if not all(ref.dtype for ref in (*carried, *passes[0])):
            raise errors.NotImplementedError("the loop's body cannot be written")
        return [*carried, *(writer("Pack", list(column)) for column in zip(*passes[::order]))]


def _varying(loop: LoopLayout) -> Iterator[Operation]:
    """The nodes of a loop's body whose values differ from pass to pass, inputs first."""
    given, varying = {*loop.captured, *loop.arguments}, set(loop.arguments)
    results = [*loop.updated, *loop.stacked]
    for node in post_order(results, lambda item: () if item in given else dependencies(item)):
        if node in given:
            continue
        if written(node):
            raise errors.NotImplementedError(f"the loop writes a variable, in {node.name!r}")
        if node_def(node).op.kind is Kind.RANDOM or not varying.isdisjoint(dependencies(node)):
            varying.add(node)
            yield node


def _families(nodes: Sequence[Operation]) -> Iterator[list[Operation]]:
    """The nodes whose names make them the outputs of one op."""
    named = {node.name: node for node in nodes}
    for name, node in named.items():
        family = [node]
        while (following := f"{name}:{len(family)}") in named:
            family.append(named[following])
        if len(family) > 1 and all(variable_of(member) is None for member in family):
            yield family
