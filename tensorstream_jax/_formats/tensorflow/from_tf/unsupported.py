"""What stands in for a node that cannot be imported. It fails if run, but can be fed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, define
from tensorstream_jax._formats.tensorflow.graphdef import values
from tensorstream_jax._formats.tensorflow.graphdef.messages import Message
from tensorstream_jax._formats.tensorflow.graphdef.wiring import edges_of
from tensorstream_jax._formats.tensorflow.op_types import TYPES
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.nodes import Operation

_LOOP_PARTS = ("Enter", "RefEnter", "Exit", "NextIteration", "While", "StatelessWhile")
_DTYPE_LISTS = ("output_types", "component_types", "Tout")
_SHAPE_LISTS = ("output_shapes", "shapes")
_MOST_OUTPUTS = 1024


def _refuse(ctx: Lowering, cause: str, **_: Any) -> None:
    raise errors.NotImplementedError(cause)


define(
    "unsupported",
    _refuse,
    dtype=lambda data_type=None, **_: data_type,
    shape=lambda shape=None, **_: shape,
    differentiable=(),
)


def why_unknown(node: Message) -> str:
    if node.op in _LOOP_PARTS:
        return f"while loops ({node.op}) are not supported"
    if node.op.startswith("PyFunc") and "token" in node.attr:
        return f"the code of {values.read_attr(node.attr['token'])!r} is not in the file"
    return f"the op type {node.op} is not supported"


def stand_ins(node: Message, expected: Mapping[int, Types], cause: str) -> list[Operation]:
    """One for each output, as far as the node declares them or its users expect them."""
    dtypes = dict(expected)
    for index, number in enumerate(_listed(node, _DTYPE_LISTS, "type")):
        with suppress(errors.TensorStreamError):
            dtypes[index] = values.read_dtype(number)
    dims: dict[int, Dims] = dict(
        enumerate(map(values.read_shape, _listed(node, _SHAPE_LISTS, "shape")))
    )
    return [
        apply("unsupported", cause=cause, data_type=dtypes.get(index), shape=dims.get(index)).op
        for index in range(min(max(dtypes, default=0) + 1, _MOST_OUTPUTS))
    ]


def _listed(node: Message, keys: Iterable[str], kind: str) -> list[Any]:
    return [item for key in keys if key in node.attr for item in getattr(node.attr[key].list, kind)]


def expected_dtypes(nodes: Iterable[Message]) -> Mapping[str, Mapping[int, Types]]:
    """By node and output, the dtypes that the attrs of their users tell."""
    found: dict[str, dict[int, Types]] = defaultdict(dict)
    for node in nodes:
        if (signature := TYPES.get(node.op)) is None:
            continue
        taken = [edge for edge in edges_of(node) if edge.output is not None]
        with suppress(errors.TensorStreamError):
            for item, edge in signature.flatten(signature.nest(taken)):
                if item.fixed_dtype is not None:
                    found[edge.node][edge.output] = item.fixed_dtype
                elif item.dtype in node.attr and not item.mixed:
                    found[edge.node][edge.output] = values.read_dtype(node.attr[item.dtype].type)
    return found
