"""The nodes of a graph."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from tensorstream_jax._core.dtypes import is_number
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import OpDef, Spec
from tensorstream_jax._core.support import reworded
from tensorstream_jax._graph.tensor import Tensor, node_def

if TYPE_CHECKING:
    from tensorstream_jax._graph.graph import GraphBuilder


# A graph with a node in this collection has all its runs checked for NaN and infinity.
NUMERIC_CHECKS = "_numeric_checks"

_WARNED: dict[str, dict[Any, Any]] = {}
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_line() -> tuple[str, int]:
    """The file and line of the innermost caller outside this package."""
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_PACKAGE_FOLDER) and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def warn(text: str) -> None:
    """Warn at the user's line; once for each, unless the filters say otherwise."""
    file, line = users_line()
    warnings.warn_explicit(text, UserWarning, file, line, registry=_WARNED.setdefault(file, {}))


class NodeDef(NamedTuple):
    """All that a node is, but for its unique name."""

    builder: GraphBuilder
    op: OpDef
    inputs: tuple[Operation, ...]
    attrs: Mapping[str, Any]
    spec: Spec
    controls: tuple[Operation, ...]
    device: str
    internal: bool
    source: tuple[str, int]
    given_name: str = ""
    is_const: bool = False
    breakpoint: Callable[..., object] | None = None
    random_position: int | None = None  # Among the graph's random ops.
    # Of a `variable_v2` node. One made eagerly is held only once a graph op uses it.
    variable: Any = None
    cell: Any = None
    slot: Any = None  # If an optimizer made the variable.


class Operation(Tensor):
    """A node of a graph, which also stands for its own output. Op functions make these."""

    __slots__ = ("_def", "name")

    def __init__(self, definition: NodeDef, name: str) -> None:
        self._def, self.name = definition, name

    def __getstate__(self) -> Any:
        """A node of the graph only names its builder, which holds all definitions in a flat list.

        Following inputs instead would recurse as deep as the graph is.
        """
        listed = self.graph.nodes.get(self.name) is self
        return self._def.builder, None if listed else (self._def, self.name)

    def __setstate__(self, state: Any) -> None:
        if state[1] is not None:
            self._def, self.name = state[1]

    def __copy__(self) -> Self:
        return self

    @property
    def op(self) -> Operation:
        """This node itself."""
        return self

    @property
    def operation(self) -> str:
        """The op's name, such as `"mat_mul"`."""
        return self._def.op.name

    @property
    def inputs(self) -> list[Operation]:
        """The nodes whose values this one takes."""
        return list(self._def.inputs)

    @property
    def control_inputs(self) -> list[Operation]:
        """The nodes that run before this one without giving it a value."""
        return list(self._def.controls)

    @property
    def options(self) -> dict[str, Any]:
        """The op's attributes."""
        attrs = self._def.attrs.items()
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
            "inputs": [node.name for node in self._def.inputs],
            "attrs": self.options,
        }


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


def blame(node: Operation, error: Exception) -> Exception:
    """`error` again, naming the node and the line that made it."""
    variable = node_def(node).variable
    name = node.name if variable is None else variable.name
    return reworded(error, f"{error} (in {node.operation} {name!r}, made at {node.source})")


def dependencies(node: Operation) -> Sequence[Operation]:
    definition = node_def(node)
    return (*definition.controls, *definition.inputs)


def post_order(
    roots: Iterable[Operation], needs: Callable[[Operation], Iterable[Operation]] = dependencies
) -> Iterator[Operation]:
    """`roots` and all that they need, in the order in which a run finishes them."""
    met: set[Operation] = set()
    # An explicit stack, since graphs can be far deeper than Python's.
    stack: list[tuple[Operation | None, Iterator[Operation]]] = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        node = next(pending, None)
        if node is None:
            stack.pop()
            if parent is not None:
                yield parent
        elif node not in met:
            met.add(node)
            stack.append((node, iter(needs(node))))


def ancestry(roots: Iterable[Operation], given: Container[Operation] = ()) -> set[Operation]:
    """`roots` and all that they need beyond the `given` nodes."""
    found = post_order(roots, lambda node: () if node in given else dependencies(node))
    return {node for node in found if node not in given}


def gradient_paths(targets: Iterable[Operation]) -> Iterator[Operation]:
    """The nodes from which a gradient could flow to `targets`, inputs first."""

    def smooth_inputs(node: Operation) -> list[Operation]:
        op = node_def(node).op
        if not (op.multiple or is_number(node.dtype)):
            return []
        return [item for position, item in enumerate(node.inputs) if op.passes_gradient(position)]

    return post_order(targets, smooth_inputs)


def rely_on_value(node: Operation) -> None:
    """Note that the graph is being built on a node's known value, which a feed would not reach."""

    def known_inputs(item: Operation) -> list[Operation]:
        return [other for other in item.inputs if node_def(other).spec.value is not None]

    cause = "its value was used to build the op at {}:{}".format(*users_line())
    node_def(node).builder.unfeedable.update(dict.fromkeys(post_order([node], known_inputs), cause))


def in_graph_order(nodes: set[Operation]) -> list[Operation]:
    """Nodes of one graph as they were made, and so with inputs first."""
    made = next(iter(nodes)).graph.nodes.values() if nodes else ()
    return [node for node in made if node in nodes]


def final_nodes(nodes: Collection[Operation]) -> list[Operation]:
    """Those of `nodes` on which none of the others depends."""
    used = {item for node in nodes for item in dependencies(node)}
    return [node for node in nodes if node not in used]
