"""A node's ancestry as a formula, for debugging."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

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


class Node(Protocol):
    name: str

    @property
    def operation(self) -> str: ...
    @property
    def inputs(self) -> Sequence[Node]: ...
    @property
    def options(self) -> dict[str, Any]: ...


def formula(root: Node, name_only: bool, max_depth: int) -> str:
    written: dict[tuple[Node, int], str] = {}

    def operand(node: Node, depth: int) -> str:
        if (node, depth) not in written:
            text = write(node, depth)
            written[node, depth] = text if len(text) <= _LONGEST_OPERAND else node.name
        return written[node, depth]

    def write(node: Node, depth: int) -> str:
        if node.operation == "variable_v2":
            return str(node.options["var_name"])
        if node.operation == "const" and not name_only:
            value = np.asarray(node.options["value"])
            shown = value.size <= _LARGEST_SHOWN_CONSTANT
            return str(value.astype(str).tolist()).replace("'", "") if shown else node.name
        if not node.inputs or depth <= 0:
            return node.name
        operands = [operand(item, depth - 1) for item in node.inputs]
        if node.operation in _INFIX:
            return f"({_INFIX[node.operation].join(operands)})"
        return f"{node.operation}({', '.join(operands)})"

    return write(root, min(max_depth, _DEEPEST))
