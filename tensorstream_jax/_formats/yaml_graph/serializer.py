"""Writing a graph as YAML: the gem's format, with what it lacks in keys that it ignores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, element_count, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.names import FreeNames
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._core.support import logger
from tensorstream_jax._formats.disk import PathLike, as_path, write_files
from tensorstream_jax._formats.elements import stored_bytes
from tensorstream_jax._formats.yaml.reader import Symbol
from tensorstream_jax._formats.yaml.writer import Binary, Document
from tensorstream_jax._formats.yaml_graph.constants import MAX_ELEMENTS, is_too_large
from tensorstream_jax._formats.yaml_graph.gem_ops import ASSIGNMENTS, GEM_OPS
from tensorstream_jax._formats.yaml_graph.records import FORMAT_VERSION
from tensorstream_jax._formats.yaml_graph.unsaved import stand_in_for, why_unwritable
from tensorstream_jax._graph.graph import Graph, builder_of, unviewed
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.pretrained import nodes_without_pretrained
from tensorstream_jax._graph.tensor import Tensor, dims_of, node_def, spec_of
from tensorstream_jax._graph.variable import Variable, initializer_of, initializers_of, variable_of

Entry = dict[str, Any]

_LARGEST_LISTED_INITIAL_VALUE = 1_000_000  # Reading that many numbers takes a second.


class UnwritableNode(errors.ValueError):
    """A node holds or uses something that only this process has, such as a Python function."""


class Yaml:
    """Writes graphs in the format that `YamlLoader` and the gem read."""

    def get_string(
        self,
        tensor_or_graph: Tensor | Graph,
        session: Any = None,
        graph_keys: Iterable[str] | None = None,
    ) -> str:
        """The text of a graph. A tensor stands for its whole graph.

        `graph_keys` names the nodes to keep. `session` is not needed: values are not written.
        """
        return b"".join(graph_text(tensor_or_graph, graph_keys)).decode()

    def serialize(
        self,
        filename: PathLike,
        tensor: Tensor | Graph,
        session: Any = None,
        graph_keys: Iterable[str] | None = None,
    ) -> None:
        """Write `get_string` to a file, which is replaced whole or not at all."""
        write_files({as_path(filename): graph_text(tensor, graph_keys)})


def graph_text(
    subject: Tensor | Graph, graph_keys: Iterable[str] | None, *, stand_ins: bool = False
) -> Document:
    """With `stand_ins`, a node that cannot be written becomes one that raises if it runs."""
    subject = unviewed(subject)
    graph = subject.graph if isinstance(subject, Tensor) else subject
    if not isinstance(graph, Graph):
        raise errors.TypeError(f"expected a graph or a tensor, not {graph!r}")
    nodes = dict(graph.nodes)
    if graph_keys is not None:
        keys = [graph_keys] if isinstance(graph_keys, str) else graph_keys
        kept = {graph.get_tensor_by_name(key).op.name for key in keys}
        nodes = {name: node for name, node in nodes.items() if name in kept}
    return document_of(entries_of(graph, nodes, stand_ins))


def require_loadable_size(name: str, dims: Dims) -> None:
    if is_too_large(dims):
        raise UnwritableNode(
            f"cannot write {name!r}, of shape {show(dims)}: a constant in YAML may have at most "
            f"{MAX_ELEMENTS:,} elements; write a .pb file instead"
        )


def text_beside_checkpoint(graph: Graph) -> Document:
    """The text for a Saver folder, which has stand-ins, and packs huge initial values.

    The gem cannot use a packed value, but with the checkpoint at hand it does not need these.
    """
    initializers = set(initializers_of(graph))
    huge = {
        value
        for initializer in initializers
        for value in initializer.inputs
        if value.operation == "const"
        and value.dtype != Types.string
        and (element_count(dims_of(value)) or 0) > _LARGEST_LISTED_INITIAL_VALUE
    }
    for node in graph.nodes.values() if huge else ():
        if node not in initializers:
            huge.difference_update(node.inputs)
    nodes = nodes_without_pretrained(graph)
    huge.intersection_update(nodes.values())
    return document_of(entries_of(graph, nodes, True, huge))


def entries_of(
    graph: Graph, nodes: Mapping[str, Operation], stand_ins: bool, to_pack: Iterable[Operation] = ()
) -> list[Entry]:
    """The first has the header, as `graph`."""
    entries = {entry["name"]: entry for entry in _Entries(graph, nodes, stand_ins)}
    for node in to_pack:
        attrs = entries[node.name]["attrs"]
        attrs["value"] = Binary(partial(stored_bytes, attrs["value"]))
    if entries:
        next(iter(entries.values()))["graph"] = _header(graph, nodes, next(reversed(entries)))
    return list(entries.values())


def document_of(entries: Iterable[Entry]) -> Document:
    try:
        return Document(list(map(_with_symbols, entries)))
    except errors.ValueError as error:
        raise UnwritableNode(f"cannot write the graph: {error}") from None


class _Entries:
    """The entries for some nodes. The gem needs a few that our graphs do without."""

    def __init__(self, graph: Graph, nodes: Mapping[str, Operation], stand_ins: bool) -> None:
        self._nodes, self._names, self._stand_ins = nodes, FreeNames(graph.nodes), stand_ins

    def __iter__(self) -> Iterator[Entry]:
        for node in self._nodes.values():
            if cause := why_unwritable(node):
                yield self._stand_in(node, cause)
                continue
            entry = self._entry(node)
            if node.operation == "output":
                entry["op"], entry["extra_attrs"], entry["attrs"] = "index", entry["attrs"], {}
                yield self._last_input(entry, node_def(node).attrs["index"], [])
            elif node.operation == "strided_slice" and len(node.inputs) == 3:
                count = len(spec_of(node.inputs[1]).sizes() or ())
                yield self._last_input(entry, [1] * count, [count])
            elif node.operation in ("save_ts", "restore_ts"):
                yield from self._as_the_gems_saver(entry, node)
            yield from self._controlled(entry, node) if node.control_inputs else [entry]

    def _stand_in(self, node: Operation, cause: str) -> Entry:
        if not self._stand_ins:
            raise UnwritableNode(
                f"cannot write {node.operation} {node.name!r}, made at {node.source}: {cause}"
            )
        op, attrs = stand_in_for(node, cause)
        # The inputs tell whether the node is part of training.
        inputs = [item.name for item in node.inputs if not builder_of(node.graph).is_stale(item)]
        return {
            "op": op.name,
            "name": node.name,
            "data_type": _plain(node.dtype),
            **({"internal": True} if node.internal else {}),
            "attrs": {key: _plain(value) for key, value in attrs.items()},
            "inputs": inputs,
        }

    def _entry(self, node: Operation) -> Entry:
        op, variable = node.operation, variable_of(node)
        if node_def(node).op.kind is Kind.CONSTANT:
            require_loadable_size(node.name, dims_of(node))
        inputs, attrs = node.inputs, _attrs(node)
        if op in ASSIGNMENTS and len(inputs) == 2 and variable_of(inputs[0]) is not None:
            attrs["var_name"] = node_def(inputs.pop(0)).attrs["var_name"]
        entry: Entry = {"op": op, "name": node.name, "data_type": _plain(node.dtype)}
        if node.device != "default":
            entry["device"] = node.device
        if node.internal:
            entry["internal"] = True
        if node_def(node).op.kind is Kind.RANDOM:
            entry["stream"] = node_def(node).random_position
        initializer = None if variable is None else initializer_of(variable)
        if initializer is not None and initializer.op.name in self._nodes:
            entry["initializer"] = initializer.op.name
        if op in GEM_OPS and (extra := [key for key in attrs if key not in GEM_OPS[op].attrs]):
            entry["extra_attrs"] = {key: attrs.pop(key) for key in extra}
        return {**entry, "attrs": attrs, "inputs": [item.name for item in inputs]}

    def _name(self, user: Entry, role: str) -> str:
        return self._names.new(f"{user['name']}/{role}")

    def _last_input(
        self, user: Entry, value: Any, shape: list[int], dtype: Types = Types.int32
    ) -> Entry:
        name = self._name(user, "const")
        user["inputs"].append(name)
        attrs = {"value": value, "data_type": Symbol(f":{dtype}"), "shape": shape}
        return _for_gem("const", name, attrs, [])

    def _as_the_gems_saver(self, entry: Entry, node: Operation) -> Iterator[Entry]:
        """The attrs follow from the variables, which `restore_ts` takes by name."""
        entry.pop("extra_attrs", None)
        *leading, filename = node.inputs
        variables = [v for v in map(variable_of, leading) if v is not None]
        if node.operation == "restore_ts" and variables and len(variables) == len(leading):
            entry["inputs"] = [filename.name]
            for variable in variables:
                yield self._last_input(entry, variable.name, [], Types.string)

    def _controlled(self, entry: Entry, node: Operation) -> list[Entry]:
        """The gem's spelling of control inputs. The wrapper takes the name, as users fetch it."""
        controls = [control.name for control in node.control_inputs]
        bundle = _for_gem("no_op", self._name(entry, "control_inputs"), {}, controls)
        entry["name"] = self._name(entry, "controlled")
        return [bundle, entry, _for_gem("identity", node.name, {}, [entry["name"], bundle["name"]])]


