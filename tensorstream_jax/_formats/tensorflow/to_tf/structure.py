"""What an export must know of a whole graph: what each branch holds, and what touches state."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tensorstream_jax._core.registry import SOURCE_KINDS, Kind
from tensorstream_jax._graph.nodes import Operation, dependencies
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._graph.variable import as_variable, initializer_of


class Branch(NamedTuple):
    """One of the lazy inputs of a `case`."""

    case: Operation
    position: int


def written(node: Operation) -> Sequence[Operation]:
    """The variables that the node itself writes."""
    return node.inputs[: node_def(node).op.written(len(node.inputs))]


class Structure:
    """Facts about `nodes`, which list inputs before their users.

    Attributes:
        updates: How many nodes write each variable, its initializer aside.
        touching: The nodes that read or write a variable, or depend on one that does.
        writing: The nodes that write a variable, or depend on one that does.
    """

    def __init__(self, nodes: Sequence[Operation]) -> None:
        self.updates = Counter(
            variable
            for node in nodes
            for variable in written(node)
            if initializer_of(as_variable(variable)) is not node
        )
        self.touching: set[Operation] = set()
        self.writing: set[Operation] = set()
        for node in nodes:
            if node_def(node).op.kind is Kind.VARIABLE or not self.touching.isdisjoint(
                dependencies(node)
            ):
                self.touching.add(node)
            if written(node) or not self.writing.isdisjoint(dependencies(node)):
                self.writing.add(node)
        self._homes: dict[Operation, Branch | None] = {}
        self._depths: dict[Branch | None, int] = {None: 0}
        self._members: dict[Branch | None, list[Operation]] = defaultdict(list)
        for node in reversed(nodes):
            self._place(node)

    def members(self, branch: Branch) -> list[Operation]:
        """The nodes that only this branch needs, inputs first, without those of inner branches."""
        return self._members[branch][::-1]

    def branches(self, node: Operation) -> list[Branch]:
        count = len(node.inputs) if node_def(node).op.kind is Kind.BRANCH else 0
        return [Branch(node, position) for position in range(1, count)]

    def depth(self, node: Operation) -> int:
        """Within how many branches the node lies."""
        return self._depths[self._homes[node]]

    def contents(self, node: Operation) -> list[Operation]:
        """The node and, if it has branches, all that lies within them."""
        found = [node]
        for outer in found:
            found += [member for branch in self.branches(outer) for member in self.members(branch)]
        return found

    def _place(self, node: Operation) -> None:
        """Settle where a node lies, which all its users have had their say in."""
        is_source = node_def(node).op.kind in SOURCE_KINDS
        home = self._homes[node] = None if is_source else self._homes.get(node)
        self._members[home].append(node)
        branches = self.branches(node)
        self._depths.update(dict.fromkeys(branches, self._depths[home] + 1))
        eager = len(dependencies(node)) - len(branches)
        for needed, place in zip(dependencies(node), [*[home] * eager, *branches]):
            self._homes[needed] = self._around(self._homes.get(needed, place), place)

    def _around(self, a: Branch | None, b: Branch | None) -> Branch | None:
        """The innermost branch that holds both."""
        while a != b:
            if a is None or b is None:
                return None
            if self._depths[a] < self._depths[b]:
                a, b = b, a
            a = self._homes[a.case]
        return a
