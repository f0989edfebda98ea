"""Writing a graph, with its collections, for `import_meta_graph`."""

import os
from collections.abc import Iterable
from typing import Any

from tensorstream_jax._formats import disk
from tensorstream_jax._formats.checkpoint.meta_graph import meta_graph_text
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._v1.core.calls import unsupported
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.saving.failures import as_file_errors

__all__ = ["export_meta_graph"]


class ExportedGraph:
    """What stands for a `MetaGraphDef`: the content of a `.meta` file, which is YAML."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def SerializeToString(self) -> bytes:
        return self._content


def export_meta_graph(
    filename: Any = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Any = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> ExportedGraph:
    given = {"meta_info_def": meta_info_def, "graph_def": graph_def, "export_scope": export_scope}
    unsupported("export_meta_graph", **given, **kwargs)
    own = Graph.get_default_graph() if graph is None else unwrap(graph)
    keys = None if collection_list is None else set(collection_list)
    content = meta_graph_text(own, saver_def, keys, clear_devices)
    if filename:
        path = disk.as_path(filename)
        with as_file_errors(), disk.reporting("write", path):
            os.makedirs(path.parent, exist_ok=True)
            disk.write_files({path: [content]})
    return ExportedGraph(content)
