"""Adding a saved graph, ours or TensorFlow's, to the default one."""

import codecs
from collections.abc import Mapping
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.names import join
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.meta_graph import MetaGraph, SaverRecord, read_meta_graph
from tensorstream_jax._formats.checkpoint.meta_graph_def import read_meta_graph_def
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import variable_of
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.errors import StateError
from tensorstream_jax._v1.core.naming import ledger_of, unique_name
from tensorstream_jax._v1.saving.saver import Saver

__all__ = ["import_meta_graph"]


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    **kwargs: Any,
) -> Saver | None:
    unsupported("import_meta_graph", **kwargs)
    graph = Graph.get_default_graph()
    if graph.eager_execution or ledger_of(graph).is_finalized:
        raise StateError("nothing can be imported under eager execution, or into a finalized graph")
    meta = _read(meta_graph_or_file, clear_devices)
    scope = unique_name(graph, import_scope) if import_scope else graph.get_name_scope()
    counts = {key: len(members) for key, members in graph.collections.items()}
    nodes = meta.add_to(graph, scope)
    namesakes = _namesakes(graph, scope, nodes)
    for key, members in graph.collections.items():
        first = counts.get(key, 0)
        members[first:] = [_member(item, namesakes) for item in members[first:]]
    if meta.saver is not None:
        return _saver(graph, scope, meta.saver, nodes, namesakes)
    return Saver() if graph.get_collection(GraphKeys.GLOBAL_VARIABLES) else None


def _read(source: Any, clear_devices: bool) -> MetaGraph:
    if hasattr(source, "SerializeToString"):
        content, origin = source.SerializeToString(), "the meta graph"
    else:
        content, origin = disk.read_bytes(path := disk.as_path(source)), str(path)
    is_ours = content.removeprefix(codecs.BOM_UTF8).startswith(b"---")
    try:
        return (read_meta_graph if is_ours else read_meta_graph_def)(content, origin, clear_devices)
    except errors.NotImplementedError:
        raise
    except errors.ValueError as error:
        raise errors.OSError(str(error)) from None


def _namesakes(graph: Graph, scope: str, nodes: Mapping[str, Operation]) -> dict[Any, Tensor]:
    """For the nodes that had to be renamed, those that had their names.

    TensorFlow finds a file's collections and Saver by name, and programs that import a graph into
    the one that it was saved from rely on that.
    """
    found: dict[Any, Tensor] = {}
    for name, new in nodes.items():
        old = graph.nodes.get(join(scope, name), new)
        if old is not new and _signature(old) == _signature(new):
            found[_handle(new)] = _handle(old)
    return found


def _signature(node: Operation) -> object:
    return node.operation, node.dtype, dims_of(node)


def _handle(node: Operation) -> Tensor:
    variable = variable_of(node)
    return node if variable is None else variable


def _member(item: Any, namesakes: Mapping[Any, Tensor]) -> Any:
    if isinstance(item, Tensor):
        return namesakes.get(item, item)
    return item.encode() if isinstance(item, str) else item


def _saver(
    graph: Graph,
    scope: str,
    record: SaverRecord,
    nodes: Mapping[str, Operation],
    namesakes: Mapping[Any, Tensor],
) -> Saver:
    name = join(scope, record.name)
    variables = {key: _handle(nodes[node]) for key, node in record.variables.items()}
    if ledger_of(graph).names[name.lower()]:
        variables = {key: namesakes.get(item, item) for key, item in variables.items()}
    else:
        ledger_of(graph).names[name.lower()] = 1
    return Saver(
        variables,
        reshape=record.reshape,
        max_to_keep=record.max_to_keep,
        keep_checkpoint_every_n_hours=record.keep_checkpoint_every_n_hours,
        name=f"{name}/",
        allow_empty=True,
    )
