"""Adding the nodes of a YAML file to a graph: all of them, or none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.names import FreeNames, join
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._formats.disk import PathLike, as_path, read_bytes
from tensorstream_jax._formats.yaml_graph.drafts import Draft, Drafter
from tensorstream_jax._formats.yaml_graph.gem_variables import link_variables, slot_primaries
from tensorstream_jax._formats.yaml_graph.records import GraphFile, Header, Record, read_whole
from tensorstream_jax._formats.yaml_graph.truncation import warn_of_a_cut
from tensorstream_jax._graph.graph import Graph, builder_of, unviewed
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.slots import set_slot
from tensorstream_jax._graph.variable import add_variable, as_variable, set_initializer, variable_of

GRAPH_FILE, META_FILE = "model.yaml", "model.meta"  # In a Saver folder.


class YamlLoader:
    """Reads the YAML graphs that the gem, since 0.9.9, and this package write.

    A node or variable whose name is taken gets a numbered one. A file that cannot be loaded
    leaves the graph as it was.

    Attributes:
        graph: What is loaded into; by default the default graph at construction.
    """

    def __init__(self, graph: Graph | None = None) -> None:
        if not isinstance(graph := unviewed(graph), Graph | None):
            raise errors.TypeError(f"YamlLoader takes a graph, not {graph!r}; see load_from_file")
        self.graph = graph or Graph.get_default_graph()

    def load_from_file(self, filename: PathLike) -> Graph:
        """Add the nodes in a file to the graph, and return the graph."""
        path = as_path(filename)
        file = read_whole(read_bytes(path), str(filename))
        warn_of_a_cut(
            file, from_saver=path.name == GRAPH_FILE and path.with_name(META_FILE).exists()
        )
        return load(file, self.graph)

    def load_from_string(self, buffer: str | bytes) -> Graph:
        """Add the nodes in a YAML text to the graph, and return the graph."""
        if not isinstance(buffer, str | bytes):
            raise errors.TypeError(f"expected YAML text, not {buffer!r}; see load_from_file")
        file = read_whole(buffer, "<string>")
        warn_of_a_cut(file, from_saver=False)
        return load(file, self.graph)


def load(file: GraphFile, graph: Graph) -> Graph:
    add_nodes(file, graph)
    return graph


def add_nodes(file: GraphFile, graph: Graph, scope: str = "") -> dict[str, Operation]:
    """Returns the nodes, which go under `scope`, by their names in the file."""
    link_variables(file, graph)
    ordered = file.in_building_order(graph.nodes)
    drafter = _draft(file, ordered, graph)
    if file.header is None and _learn_variable_shapes(file, drafter.named):
        drafter = _draft(file, ordered, graph)
    _check_references(file, drafter.named)
    # Nothing can fail from here on.
    _commit(file, drafter, graph, scope)
    return {name: _node(draft) for name, draft in drafter.named.items()}


def _draft(file: GraphFile, ordered: list[Record], graph: Graph) -> Drafter:
    drafter = Drafter(file, graph)
    for record in ordered:
        drafter.add(record)
    return drafter


def _learn_variable_shapes(file: GraphFile, drafts: Mapping[str, Draft]) -> bool:
    """Fill in what the gem does not write from the initial values. Returns whether any was."""
    shapeless = [r for r in file.records.values() if r.op == "variable_v2"]
    shapeless = [record for record in shapeless if record.attrs.get("shape") is None]
    for variable in shapeless:
        if variable.initializer is not None and variable.initializer in drafts:
            variable.attrs["shape"] = drafts[variable.initializer].spec.dims
    for slot, primary in slot_primaries(file).items():
        if slot.attrs.get("shape") is None:
            slot.attrs["shape"] = primary.attrs.get("shape")
    return any(variable.attrs.get("shape") is not None for variable in shapeless)


def _check_references(file: GraphFile, drafts: Mapping[str, Draft]) -> None:
    for record in file.records.values():
        if record.initializer is not None and record.initializer not in drafts:
            cause = f"its initializer {record.initializer!r} is not in the file"
            raise file.error(record, cause, errors.KeyError)
    for key, members in file.header.collections.items() if file.header else ():
        for member in members:
            name = member.get("variable", member.get("node"))
            found = drafts.get(name) if isinstance(name, str) else None
            fits = found and ("variable" not in member or found.op.kind is Kind.VARIABLE)
            if not fits and "value" not in member:
                cause = f"the collection {key!r} lists {name!r}, which is not in the file"
                raise errors.KeyError(f"{file.origin}: {cause}")


def _commit(file: GraphFile, drafter: Drafter, graph: Graph, scope: str) -> None:
    collections = {key: len(members) for key, members in graph.collections.items()}
    builder = builder_of(graph)
    first_stream, node_names = builder.random_ops, _Renaming(scope, file.records, graph.nodes)
    variables = [draft for draft in drafter.drafts if draft.op.kind is Kind.VARIABLE]
    variable_names = _Renaming(scope, [v.attrs["var_name"] for v in variables], builder.variables)
    with builder.scopes.changed(name=""):
        for draft in drafter.drafts:
            record, inputs = draft.record, tuple(map(_node, draft.inputs))
            definition = builder.describe(draft.op, inputs, draft.attrs, draft.spec)._replace(
                controls=tuple(map(_node, draft.controls)),
                device=builder.scopes.device if record.device == "default" else record.device,
                internal=draft.helper or record.internal,
                source=(file.origin, record.line),
                random_position=None if record.stream is None else first_stream + record.stream,
            )
            if draft.helper:
                draft.node = builder.add(
                    definition, node_names.new(join(scope, f"{record.name}/{draft.op.name}"))
                )
            elif draft.op.kind is Kind.VARIABLE:
                attrs = {"var_name": variable_names.kept(draft.attrs["var_name"])}
                name, trainable = node_names.kept(record.name), record.attrs.get("trainable", True)
                draft.node = add_variable(definition._replace(attrs=attrs), name, trainable).op
            else:
                draft.node = builder.add(definition, node_names.kept(record.name))
    for draft in variables:
        if (initializer := draft.record.initializer) is not None:
            set_initializer(as_variable(draft.node), _node(drafter.named[initializer]))
    made = {draft.attrs["var_name"]: as_variable(draft.node) for draft in variables}
    for name, slot in drafter.slots.items():
        owner = slot.owner and made[slot.owner].name
        set_slot(made[name], slot._replace(optimizer=made[slot.optimizer].name, owner=owner))
    if file.header:
        # Making a variable has listed it, but the file's own collections are the truth.
        for key, members in graph.collections.items():
            del members[collections.get(key, 0) :]
        _apply_header(file.header, drafter.named, graph)


def _node(draft: Draft) -> Operation:
    assert draft.node is not None
    return draft.node


def _apply_header(header: Header, drafts: Mapping[str, Draft], graph: Graph) -> None:
    def member_of(fields: Mapping[str, Any]) -> Any:
        if "value" in fields:
            return fields["value"]
        if "variable" in fields:
            return variable_of(_node(drafts[fields["variable"]]))
        return _node(drafts[fields["node"]])

    if graph.random_seed is None and header.seed is not None:
        graph.random_seed = header.seed
    for key, members in header.collections.items():
        graph.collections.setdefault(key, []).extend(map(member_of, members))


class _Renaming(FreeNames):
    """Finds free names, without handing out one that a later node of the file will want."""

    def __init__(self, scope: str, wanted: Iterable[str], existing: Iterable[str]) -> None:
        self._scope, self._existing = scope, set(existing)
        super().__init__([*(join(scope, name) for name in wanted), *self._existing])

    def kept(self, name: str) -> str:
        name = join(self._scope, name)
        return self.new(name) if name in self._existing else name
