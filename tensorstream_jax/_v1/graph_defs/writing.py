"""A graph as a GraphDef, and that as a file."""

import os
from typing import Any

from tensorstream_jax._formats import disk
from tensorstream_jax._formats.tensorflow.graphdef import messages
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape
from tensorstream_jax._formats.tensorflow.to_tf.table import spells
from tensorstream_jax._formats.tensorflow.to_tf.whole import export_whole
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._v1.core.conversion import unwrap
from tensorstream_jax._v1.graph_defs.messages import as_graph_def
from tensorstream_jax._v1.saving.failures import as_file_errors

__all__ = ["write_graph"]


@spells("iterator_get_next")
def _next_element(w: Writer, node: Operation, *_: Ref, **__: Any) -> Ref:
    """A file holds no dataset, so whoever loads it feeds the elements or maps them."""
    return w("Placeholder", dtype=node.dtype, shape=Shape(dims_of(node)))


@hooks.provide
def graph_def_of(graph: Graph, add_shapes: bool = False) -> messages.Message:
    return export_whole(graph, add_shapes)


def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    given = unwrap(graph_or_graph_def)
    message = graph_def_of(given) if isinstance(given, Graph) else as_graph_def(given, "the graph")
    content = messages.to_text(message).encode() if as_text else messages.to_binary(message)
    with as_file_errors():
        with disk.reporting("make", folder := disk.as_path(logdir)):
            folder.mkdir(parents=True, exist_ok=True)
        disk.write_files({folder / name: [content]})
    return os.path.join(os.fsdecode(logdir), name)
