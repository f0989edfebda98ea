"""What stands for iterators in a graph. A session acts on these nodes around the engine's run.

The ops are not in the engine's table, so a Saver's graph has stand-ins for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tensorstream_jax import errors
from tensorstream_jax._core.registry import Kind, OpDef
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._ops.common.rules import always, from_attr
from tensorstream_jax._ops.control.plumbing import NO_VALUE
from tensorstream_jax._v1.data.pipelines import Pipeline


@dataclass(eq=False)
class Resource:
    """An iterator without its position, which is a session's.

    Attributes:
        one_shot: The pipeline that starts when the first element is wanted.
        handle: The string that names, in each run, the resource that this one stands for.
    """

    specs: Any
    one_shot: Pipeline | None = None
    handle: Operation | None = None


@dataclass(eq=False)
class Read:
    """One call of `get_next`, with a node for each component."""

    resource: Resource
    outputs: Sequence[Operation] = ()


@dataclass(eq=False)
class Start:
    """One initializer."""

    resource: Resource
    pipeline: Pipeline


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise errors.FailedPreconditionError(
        "only tf.Session.run of tensorstream_jax.compat.v1 advances an iterator; "
        "use that, or feed this tensor"
    )


GET_NEXT = OpDef(
    "iterator_get_next",
    _refuse,
    kind=Kind.HOST,
    dtype=from_attr("data_type"),
    shape=from_attr("shape"),
)
MAKE_ITERATOR = OpDef("make_iterator", always(None), opaque=True, **NO_VALUE)
