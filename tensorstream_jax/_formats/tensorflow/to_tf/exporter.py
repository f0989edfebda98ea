"""Writing a graph as a GraphDef that TensorFlow runs with the same results.

TensorFlow runs every input of a node, in any order. So where a graph relies on laziness or on
order, the nodes concerned are written a second time, with control edges that enforce it. The
first copy keeps the node's name, and can be fetched by itself.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Spec
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape
from tensorstream_jax._formats.tensorflow.to_tf import (  # noqa: F401
    arithmetic,
    arrays,
    gradients,
    networks,
    sources,
)
from tensorstream_jax._formats.tensorflow.to_tf.structure import Branch, Structure, written
from tensorstream_jax._formats.tensorflow.to_tf.table import is_spelled, spell
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer, legal_name
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation, dependencies, post_order, warn
from tensorstream_jax._graph.tensor import dims_of, node_def, spec_of
from tensorstream_jax._graph.variable import initializer_of, variables_of

_GROUPS = ("flow_group", "no_op")
_MAX_NESTING = 50  # Of branches. Each level writes what it holds once more.
_LISTED = 3


def export_graph(graph: Graph, roots: Iterable[Operation], asked: Sequence[Operation]) -> Message:
    """The GraphDef of `roots`, with what they need. None of the `asked` may be left out."""
    nodes = list(post_order(roots))
    initializers = [*_initializers(nodes)]
    while not set(initializers) <= set(nodes):
        nodes = list(post_order([*nodes, *initializers]))
        initializers = [*_initializers(nodes)]
    left_out: dict[Operation, str] = {}
    for node in nodes:
        if not _inherits_cause(node, left_out) and (cause := why_lacking(node)):
            left_out[node] = cause
    exporter = Exporter(nodes, left_out)
    exporter.write_all(initializers)
    for node in asked:
        if cause := left_out.get(node, ""):
            raise errors.NotImplementedError(f"cannot write {node.name!r} as a GraphDef: {cause}")
    if left_out:
        causes = list(dict.fromkeys(left_out.values()))
        more = [f"and {len(causes) - _LISTED} more"] * (len(causes) > _LISTED)
        listed = "; ".join(causes[:_LISTED] + more)
        warn(f"the GraphDef leaves out {len(left_out)} nodes, because {listed}")
    return exporter.writer.message


def _initializers(nodes: Iterable[Operation]) -> Iterator[Operation]:
    """In the order in which the variables were made."""
    present = set(nodes)
    for variable in variables_of(next(iter(present)).graph).values() if present else ():
        if variable.op in present and (initializer := initializer_of(variable)) is not None:
            yield initializer.op


def why_lacking(node: Operation) -> str:
    """If TensorFlow has no op for the node, the cause to give; else nothing."""
    if node_def(node).op.kind in (Kind.VARIABLE, Kind.BRANCH) or is_spelled(node.operation):
        return ""
    cause = f"{node.name!r} is a {node.operation} op, which TensorFlow lacks"
    return str(node_def(node).attrs.get("cause", cause))


def _inherits_cause(node: Operation, left_out: dict[Operation, str]) -> bool:
    for needed in dependencies(node):
        if needed in left_out:
            left_out[node] = left_out[needed]
            return True
    return False


class Exporter:
    """Attributes: left_out: Why each node that could not be written could not."""

    def __init__(self, nodes: Sequence[Operation], left_out: dict[Operation, str]) -> None:
        self.writer, self.left_out = Writer(), left_out
        self._nodes = [node for node in nodes if node not in left_out]
        self._structure = Structure(self._nodes)
        self._refs: ChainMap[Operation, Ref] = ChainMap()  # Of a variable, its value as first read.
        self._handles: dict[Operation, Ref] = {}

    def write_all(self, initializers: Sequence[Operation]) -> None:
        writer, names = self.writer, self._names(set(initializers))
        for node in self._nodes:
            count = len(writer.message.node)
            try:
                if not _inherits_cause(node, self.left_out):
                    self._refs[node] = self._write(node, names[node])
            except errors.NotImplementedError as error:
                self.left_out[node] = f"in {node.name!r}, {error}"
                del writer.message.node[count:]
        if initializers and "init" not in writer.names.taken:
            with writer.within(writer.reserve("init"), ()):
                steps = self._in_order([node for node in initializers if node in self._refs])
                writer.name(writer("NoOp", after=steps), Spec(None))

    def _names(self, initializers: set[Operation]) -> dict[Operation, str]:
        """TensorFlow's usual names for variables and initializers, and else the nodes' own."""
        variables = {
            n: node_def(n).attrs["var_name"]
            for n in self._nodes
            if node_def(n).op.kind is Kind.VARIABLE
        }
        others = [n for n in self._nodes if n not in variables and n not in initializers]
        wanted = {node: node.name for node in others} | variables
        # Of two that want one name, the node that has it already wins, and then a variable.
        unchanged = [node for node in others if legal_name(node.name) == node.name]
        order = dict.fromkeys([*unchanged, *variables, *others])
        names = {node: self.writer.reserve(wanted[node]) for node in order}
        for node in self._nodes:
            if node in initializers:
                names[node] = self.writer.reserve(f"{names[node.inputs[0]]}/Assign")
        return names

    def _write(
        self, node: Operation, name: str, gate: Sequence[Ref] = (), ordered: bool = False
    ) -> Ref:
        """Write one copy of a node. `ordered` says that its inputs are already put in order."""
        writer, kind = self.writer, node_def(node).op.kind
        if kind is Kind.VARIABLE:
            return self._variable(node, name)
        controls = [*gate, *(self._refs[control] for control in node.control_inputs)]
        if node_def(node).op.reads_first:
            controls.append(self._refs[node.inputs[0]])
        with writer.within(name, controls):
            if kind is Kind.BRANCH:
                return writer.name(self._case(node, controls), spec_of(node))
            if node.operation in _GROUPS and not ordered:
                inputs = self._in_order(node.inputs, controls)
            else:
                inputs = self._inputs(node)
            result = spell(writer, node, inputs)
            if any(self._structure.updates[variable] > 1 for variable in written(node)):
                assert isinstance(result, Ref)
                result = self._snapshot(result)  # TensorFlow's value follows later writes.
            return writer.name(result, spec_of(node))

    def _inputs(self, node: Operation) -> list[Ref]:
        handles = [self._handles[variable] for variable in written(node)]
        return handles + [
            self._read(item) if node.control_inputs and item in self._handles else self._refs[item]
            for item in node.inputs[len(handles) :]
        ]

    def _variable(self, node: Operation, name: str) -> Ref:
        writer = self.writer
        with writer.within(name, ()):
            made = writer("VariableV2", dtype=node.dtype, shape=Shape(dims_of(node)))
            self._handles[node] = writer.name(made, spec_of(node))
        with writer.within(writer.reserve(f"{name}/read"), ()):
            return writer.name(self._read(node), spec_of(node))

    def _read(self, variable: Operation, after: Iterable[Ref] = ()) -> Ref:
        # `Identity` shares the variable's memory, but unlike `Snapshot` it has a gradient.
        if self._structure.updates[variable]:
            read = self._snapshot(self._handles[variable], after)
        else:
            read = self.writer("Identity", self._handles[variable], after=after)
        return read._replace(spec=spec_of(variable))

    def _snapshot(self, x: Ref, after: Iterable[Ref] = ()) -> Ref:
        return self.writer("DeepCopy" if x.dtype == Types.string else "Snapshot", x, after=after)

    @contextmanager
    def _copies(self) -> Iterator[dict[Operation, Ref]]:
        """A block in which the nodes entered in the dict stand for their originals."""
        copies: dict[Operation, Ref] = {}
        self._refs = self._refs.new_child(copies)
        try:
            yield copies
        finally:
            self._refs = self._refs.parents

    def _copy(self, node: Operation, gate: Sequence[Ref], ordered: bool = False) -> Ref:
        name = self.writer.reserve(f"{self.writer.scope}/{node.name}")
        return self._write(node, name, gate, ordered)

    def _needs(self, node: Operation) -> list[Operation]:
        """What a node, with its branches, takes from outside; of a variable, its value."""
        within = self._structure.contents(node)
        inside = set(within)
        return [
            needed
            for part in within
            for needed in (*part.control_inputs, *part.inputs[_unread(part) :])
            if needed not in inside and needed in self._structure.touching
        ]

    def _in_order(self, steps: Sequence[Operation], gate: Sequence[Ref] = ()) -> list[Ref]:
        """`steps`, with the reads and writes of each variable in the order of a run."""
        if len(steps) < 2 or self._structure.writing.isdisjoint(steps):
            return [self._refs[step] for step in steps]
        writes: dict[Operation, Ref] = {}
        reads: set[Operation] = set()
        fresh_readers: dict[Operation, list[Ref]] = {}  # Since the variable's last write.
        with self._copies() as copies:
            for node in post_order(steps, self._needs):
                if node in self._handles:
                    reads.add(node)
                    if node in writes:
                        copies[node] = self._read(node, [writes[node]])
                    continue
                parts, needs = self._structure.contents(node), self._needs(node)
                changed = [variable for part in parts for variable in written(part)]
                afresh = [item for part in parts if part.control_inputs for item in part.inputs]
                earlier = [writes[item] for item in (*changed, *afresh) if item in writes]
                awaited = set(node.inputs[: node_def(node).op.reads_first])
                earlier += [self._refs[v] for v in changed if v in reads and v not in awaited]
                earlier += [reader for v in changed for reader in fresh_readers.pop(v, ())]
                if earlier or any(needed in copies for needed in needs):
                    copies[node] = self._copy(node, [*gate, *earlier], ordered=True)
                writes.update(dict.fromkeys(changed, self._refs[node]))
                for variable in (v for v in afresh if v in self._handles and v not in changed):
                    fresh_readers.setdefault(variable, []).append(self._refs[node])
            return [self._refs[step] for step in steps]

    def _case(self, node: Operation, controls: Sequence[Ref]) -> Ref | list[Ref]:
        """A chain of `Switch`es brings one branch to life, and `Merge` takes that one's value."""
        writer, branches = self.writer, self._structure.branches(node)
        self._require_separable(node)
        predicates = writer("Reshape", self._refs[node.inputs[0]], [-1])
        undecided = writer("Identity", True, after=self._checks(node, predicates))
        pivots = []
        for position in range(len(branches) - 1):
            switch = writer("Switch", undecided, writer("GatherV2", predicates, position, 0))
            undecided = switch.at(0)
            pivots.append(writer("Identity", switch.at(1)))
        pivots.insert(0, writer("Identity", undecided))
        results = [self._branch(*pair) for pair in zip(branches, pivots)]
        merged = [writer("Merge", list(column)) for column in zip(*results)]
        if node_def(node).op.multiple:
            return merged
        return merged[0] if node.dtype else writer("NoOp", after=merged)

    def _branch(self, branch: Branch, pivot: Ref) -> list[Ref]:
        """The branch's value for each output of its case, with a stand-in where it has none."""
        writer, spec = self.writer, spec_of(branch.case)
        with self._copies() as copies:
            for member in self._structure.members(branch):
                copies[member] = self._copy(member, [pivot])
            result = self._refs[branch.case.inputs[branch.position]]
        wanted = [spec]
        if spec.outputs is not None:
            wanted = [spec.outputs.at(index) for index in range(len(spec.outputs.dims or ()))]
        if any(item.dtype for item in wanted) and (
            not all(item.dtype for item in wanted) or result.dtype is None
        ):
            raise errors.NotImplementedError("only some of the branches have a value")
        return [
            writer("Identity", result.at(index, item.dtype), after=[pivot])
            if item.dtype
            else writer("Identity", pivot, after=[result])
            for index, item in enumerate(wanted)
        ]

    def _checks(self, node: Operation, predicates: Ref) -> list[Ref]:
        writer, checks = self.writer, []
        rules = [
            ("exclusive", "LessEqual", "more than one predicate of an exclusive case is true"),
            ("total", "GreaterEqual", "no predicate is true, and the case has no default"),
        ]
        for attr, comparison, message in rules:
            if node_def(node).attrs.get(attr):
                count = writer("Sum", writer.cast(predicates, Types.int32), 0)
                holds = writer(comparison, count, 1, gives=Types.boolean)
                checks.append(writer("Assert", holds, [message]))
        return checks

    def _require_separable(self, node: Operation) -> None:
        """Refuse a write that a branch shares, since it would happen whichever branch is taken."""
        structure = self._structure
        if structure.depth(node) >= _MAX_NESTING:
            raise errors.NotImplementedError(f"branches nest more than {_MAX_NESTING} deep")
        if structure.writing.isdisjoint(node.inputs[1:]):
            return

        def writing(item: Operation) -> list[Operation]:
            return [needed for needed in dependencies(item) if needed in structure.writing]

        safe = {
            *structure.contents(node),
            *post_order((*node.control_inputs, node.inputs[0]), writing),
        }
        for item in post_order(node.inputs[1:], writing):
            if written(item) and item not in safe:
                cause = f"a branch shares the write {item.name!r} with nodes outside it"
                raise errors.NotImplementedError(cause)


def _unread(node: Operation) -> int:
    """How many leading inputs are variables that the node writes without taking their value."""
    return 0 if node_def(node).op.reads_first else len(written(node))
