"""The table of spellings. An op without an entry is written as `op_types` declares."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.op_types import BY_OP
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import node_def

# `(writer, node, *inputs, **attrs)` to the result, or to a list of the outputs.
Spelling = Callable[..., Ref | list[Ref]]
S = TypeVar("S", bound=Spelling)

_SPELLINGS: dict[str, Spelling] = {}


def spells(*ops: str) -> Callable[[S], S]:
    def register(spelling: S) -> S:
        _SPELLINGS.update(dict.fromkeys(ops, spelling))
        return spelling

    return register


def is_spelled(op: str) -> bool:
    return op in _SPELLINGS or op in BY_OP


def spell(w: Writer, node: Operation, inputs: Sequence[Ref]) -> Ref | list[Ref]:
    return _SPELLINGS.get(node.operation, declared)(w, node, *inputs, **node_def(node).attrs)


def declared(w: Writer, node: Operation, *inputs: Any, **attrs: Any) -> Ref:
    """The op as the type that it declares."""
    signature, static = BY_OP[node.operation], node_def(node).op.static
    nested = [
        index(w, value)
        if item.dtype == "Tindices" or (position in static and item.dtype != "T")
        else value
        for position, (item, value) in enumerate(zip(signature.inputs, signature.nest(inputs)))
    ]
    given: dict[str, Any] = {theirs: attrs.get(ours) for theirs, ours in signature.attrs.items()}
    return w(signature.name, *nested, gives=node.dtype, **given)


def index(w: Writer, x: Any) -> Any:
    """`x` in one of the two dtypes that TensorFlow takes for sizes and indices."""
    return w.cast(x, Types.int32) if isinstance(x, Ref) and x.dtype != Types.int64 else x


def same_shape(*inputs: Ref) -> bool:
    dims = inputs[0].dims
    return dims is not None and None not in dims and all(x.dims == dims for x in inputs)


def broadcast_like(w: Writer, x: Ref, other: Ref) -> Ref:
    return x if same_shape(x, other) else w("BroadcastTo", x, w.shape(other))
