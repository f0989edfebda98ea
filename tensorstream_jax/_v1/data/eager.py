"""Iterating over a dataset under eager execution."""

from typing import Any, Self

from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.state.sources import constant
from tensorstream_jax._runtime.session import Session
from tensorstream_jax._v1.core.conversion import wrap
from tensorstream_jax._v1.core.errors import OutOfRangeError
from tensorstream_jax._v1.data import cursors
from tensorstream_jax._v1.data.pipelines import Context, Pipeline, as_array
from tensorstream_jax._v1.data.specs import Described, packed


class EagerIterator(Described):
    def __init__(self, pipeline: Pipeline) -> None:
        self.element_spec, inputs = pipeline.specs, pipeline.inputs
        values = dict(zip(inputs, map(as_array, _run(inputs, {}), inputs)))
        self._elements = cursors.each(pipeline.start(Context(_run, values)))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return packed(self.element_spec, [wrap(constant(x)) for x in next(self._elements)])

    next = __next__

    def get_next(self) -> Any:
        if (element := next(self, None)) is None:
            raise OutOfRangeError("End of sequence")
        return element


def _run(tensors: tuple[Tensor, ...], feed: dict[Any, Any]) -> Any:
    """In the engine's session, since eager variables keep their values in their graph."""
    return Session.default_session().run(list(tensors), feed_dict=feed)