def _for_gem(op: str, name: str, attrs: Entry, inputs: list[str]) -> Entry:
    return {"op": op, "name": name, "gem_only": True, "attrs": attrs, "inputs": inputs}


def _attrs(node: Operation) -> Entry:
    spec, attrs = spec_of(node), dict(node_def(node).attrs)
    if node_def(node).op.kind in (Kind.CONSTANT, Kind.VARIABLE):
        attrs.update(data_type=spec.dtype, shape=spec.dims)
    if (variable := variable_of(node)) is not None:
        attrs["trainable"] = variable.trainable
    attrs = {key: _plain(value) for key, value in attrs.items()}
    return {**attrs, "value": spec.value} if node_def(node).op.kind is Kind.CONSTANT else attrs


def _plain(attr: Any) -> Any:
    if isinstance(attr, Types):
        return Symbol(f":{attr}")
    return list(map(_plain, attr)) if isinstance(attr, tuple) else attr


def _header(graph: Graph, nodes: Mapping[str, Operation], last_node: str) -> Entry:
    collections: dict[str, list[Entry]] = {}
    for key, members in graph.collections.items():
        for member in members:
            if isinstance(member, Tensor):
                if nodes.get(member.op.name) is member.op:
                    kind = ":variable" if isinstance(member, Variable) else ":node"
                    collections.setdefault(str(key), []).append({Symbol(kind): member.op.name})
            elif isinstance(member, bool | int | float | str | bytes | None):
                collections.setdefault(str(key), []).append({Symbol(":value"): member})
            else:
                kind = type(member).__name__
                logger.warning("A %s in the collection %r is left out of the file.", kind, key)
    return {
        "format_version": FORMAT_VERSION,
        "last_node": last_node,
        "seed": graph.random_seed,
        "collections": collections,
    }


def _with_symbols(entry: Entry) -> Any:
    """An entry with symbols for keys. `:inputs` ends it, so that a cut anywhere is noticed."""

    def keyed(fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {Symbol(f":{key}"): value for key, value in fields.items()}

    inputs = entry.pop("inputs")
    fields = {key: keyed(value) for key, value in entry.items()}
    return keyed({**fields, "op": Symbol(f":{entry['op']}"), "inputs": inputs})
