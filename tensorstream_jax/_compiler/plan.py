"""What some fetches need of a graph, as a plain value that can key a cache."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tensorstream_jax._core.dims import Dims
from tensorstream_jax._core.dtypes import WIDE, Types
from tensorstream_jax._core.registry import Kind, LoopLayout, OpDef


class Instruction(NamedTuple):
    """A node without its name, value or graph. Others are given by their index."""

    op: OpDef
    attrs: tuple[tuple[str, Any], ...]
    inputs: tuple[int, ...]
    controls: tuple[int, ...]
    dtype: Types | None
    dims: Dims  # Of a source; others follow from those.
    device: str = "default"
    breakpoint: Callable[..., object] | None = None
    checked: bool = False  # For NaN and infinity.

    def attr(self, name: str) -> Any:
        return dict(self.attrs).get(name)

    def loop_layout(self) -> LoopLayout:
        return LoopLayout.of(self.inputs, self.attr("layout"))

    def gradient_parts(self) -> tuple[Sequence[int], Sequence[int], frozenset[int]]:
        """The targets, the sources, and what is held constant."""
        start, end = self.attr("targets"), self.attr("targets") + self.attr("sources")
        return self.inputs[:start], self.inputs[start:end], frozenset(self.inputs[end:])

    def strict_inputs(self) -> Sequence[int]:
        """The inputs that are computed whenever this instruction is."""
        op = self.op
        if op.kind is Kind.BRANCH or op.kind is Kind.RECOMPUTED:
            return self.inputs[:1]
        if op.kind is Kind.GRADIENT:
            return self.inputs[: self.attr("targets") + self.attr("sources")]
        if op.kind is Kind.LOOP:
            loop = self.loop_layout()
            return [*loop.initial, *loop.sequences, *loop.captured]
        return self.inputs[0 if op.reads_first else op.written(len(self.inputs)) :]


class Plan:
    """Instructions, inputs first, and which of them are fetched.

    Graphs that differ only in names, constant values and which variables they use give equal
    plans, and so can share compiled code.
    """

    def __init__(self, instructions: Sequence[Instruction], fetches: Sequence[int]) -> None:
        self.instructions, self.fetches = tuple(instructions), tuple(fetches)
        self._key = self.instructions, self.fetches
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._key == other._key

    def __getitem__(self, index: int) -> Instruction:
        return self.instructions[index]

    def of_kind(self, kind: Kind) -> list[int]:
        return self._by_kind.get(kind, [])

    @cached_property
    def _by_kind(self) -> dict[Kind, list[int]]:
        groups: dict[Kind, list[int]] = {}
        for index, instruction in enumerate(self.instructions):
            groups.setdefault(instruction.op.kind, []).append(index)
        return groups

    @cached_property
    def has_text(self) -> bool:
        return any(instruction.dtype == Types.string for instruction in self.instructions)

    @cached_property
    def calls_out(self) -> frozenset[int]:
        """The instructions that run a user's function on the host."""
        return frozenset(i for i in self.of_kind(Kind.HOST) if self[i].op.has_effect)

    @cached_property
    def calls_out_in_loops(self) -> bool:
        def inner(loop: int) -> set[int]:
            layout = self[loop].loop_layout()
            results = (*layout.updated, *layout.stacked, *layout.condition)
            return self._ancestry(results, given=layout.captured)

        calls = self.calls_out
        return bool(calls) and any(calls & inner(loop) for loop in self.of_kind(Kind.LOOP))

    @cached_property
    def recomputed(self) -> dict[int, set[int]]:
        """For each instruction that ends a recomputed part, the instructions of that part."""
        return {
            end: self._ancestry(self[end].inputs[:1], given=self[end].inputs[1:])
            for end in self.of_kind(Kind.RECOMPUTED)
        }

    def _ancestry(self, roots: Sequence[int], given: Sequence[int]) -> set[int]:
        """`roots` and all that they need beyond the `given` instructions."""
        stack, found, outside = list(roots), set[int](), set(given)
        while stack:
            if (index := stack.pop()) not in found and index not in outside:
                found.add(index)
                stack += (*self[index].inputs, *self[index].controls)
        return found

    @cached_property
    def slow_in_cpu_loops(self) -> bool:
        return any(instruction.op.slow_in_cpu_loops for instruction in self.instructions)

    @cached_property
    def needs_x64(self) -> bool:
        """Whether 64-bit types occur. Gradients of integers pass through float64."""
        gradient_inputs = (i for g in self.of_kind(Kind.GRADIENT) for i in self[g].inputs)
        return any(instruction.dtype in WIDE for instruction in self.instructions) or any(
            (dtype := self.instructions[index].dtype) and dtype.is_integer
            for index in gradient_inputs
        )
