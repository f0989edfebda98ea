"""Pruning a graph to what some fetches need, as a plain value that can key a cache."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import WIDE, Types
from tensorstream_jax._core.registry import OPS, Kind, LoopLayout, OpDef
from tensorstream_jax._graph.nodes import Operation

SOURCES = (Kind.CONSTANT, Kind.PLACEHOLDER, Kind.VARIABLE)


class Step(NamedTuple):
    """A node without its name, value or graph. Other steps are given by their index."""

    op: OpDef
    attrs: tuple[tuple[str, Any], ...]
    inputs: tuple[int, ...]
    controls: tuple[int, ...]
    dtype: Types | None
    dims: Dims  # Of a source; others follow from those.
    device: str = "default"
    breakpoint: Callable[..., object] | None = None

    def attr(self, name: str) -> Any:
        return dict(self.attrs).get(name)

    def loop_layout(self) -> LoopLayout:
        return LoopLayout.of(self.inputs, self.attr("layout"))

    def strict_inputs(self) -> Sequence[int]:
        """The inputs that are computed whenever this step is."""
        op = self.op
        if op.kind is Kind.BRANCH:
            return self.inputs[:1]
        if op.kind is Kind.GRADIENT:
            return self.inputs[: self.attr("targets") + self.attr("sources")]
        if op.kind is Kind.LOOP:
            loop = self.loop_layout()
            return [*loop.initial, *loop.sequences, *loop.captured]
        return self.inputs[0 if op.reads_first else op.written(len(self.inputs)) :]


class Plan:
    """Steps in an order in which inputs come first, and which of them are fetched.

    Graphs that differ only in names, constant values and which variables they use give equal
    plans, and so can share compiled code.
    """

    def __init__(self, steps: Sequence[Step], fetches: Sequence[int]) -> None:
        self.steps, self.fetches = tuple(steps), tuple(fetches)
        self._hash = hash((self.steps, self.fetches))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and (self.steps, self.fetches) == (
            other.steps,
            other.fetches,
        )

    def of_kind(self, kind: Kind) -> list[int]:
        return self._by_kind.get(kind, [])

    @cached_property
    def _by_kind(self) -> dict[Kind, list[int]]:
        groups: dict[Kind, list[int]] = {}
        for index, step in enumerate(self.steps):
            groups.setdefault(step.op.kind, []).append(index)
        return groups

    @cached_property
    def has_text(self) -> bool:
        return any(step.dtype == Types.string for step in self.steps)

    @cached_property
    def slow_in_cpu_loops(self) -> bool:
        return any(step.op.slow_in_cpu_loops for step in self.steps)

    @cached_property
    def needs_x64(self) -> bool:
        """Whether 64-bit types occur. Gradients of integers pass through float64."""
        gradient_inputs = (i for g in self.of_kind(Kind.GRADIENT) for i in self.steps[g].inputs)
        return any(step.dtype in WIDE for step in self.steps) or any(
            (dtype := self.steps[index].dtype) and dtype.is_integer for index in gradient_inputs
        )


def make_plan(
    fetches: Sequence[Operation],
    fed_tensors: Mapping[Operation, Operation],
    fed: Container[Operation] = (),
) -> tuple[Plan, list[Operation]]:
    """The plan for `fetches`, and the node behind each step.

    `fed_tensors` maps placeholders to the nodes that stand in for them. A placeholder's
    default stands in for it unless it is among the `fed`.
    """

    def stand_in(node: Operation) -> Operation | None:
        if node._op.kind is not Kind.PLACEHOLDER:
            return None
        return fed_tensors.get(node, node._inputs[0] if node._inputs and node not in fed else None)

    def needs(node: Operation) -> Iterator[Operation]:
        if node._op.kind is not Kind.PLACEHOLDER:
            return iter((*node._controls, *node._inputs))
        other = stand_in(node)
        return iter(() if other is None else (other,))

    indices: dict[Operation, int] = {}
    steps: list[Step] = []
    nodes: list[Operation] = []
    open_nodes: set[Operation] = set()
    # An explicit stack, since graphs can be far deeper than Python's.
    stack: list[tuple[Operation | None, Iterator[Operation]]] = [(None, iter(fetches))]
    while stack:
        parent, pending = stack[-1]
        node = next(pending, None)
        if node is None:
            stack.pop()
            if parent is not None:
                open_nodes.remove(parent)
                indices[parent] = len(steps)
                steps.append(_step(parent, indices, stand_in(parent)))
                nodes.append(parent)
        elif node in open_nodes:
            raise errors.ValueError(f"{node.name!r} depends on itself through a fed tensor")
        elif node not in indices:
            open_nodes.add(node)
            stack.append((node, needs(node)))
    return Plan(steps, [indices[node] for node in fetches]), nodes


def _step(node: Operation, indices: Mapping[Operation, int], fed: Operation | None) -> Step:
    op, spec, extras = node._op, node._spec, (node._device, node._breakpoint)
    if fed is not None:
        attrs = (("shape", spec.dims),)
        return Step(OPS["ensure_shape"], attrs, (indices[fed],), (), spec.dtype, None, *extras)
    if op.kind in SOURCES:
        return Step(op, (), (), (), spec.dtype, spec.dims, *extras)
    # A random op's seed reaches the program through its key.
    ignored = "seed" if op.kind is Kind.RANDOM else None
    return Step(
        op,
        tuple([item for item in node._attrs.items() if item[0] != ignored]),
        tuple([indices[item] for item in node._inputs]),
        tuple([indices[item] for item in node._controls]),
        spec.dtype,
        None,
        *extras,
    )
