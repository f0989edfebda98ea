"""GraphML, with the extensions by which the yEd editor draws it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.names import FreeNames
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph, unviewed
from tensorstream_jax._graph.nodes import Operation, ancestry, final_nodes, in_graph_order
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._runtime.session import Session

_NAMESPACES = {
    "xmlns": "http://graphml.graphdrawing.org/xmlns",
    "xmlns:y": "http://www.yworks.com/xml/graphml",
}
_LABEL, _FORMULA, _COLOR, _VALUE, _NODE_GRAPHICS = "d0", "d1", "d2", "d3", "d9"
_DESCRIPTION, _EDGE_GRAPHICS = "d12", "d13"
_KEYS = {
    _LABEL: {"for": "node", "attr.name": "label", "attr.type": "string"},
    _FORMULA: {"for": "node", "attr.name": "formula", "attr.type": "string"},
    _COLOR: {"for": "node", "attr.name": "color", "attr.type": "string"},
    _VALUE: {"for": "node", "attr.name": "value", "attr.type": "string"},
    _NODE_GRAPHICS: {"for": "node", "yfiles.type": "nodegraphics"},
    _DESCRIPTION: {"for": "edge", "attr.name": "description", "attr.type": "string"},
    _EDGE_GRAPHICS: {"for": "edge", "yfiles.type": "edgegraphics"},
}
_GREEN, _YELLOW, _RED, _BLUE, _GREY = "#99CC00", "#FFFF99", "#FF0000", "#0000FF", "#999999"
_DEEPEST_GROUP = 50  # XML libraries recurse, and many refuse deeper documents.
_ELEMENTS_SHOWN = 24
# XML has no way to write these, not even as references.
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Graphml:
    """Draws a graph for the yEd editor. The file cannot be loaded back."""

    def get_string(
        self,
        tensor_or_graph: Tensor | Graph,
        session: Session | None = None,
        graph_keys: Iterable[str] | None = None,
    ) -> str:
        """The GraphML of a tensor and its ancestors, or of a whole graph.

        Args:
            tensor_or_graph: What to draw.
            session: Edges show the values in its `last_session_context`, instead of their types.
            graph_keys: Draw only the nodes of these names.
        """
        if isinstance(tensor_or_graph := unviewed(tensor_or_graph), Tensor):
            graph, ends = tensor_or_graph.graph, [tensor_or_graph.op]
            title, nodes = ends[0].name, in_graph_order(ancestry(ends))
        elif isinstance(tensor_or_graph, Graph):
            graph, ends = tensor_or_graph, final_nodes(tensor_or_graph.nodes.values())
            title, nodes = "graph", list(graph.nodes.values())
        else:
            raise errors.TypeError(f"expected a tensor or a graph, not {tensor_or_graph!r}")
        if graph_keys is not None:
            kept = {graph.get_tensor_by_name(key).op for key in graph_keys}
            nodes = [node for node in nodes if node in kept]
        values = {} if session is None else session.last_session_context
        root = _Drawing(title, nodes, ends, values).root
        ElementTree.indent(root)
        text = ElementTree.tostring(root, encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{_writable(text)}\n'

    def serialize(
        self,
        filename: PathLike,
        tensor: Tensor | Graph,
        session: Session | None = None,
        graph_keys: Iterable[str] | None = None,
    ) -> None:
        """Write what `get_string` gives to a file."""
        text = self.get_string(tensor, session, graph_keys)
        disk.write_files({disk.as_path(filename): [text.encode()]})


class _Drawing:
    def __init__(
        self, title: str, nodes: list[Operation], ends: list[Operation], values: Mapping[str, Any]
    ) -> None:
        self._values = values
        self._names = FreeNames()
        self._groups: dict[tuple[str, ...], Element] = {}
        self.root = Element("graphml", _NAMESPACES)
        for key, attributes in _KEYS.items():
            SubElement(self.root, "key", attributes, id=key)
        self._graph = self._subgraph(self.root, f"g_{title}")
        out = self._new_id("out")
        self._ids = {node: self._new_id(node.name) for node in nodes}
        for node in nodes:
            self._node(node)
        _shape(self._graph, out, "out", _RED)
        for node in nodes:
            for position, source in enumerate(node.inputs):
                self._edge(source, self._ids[node], _BLUE if position else _RED)
            for source in node.control_inputs:
                self._edge(source, self._ids[node], _GREY, control=True)
        for node in ends:
            self._edge(node, out, _RED)

    def _new_id(self, name: str) -> str:
        return self._names.new(_writable(name).replace("/", "-"))

    def _subgraph(self, parent: Element, name: str) -> Element:
        return SubElement(parent, "graph", id=self._new_id(name), edgedefault="directed")

    def _group(self, scopes: tuple[str, ...]) -> Element:
        if not scopes:
            return self._graph
        if scopes not in self._groups:
            name = self._new_id("/".join(scopes))
            attributes = {"id": name, "yfiles.foldertype": "group"}
            group = SubElement(self._group(scopes[:-1]), "node", attributes)
            proxy = SubElement(_data(group, _NODE_GRAPHICS), "y:ProxyAutoBoundsNode")
            box = SubElement(SubElement(proxy, "y:Realizers", active="0"), "y:GroupNode")
            SubElement(box, "y:Fill", color="#CAECFF84", transparent="false")
            label = SubElement(box, "y:NodeLabel", modelName="internal", modelPosition="t")
            label.text = scopes[-1]
            self._groups[scopes] = self._subgraph(group, f"{name}:")
        return self._groups[scopes]

    def _node(self, node: Operation) -> None:
        scopes = tuple(filter(None, node.name.split("/")[:-1]))[:_DEEPEST_GROUP] or ("program",)
        details = {_FORMULA: node.to_math(True, 1)}
        value = self._values.get(node.name, spec_of(node).value)
        if value is not None:
            details[_VALUE] = _shown(value)
        color = _YELLOW if node.internal else _GREEN
        _shape(self._group(scopes), self._ids[node], node.operation, color, details)

    def _edge(self, source: Operation, target: str, color: str, control: bool = False) -> None:
        if source not in self._ids:
            return
        value = self._values.get(source.name)
        text = "control" if control else _signature(source) if value is None else _shown(value)
        ends = {"source": self._ids[source], "target": target}
        edge = SubElement(self._graph, "edge", ends, id=self._new_id("edge"))
        _data(edge, _DESCRIPTION, text)
        line = SubElement(_data(edge, _EDGE_GRAPHICS), "y:PolyLineEdge")
        style = "dashed" if control else "line"
        SubElement(line, "y:LineStyle", color=color, type=style, width="1.0")
        SubElement(line, "y:Arrows", source="none", target="standard")
        SubElement(line, "y:EdgeLabel").text = text


def _shape(
    parent: Element, name: str, label: str, color: str, details: Mapping[str, str] | None = None
) -> None:
    node = SubElement(parent, "node", id=name)
    for key, text in sorted({_LABEL: label, _COLOR: color, **(details or {})}.items()):
        _data(node, key, text)
    shape = SubElement(_data(node, _NODE_GRAPHICS), "y:ShapeNode")
    SubElement(shape, "y:Geometry", width=str(20 + 8 * len(label)), height="30")
    SubElement(shape, "y:Fill", color=color, transparent="false")
    SubElement(shape, "y:NodeLabel").text = label


def _data(parent: Element, key: str, text: str | None = None) -> Element:
    data = SubElement(parent, "data", key=key)
    data.text = text
    return data


def _signature(node: Operation) -> str:
    dims = dims_of(node)
    if node.dtype is None:
        return "no value"
    if not dims:
        return f"{node.dtype} {'?' if dims is None else 'scalar'}"
    return f"{node.dtype} [{','.join('?' if size is None else str(size) for size in dims)}]"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    text = np.array2string(np.asarray(value), separator=", ", threshold=_ELEMENTS_SHOWN)
    return " ".join(text.split())


def _writable(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)


hooks.functions["write_graphml"] = Graphml().serialize
