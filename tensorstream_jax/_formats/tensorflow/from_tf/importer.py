"""Adding the nodes of a GraphDef to a graph, under their names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorstream_jax._core.names import FreeNames, join
from tensorstream_jax._formats.tensorflow.from_tf.bodies import Body, File
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.wiring import Edge
from tensorstream_jax._graph.graph import Graph, builder_of
from tensorstream_jax._graph.nodes import Operation, warn
from tensorstream_jax._graph.tensor import node_def, redefine


class Imported(NamedTuple):
    """What became of a GraphDef's nodes, by the names that they have in it.

    Attributes:
        outputs: Each node's outputs; for one that has none, the op itself.
        failing: Why a node cannot run, or one that it depends on.
        causes: Of the nodes that are unsupported themselves, each cause once.
    """

    outputs: Mapping[str, Sequence[Operation]]
    failing: Mapping[str, str]
    causes: Sequence[str]

    def warn(self, source: str) -> None:
        if self.causes:
            warn(f"some nodes of {source} will fail if run: {'; '.join(self.causes)}")


def import_graph(message: Message, source: str) -> Graph:
    """A new graph with a node of the same name for each of the message's."""
    graph = Graph()
    import_into(graph, message, source, collects=True).warn(source)
    return graph


def import_into(
    graph: Graph,
    message: Message,
    source: str,
    prefix: str = "",
    input_map: Mapping[Edge, Operation] | None = None,
    collects: bool = False,
) -> Imported:
    """Add the message's nodes to a graph or, if this raises, none.

    Args:
        graph: Its control dependencies and device apply, but not its name scope.
        message: A GraphDef.
        source: What errors call it.
        prefix: The scope of the new nodes. A name that the graph has already is numbered.
        input_map: The nodes that take the place of edges.
        collects: Whether variables join the standard collections.
    """
    builder, made = builder_of(graph), list[Operation]()
    names = _new_names(graph, [node.name for node in message.node], prefix)
    functions = {function.signature.name: function for function in message.library.function}
    file = File(graph, source, message.versions.producer, functions, collects)
    body = Body(file, message.node, names, input_map or {})
    try:
        with graph.as_default(), builder.recording(made):
            body.build()
    except BaseException:
        for variable in file.storage.values():
            del builder.variables[variable.options["var_name"]]
        raise
    finally:
        for node in made:
            del graph.nodes[node.name]
    given = {
        node: f"{names[name]}:{index}" if index else names[name]
        for name, nodes in body.named.items()
        for index, node in enumerate(nodes)
    }
    free = FreeNames([*graph.nodes, *given.values()])
    for node in made:
        node.name = given.get(node) or free.new(node.name)
        redefine(node, node_def(node)._replace(given_name=node.name, internal=node not in given))
        graph.nodes[node.name] = node
    builder.imported_types.update((node, "") for node in made if node not in given)
    builder.imported_types.update((out, n.op) for n in message.node for out in body.named[n.name])
    return Imported(body.named, body.failing, list(file.causes))


def _new_names(graph: Graph, names: Sequence[str], prefix: str) -> dict[str, str]:
    taken = {*graph.nodes, *builder_of(graph).variables}
    wanted = {name: join(prefix, name) for name in names}
    free = FreeNames([*taken, *wanted.values()])
    return {name: free.new(path) if path in taken else path for name, path in wanted.items()}
