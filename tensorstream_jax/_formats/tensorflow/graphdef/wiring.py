"""The edges between the nodes of a GraphDef, and the order that they impose."""

from __future__ import annotations

import graphlib
import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.graphdef.messages import MAX_BYTES, Message
from tensorstream_jax._formats.tensorflow.graphdef.values import tensor_bytes

_EDGE = re.compile(r"(\^?)(.*?)(?::(\w+)(?=:\d+\Z))?(?::(\d{1,9}))?", re.DOTALL)
# Within a function, an edge names a group of outputs. Those not listed are their op's first.
_GROUP_STARTS = {
    **dict.fromkeys(["backprop", "batch_mean", "idx", "indices", "r", "r1", "scale_backprop"], 1),
    **dict.fromkeys(["batch_variance", "offset_backprop"], 2),
    "reserve_space_1": 3,
    "reserve_space_2": 4,
    "reserve_space_3": 5,
}


class Edge(NamedTuple):
    node: str
    output: int | None  # None: a control edge.

    @classmethod
    def parse(cls, text: str) -> Edge:
        match = _EDGE.fullmatch(text)
        assert match is not None
        is_control, node, group, index = match.groups()
        return cls(node, None if is_control else _GROUP_STARTS.get(group, 0) + int(index or 0))

    def __str__(self) -> str:
        return f"^{self.node}" if self.output is None else f"{self.node}:{self.output}"


def edges_of(node: Message) -> list[Edge]:
    return [Edge.parse(text) for text in node.input]


def fault(source: str, node: Message, cause: str) -> Exception:
    return errors.ValueError(f"cannot load {source}: node {node.name!r}: {cause}")


def in_order(
    nodes: Sequence[Message], source: str, parameters: Sequence[str] = ()
) -> list[tuple[Message, list[Edge]]]:
    """The nodes with their edges, inputs first and otherwise as listed.

    Edges may also come from the `parameters` of a function.
    """
    places = _places(nodes, source)
    wired = [(node, edges_of(node)) for node in nodes]
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for place, (node, edges) in enumerate(wired):
        needed = [edge.node for edge in edges if edge.node not in parameters]
        if missing := [name for name in needed if name not in places]:
            raise fault(source, node, f"its input {missing[0]!r} does not exist")
        if node.op.endswith("NextIteration"):  # This closes a loop, which is no fault.
            needed, edges[:] = [], []
        sorter.add(place, *map(places.__getitem__, needed))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        first, second = (nodes[place] for place in error.args[1][:2])
        raise fault(source, first, f"it depends on itself via {second.name!r}") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        sorter.done(place := heapq.heappop(ready))
        ordered.append(wired[place])
    return ordered


def _places(nodes: Sequence[Message], source: str) -> dict[str, int]:
    places: dict[str, int] = {}
    room = MAX_BYTES
    for node in nodes:
        if not node.name or not node.op or ":" in node.name:
            raise fault(source, node, "it needs an op, and a name without a colon")
        if node.name in places:
            raise fault(source, node, "another node has the same name")
        room -= sum(tensor_bytes(attr.tensor) for attr in node.attr.values())
        if room < 0:
            raise fault(source, node, "with it the constants exceed the limit of 2 GiB")
        places[node.name] = len(places)
    return places
