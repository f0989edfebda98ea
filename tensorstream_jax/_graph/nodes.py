"""The nodes of a graph."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Kind, OpDef, Spec
from tensorstream_jax._graph.tensor import Tensor

if TYPE_CHECKING:
    from tensorstream_jax._graph.graph import Graph
    from tensorstream_jax._graph.variable import Variable

E = TypeVar("E", bound=Exception)

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_FOLDABLE_KINDS = (Kind.CONSTANT, Kind.PURE, Kind.BRANCH, Kind.GRADIENT)


def users_line() -> tuple[str, int]:
    """The file and line of the innermost caller outside this package."""
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_PACKAGE_FOLDER) and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class Operation(Tensor):
    """A node of a graph, which also stands for its own output. Op functions make these."""

    __slots__ = (
        "_attrs",
        "_breakpoint",
        "_controls",
        "_device",
        "_given_name",
        "_graph",
        "_inputs",
        "_internal",
        "_is_const",
        "_op",
        "_random_position",
        "_source",
        "_spec",
        "_variable",
        "name",
    )

    def __init__(
        self,
        graph: Graph,
        op: OpDef,
        inputs: tuple[Operation, ...],
        attrs: Mapping[str, Any],
        spec: Spec,
    ) -> None:
        self._graph, self._op, self._inputs, self._attrs, self._spec = (
            graph,
            op,
            inputs,
            attrs,
            spec,
        )
        self.name = self._given_name = op.name
        self._controls: tuple[Operation, ...] = ()
        self._device = "default"
        self._internal = False
        self._source = users_line()
        self._is_const: bool = op.kind in _FOLDABLE_KINDS and all(node._is_const for node in inputs)
        self._breakpoint: Callable[..., object] | None = None
        self._variable: Variable | None = None  # Of a `variable_v2` node.
        self._random_position = 0  # Among the graph's random ops.

    @property
    def op(self) -> Operation:
        """This node itself."""
        return self

    @property
    def operation(self) -> str:
        """The op's name, such as `"mat_mul"`."""
        return self._op.name

    @property
    def inputs(self) -> list[Operation]:
        """The nodes whose values this one takes."""
        return list(self._inputs)

    @property
    def control_inputs(self) -> list[Operation]:
        """The nodes that run before this one without giving it a value."""
        return list(self._controls)

    @property
    def options(self) -> dict[str, Any]:
        """The op's attributes."""
        attrs = self._attrs.items()
        return {key: list(value) if isinstance(value, tuple) else value for key, value in attrs}

    @property
    def const_value(self) -> Any:
        """The value, if it is known without running; else `None`."""
        return None if self._spec.value is None else to_result(self._spec.value)

    def run(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """The same as `eval`."""
        return self.eval(feed_dict)

    def to_h(self) -> dict[str, Any]:
        """The op's name, the node's name, its dtype, its inputs' names and its attributes."""
        return {
            "op": self.operation,
            "name": self.name,
            "data_type": self.dtype,
            "inputs": [node.name for node in self._inputs],
            "attrs": self.options,
        }

    def _blame(self, error: E) -> E:
        """`error` again, naming this node and the line that made it."""
        name = self._variable.name if self._variable is not None else self.name
        return type(error)(f"{error} (in {self.operation} {name!r}, made at {self.source})")


class Constant(Operation):
    """A node with a fixed value. `constant` makes these."""

    __slots__ = ()

    @property
    def value(self) -> Any:
        """The value, as `run` gives it."""
        return self.const_value

    @property
    def options(self) -> dict[str, Any]:
        """The value, dtype and shape."""
        return {"value": self.value, "data_type": self.dtype, "shape": self.shape.shape}


class Placeholder(Operation):
    """A node whose value is fed to each run. `placeholder` makes these."""

    __slots__ = ()


def ancestry(roots: Iterable[Operation], given: Container[Operation] = ()) -> set[Operation]:
    """`roots` and all that they need beyond the `given` nodes."""
    pending, found = list(roots), set()
    while pending:
        node = pending.pop()
        if node not in found and node not in given:
            found.add(node)
            pending += (*node._controls, *node._inputs)
    return found


def in_graph_order(nodes: set[Operation]) -> list[Operation]:
    """Nodes of one graph as they were made, and so with inputs first."""
    made = next(iter(nodes))._graph.nodes.values() if nodes else ()
    return [node for node in made if node in nodes]


def final_nodes(nodes: Collection[Operation]) -> list[Operation]:
    """Those of `nodes` on which none of the others depends."""
    used = {item for node in nodes for item in (*node._inputs, *node._controls)}
    return [node for node in nodes if node not in used]
