"""A graph into a file, in a format chosen by name or by extension."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._formats.disk import PathLike, as_path, reporting, write_files
from tensorstream_jax._formats.graphml import Graphml
from tensorstream_jax._formats.tensorflow.files import Pbtext
from tensorstream_jax._formats.yaml_graph.serializer import Yaml
from tensorstream_jax._graph.graph import Graph

GRAPH_DEF_SUFFIXES = (".pbtxt", ".pbtext", ".pb", ".proto")
WRITERS: dict[str, Callable[[PathLike, Graph], None]] = {
    **dict.fromkeys((".yaml", ".yml"), Yaml().serialize),
    **dict.fromkeys(GRAPH_DEF_SUFFIXES, Pbtext().serialize),
    ".graphml": Graphml().serialize,
}

_SERIALIZERS: dict[str, type] = {"yaml": Yaml, "pbtext": Pbtext}


def write_graph(
    graph: Graph,
    path: PathLike,
    filename: PathLike,
    as_text: bool = True,
    serializer: str | type = "yaml",
) -> str:
    """Write `graph` to `filename` in the folder `path`, which is made, and return the text.

    `serializer` is `"yaml"`, `"pbtext"`, or a class with `get_string`. `as_text` must be true.
    """
    if not as_text:
        raise errors.NotImplementedError("write_graph writes only text; as_text must be True")
    chosen: Any = _SERIALIZERS.get(serializer) if isinstance(serializer, str) else serializer
    if not isinstance(chosen, type) or not hasattr(chosen, "get_string"):
        names = ", ".join(map(repr, _SERIALIZERS))
        raise errors.ValueError(f"serializer must be {names} or a class, not {serializer!r}")
    text: str = chosen().get_string(graph)
    target = as_path(path) / as_path(filename)
    with reporting("make the folder", target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
    write_files({target: [text.encode()]})
    return text
