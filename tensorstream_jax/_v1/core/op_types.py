"""What TensorFlow would call the type of a node."""

from tensorstream_jax._formats.tensorflow.op_types import TYPES, tensorflow_type
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._v1.core.naming import ledger_of

# Our ops that no row of the table of types names, and whose own name does not tell either.
_TYPES = {
    "concat": "ConcatV2",
    "div": "RealDiv",
    "flow_group": "NoOp",
    "gather": "GatherV2",
    "index": "StridedSlice",
    "subscript": "StridedSlice",
    "argmax": "ArgMax",
    "argmin": "ArgMin",
    "case": "Merge",
    "case_n": "Merge",
    "conv2d_transpose": "Conv2DBackpropInput",
}


def note_type(node: Operation, default_name: str) -> None:
    """Most of TensorFlow's functions name their node after its type, which ours may be part of."""
    if default_name in TYPES and default_name != "Add":
        ledger_of(node.graph).op_types[node] = default_name


def type_of(node: Operation) -> str:
    if noted := builder_of(node.graph).imported_types.get(node) or ledger_of(
        node.graph
    ).op_types.get(node):
        return noted
    op = (node.inputs[0] if node.operation == "output" else node).operation
    return _TYPES.get(op) or tensorflow_type(op) or op.title().replace("_", "")
