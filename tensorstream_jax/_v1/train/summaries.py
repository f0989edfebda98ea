"""Summaries, whose tags are their TensorFlow names, and their writer."""

from collections.abc import Callable, Iterable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.names import join
from tensorstream_jax._graph.graph import Graph, GraphKeys, scopes_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._summary import ops, writer
from tensorstream_jax._summary.messages import clean_name, summary_class
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.deferred import deferred
from tensorstream_jax._v1.core.graphs import get_collection

__all__ = ["FileWriter", "Summary", "histogram", "image", "merge", "merge_all", "scalar"]

HistogramProto = deferred("HistogramProto", summary_class)
Summary = deferred("Summary", summary_class)
Summary.Value, Summary.Image = deferred("Value", summary_class), deferred("Image", summary_class)


def _tagged(make: Callable[..., Tensor], name: Any, family: str | None, *arguments: Any) -> Any:
    if not isinstance(name, str):
        raise errors.TypeError(f"a summary takes its name first, not {name!r}")
    return _under_tag(clean_name(join(family, name)), make, family, *arguments)


@op("summary")
def _under_tag(name: str, make: Callable[..., Tensor], family: str | None, *arguments: Any) -> Any:
    scopes = scopes_of(Graph.get_default_graph())
    with scopes.changed(name=join(family, scopes.name)):
        return make("" if scopes.name else name, *arguments)


def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Any:
    return _tagged(ops.scalar, name, family, tensor, collections)


def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Any:
    return _tagged(ops.histogram, name, family, values, collections)


def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Any = None, family: str | None = None
) -> Any:
    return _tagged(ops.image, name, family, tensor, max_outputs, collections)


@op("Merge", result="MergeSummary")
def merge(inputs: Iterable[Any], collections: Any = None, name: str | None = None) -> Any:
    return ops.merge(inputs, collections)


def merge_all(key: str = GraphKeys.SUMMARIES, scope: Any = None, name: str | None = None) -> Any:
    collected = get_collection(key, scope)
    return merge(collected, name=name) if collected else None


class FileWriter(writer.FileWriter):
    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        super().__init__(logdir, filename_suffix=filename_suffix)
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        given = graph_def if graph is None else graph
        if not hasattr(given, "SerializeToString"):
            return super().add_graph(given, global_step)
        event = self._event(global_step)
        event.graph_def = given.SerializeToString()
        return self._append(event)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Adds nothing, since a run records no metadata."""
