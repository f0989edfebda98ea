"""The `.meta` file beside a prefix: a YAML graph whose header also describes a Saver."""

import reprlib
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dims import element_count, merge
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.yaml_graph.loader import add_nodes
from tensorstream_jax._formats.yaml_graph.records import GraphFile, read_whole
from tensorstream_jax._formats.yaml_graph.serializer import document_of, entries_of
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Constant, Operation
from tensorstream_jax._graph.pretrained import nodes_without_pretrained
from tensorstream_jax._graph.tensor import dims_of, node_def, spec_of

_LARGEST_LISTED = 1024  # Larger constants are packed, which is far faster to read.


class SaverRecord(NamedTuple):
    """A Saver as a file has it. `variables` are the names of their nodes, by key."""

    name: str
    variables: dict[str, str]
    max_to_keep: int
    keep_checkpoint_every_n_hours: float
    reshape: bool


class MetaGraph(NamedTuple):
    """A file that has been read.

    Attributes:
        add_to: Adds the nodes and collections to a graph, under a scope. Returns the nodes by
            their names in the file.
    """

    add_to: Callable[[Graph, str], Mapping[str, Operation]]
    saver: SaverRecord | None


def meta_graph_text(
    graph: Graph,
    saver: SaverRecord | None,
    collections: Container[str] | None = None,
    clear_devices: bool = False,
) -> bytes:
    nodes = nodes_without_pretrained(graph)
    entries = entries_of(graph, nodes, True, filter(_is_large, nodes.values()))
    for entry in entries if clear_devices else ():
        entry.pop("device", None)
    if entries:
        header = entries[0]["graph"]
        header["shapes"] = {name: dims_of(n) for name, n in nodes.items() if _was_narrowed(n)}
        header["saver"] = saver and dict(zip(saver._fields, saver))
        if collections is not None:
            held = header["collections"].items()
            header["collections"] = {key: members for key, members in held if key in collections}
    return b"".join(document_of(entries))


def _is_large(node: Operation) -> bool:
    is_numbers = isinstance(node, Constant) and node.dtype != Types.string
    return is_numbers and (element_count(dims_of(node)) or 0) > _LARGEST_LISTED


def _was_narrowed(node: Operation) -> bool:
    """Whether more is known of its shape than its op can tell, as after `set_shape`."""
    own = node_def(node)
    if own.inputs and own.spec.value is None and own.spec.outputs is None:
        with suppress(errors.TensorStreamError):
            inferred = own.op.infer(list(map(spec_of, own.inputs)), own.attrs).dims
            return merge(inferred, own.spec.dims) != inferred
    return False


def read_meta_graph(content: bytes, origin: str, clear_devices: bool) -> MetaGraph:
    file = read_whole(content, origin)
    for record in file.records.values() if clear_devices else ():
        record.device = "default"
    fields = file.header and file.header.saver
    return MetaGraph(partial(add_nodes, file), _saver(file, fields) if fields else None)


def _saver(file: GraphFile, fields: Mapping[str, Any]) -> SaverRecord:
    with suppress(AttributeError, KeyError, TypeError):
        saver = SaverRecord(*(fields[key] for key in SaverRecord._fields))
        if all(file.records[name].op == "variable_v2" for name in saver.variables.values()):
            return saver
    raise errors.ValueError(f"{file.origin}: its saver is damaged: {reprlib.repr(fields)}")
