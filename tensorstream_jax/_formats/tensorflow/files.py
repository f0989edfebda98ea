"""TensorFlow's GraphDef, as text and in binary."""

from collections.abc import Iterable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats import disk
from tensorstream_jax._formats.disk import PathLike
from tensorstream_jax._formats.tensorflow.from_tf.importer import import_graph
from tensorstream_jax._formats.tensorflow.graphdef import messages, trees
from tensorstream_jax._formats.tensorflow.to_tf.exporter import export_graph
from tensorstream_jax._graph import hooks
from tensorstream_jax._graph.graph import Graph, unviewed
from tensorstream_jax._graph.tensor import Tensor

_UNNAMED = "the GraphDef"


class Pbtext:
    """Writes a graph as a TensorFlow GraphDef.

    Nodes that TensorFlow has no ops for, such as `gradients`, are left out with a warning, and so
    is what depends on them. To ask for one of them, as the tensor or in `graph_keys`, is an error.
    """

    def get_string(
        self,
        tensor_or_graph: Tensor | Graph,
        session: Any = None,
        graph_keys: Iterable[str] | None = None,
    ) -> str:
        """The text of a graph, or of a tensor's graph.

        `graph_keys` names the nodes to keep, with all that they need. `session` has no effect.
        """
        return messages.to_text(_export(tensor_or_graph, graph_keys))

    def serialize(
        self,
        filename: PathLike,
        tensor: Tensor | Graph,
        session: Any = None,
        graph_keys: Iterable[str] | None = None,
    ) -> None:
        """Write what `get_string` gives to a file; in binary if its name ends in `.pb`."""
        path, message = disk.as_path(filename), _export(tensor, graph_keys)
        binary = path.suffix.lower() == ".pb"
        content = messages.to_binary(message) if binary else messages.to_text(message).encode()
        disk.write_files({path: [content]})


class Protobuf:
    """Reads a GraphDef as plain lists and dicts. `Graph.parse_from_string` makes a graph of one."""

    def load(self, pbfile: PathLike) -> list[dict[str, Any]]:
        """What `load_from_string` gives for the contents of a file."""
        return trees.to_tree(_read(pbfile))

    def load_from_string(self, buffer: str | bytes) -> list[dict[str, Any]]:
        """A dict for each node, and one for the versions. Scalars are strings, shapes int lists."""
        return trees.to_tree(messages.parse(buffer, _UNNAMED))

    def parse_value(self, value_node: dict[str, Any]) -> Any:
        """The array for an attribute's `{"tensor": ...}`."""
        return trees.tensor_value(value_node)


def read_graph_def(path: PathLike) -> Graph:
    """A new graph from a file in either form."""
    return import_graph(_read(path), str(path))


def _read(path: PathLike) -> messages.Message:
    return messages.parse(disk.read_bytes(disk.as_path(path)), str(path))


def _export(subject: Tensor | Graph, graph_keys: Iterable[str] | None) -> messages.Message:
    if not isinstance(subject := unviewed(subject), Tensor | Graph):
        raise errors.TypeError(f"expected a graph or a tensor, not {subject!r}")
    graph = subject if isinstance(subject, Graph) else subject.graph
    if graph_keys is None:
        asked = [subject.op] if isinstance(subject, Tensor) else []
        return export_graph(graph, graph.nodes.values(), asked)
    names = [graph_keys] if isinstance(graph_keys, str) else graph_keys
    asked = [graph.get_tensor_by_name(name).op for name in names]
    return export_graph(graph, asked, asked)


@hooks.provide
def graph_def_text(graph: Graph) -> str:
    return Pbtext().get_string(graph)


@hooks.provide
def parse_graph_def(buffer: str | bytes) -> Graph:
    return import_graph(messages.parse(buffer, _UNNAMED), _UNNAMED)
