"""A node's ancestry as a formula, for debugging."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorstream_jax._core.registry import Kind

if TYPE_CHECKING:
    from tensorstream_jax._graph.nodes import Operation

_INFIX = {
    "add": " + ",
    "sub": " - ",
    "mul": " * ",
    "div": " / ",
    "mod": " % ",
    "pow": "^",
    "mat_mul": " @ ",
    "equal": " == ",
    "not_equal": " != ",
    "less": " < ",
    "less_equal": " <= ",
    "greater": " > ",
    "greater_equal": " >= ",
    "logical_and": " & ",
}
_DEEPEST = 200  # Keeps clear of Python's recursion limit.
_LONGEST_OPERAND = 2000  # Shared inputs can double a formula's length at every level.
_LARGEST_SHOWN_CONSTANT = 24


def formula(root: Operation, name_only: bool, max_depth: int) -> str:
    written: dict[tuple[Operation, int], str] = {}

    def operand(node: Operation, depth: int) -> str:
        if (node, depth) not in written:
            text = write(node, depth)
            written[node, depth] = text if len(text) <= _LONGEST_OPERAND else node.name
        return written[node, depth]

    def write(node: Operation, depth: int) -> str:
        kind, value = node._op.kind, node._spec.value
        if kind is Kind.VARIABLE:
            return str(node._attrs["var_name"])
        if kind is Kind.CONSTANT and value is not None and not name_only:
            shown = value.size <= _LARGEST_SHOWN_CONSTANT
            return str(value.astype(str).tolist()).replace("'", "") if shown else node.name
        if not node._inputs or depth <= 0:
            return node.name
        operands = [operand(item, depth - 1) for item in node._inputs]
        if node.operation in _INFIX:
            return f"({_INFIX[node.operation].join(operands)})"
        return f"{node.operation}({', '.join(operands)})"

    return write(root, min(max_depth, _DEEPEST))
