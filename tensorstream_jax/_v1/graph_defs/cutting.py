"""Taking nodes out of a GraphDef."""

from collections.abc import Iterable, Iterator
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.wiring import Edge, edges_of
from tensorstream_jax._v1.graph_defs.messages import GraphDef, as_graph_def

__all__ = ["extract_sub_graph", "remove_training_nodes"]

_PASSING = ("Identity", "StopGradient")


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> Message:
    message = as_graph_def(graph_def, "graph_def")
    if isinstance(dest_nodes, str):
        raise errors.TypeError(f"the nodes to keep must be a list, such as [{dest_nodes!r}]")
    named, pending, kept = {node.name: node for node in message.node}, list(dest_nodes), set()
    while pending:
        if (name := pending.pop()) not in named:
            raise AssertionError(f"{name} is not in graph; give a node's name, without any ':0'")
        if name not in kept:
            kept.add(name)
            pending += [*(edge.node for edge in edges_of(named[name])), *_neighbours(named[name])]
    return _with_nodes(message, (node for node in message.node if node.name in kept))


def remove_training_nodes(
    input_graph: Any, protected_nodes: Iterable[str] | None = None
) -> Message:
    message, protected = as_graph_def(input_graph, "input_graph"), set(protected_nodes or ())
    checks = {node.name for node in message.node if node.op == "CheckNumerics"} - protected
    edges = {
        node.name: [text for text in node.input if not _awaits(text, checks)]
        for node in message.node
    }
    # Without a node at either end of a control edge, the order would be lost.
    waits = [(name, text[1:]) for name in edges for text in edges[name] if text[:1] == "^"]
    protected.update(*waits, *map(_neighbours, message.node))
    passing = {node.name for node in message.node if node.op in _PASSING} - protected
    sources = {name: edges[name][0] for name in checks | passing}
    result = _with_nodes(message, (node for node in message.node if node.name not in sources))
    for node in result.node:
        node.input[:] = [_followed(text, sources) for text in edges[node.name]]
    return result


def _awaits(text: str, names: set[str]) -> bool:
    return text[:1] == "^" and text[1:] in names


def _followed(text: str, sources: dict[str, str]) -> str:
    for _ in sources:  # No more steps than this, even if a damaged file runs in a circle.
        if (name := Edge.parse(text).node) not in sources:
            break
        text = sources[name]
    return text


def _neighbours(node: Message) -> Iterator[str]:
    """The nodes with which TensorFlow is to place this one, and which it insists on finding."""
    places = node.attr["_class"].list.s if "_class" in node.attr else ()
    return (place.decode().removeprefix("loc:@") for place in places)


def _with_nodes(original: Message, nodes: Iterable[Message]) -> Message:
    return GraphDef(node=nodes, library=original.library, versions=original.versions)
