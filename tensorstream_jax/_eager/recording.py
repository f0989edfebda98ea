"""What a tape keeps of eager calls, and the call that differentiates them.

Calls are copied into one growing plan. A derivative is that plan with a `gradients` instruction at
its end, and is itself a call, which the tapes around it record in turn.
"""

import threading
from collections.abc import Sequence

from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._core.dtypes import is_number
from tensorstream_jax._core.registry import OPS, Value
from tensorstream_jax._eager.calls import (
    Call,
    Input,
    Read,
    Several,
    op_instruction,
    renumbered,
    source_instruction,
)
from tensorstream_jax._graph.handle import TensorHandle, copy_of
from tensorstream_jax._graph.tensor import Tensor, spec_of
from tensorstream_jax._graph.variable import Variable, cell_of


class Record:
    """The calls through which a gradient could flow from a watched tensor.

    Attributes:
        places: For each tensor that a watched one influences, its instructions: one for a handle,
            and for a variable one each time it was read.
    """

    def __init__(self) -> None:
        self.places: dict[Tensor, list[int]] = {}
        self._instructions: list[Instruction] = []
        self._inputs: dict[int, Input] = {}
        self._copies: dict[Variable, tuple[Value, Read]] = {}

    def watch(self, tensor: TensorHandle | Variable) -> None:
        if tensor in self.places:
            return
        self.places[tensor] = []
        if isinstance(tensor, TensorHandle):
            # An outer tape replaces the placeholder, which therefore must not be tapped.
            fed = self._append(source_instruction("placeholder", spec_of(tensor)), tensor)
            self.places[tensor] = [
                self._append(op_instruction(OPS["identity"], [fed], tensor.dtype))
            ]

    def read(self, variable: Variable) -> Read:
        """The variable's value in a copy that outlives later updates; one copy for each value."""
        stored, known = cell_of(variable).value, self._copies.get(variable)
        if known is None or known[0] is not stored:
            known = self._copies[variable] = stored, Read(variable, copy_of(stored))
        return known[1]

    def add(self, call: Call, results: Sequence[TensorHandle]) -> None:
        influenced = self._influenced(call)
        if influenced.isdisjoint(call.plan.fetches):
            return
        indices: list[int] = []
        for index, instruction in enumerate(call.plan.instructions):
            given = call.inputs.get(index)
            if isinstance(given, TensorHandle) and index in influenced:
                indices += self.places[given]
                continue
            indices.append(self._append(renumbered(instruction, indices), given))
            if isinstance(given, Read) and index in influenced:
                self.places.setdefault(given.variable, []).append(indices[-1])
        for fetch, result in zip(call.plan.fetches, results):
            if fetch in influenced:
                self._place(result, indices[fetch])

    def derivative(
        self, targets: Sequence[Tensor], sources: Sequence[Tensor]
    ) -> tuple[Call, list[Tensor]]:
        """The call for the gradients in those of `sources` that reach a target, and those."""
        ends = [index for target in targets for index in self.places.get(target, ())]
        kept = {old: new for new, old in enumerate(self._ancestors(ends))}
        instructions = [renumbered(self._instructions[index], kept) for index in kept]
        taps = {s: [kept[i] for i in self.places.get(s, ()) if i in kept] for s in sources}
        taps = {source: indices for source, indices in taps.items() if indices}
        tapped = [index for indices in taps.values() for index in indices]

        def append(op: str, inputs: Sequence[int], like: int, **attrs: int) -> int:
            instructions.append(op_instruction(OPS[op], inputs, instructions[like].dtype, **attrs))
            return len(instructions) - 1

        fetches = []
        if tapped:
            inputs = [*(kept[index] for index in ends), *tapped]
            node = append("gradients", inputs, tapped[0], targets=len(ends), sources=len(tapped))
            grads = {tap: append("output", [node], tap, index=k) for k, tap in enumerate(tapped)}
            for indices in taps.values():
                fetches.append(append("add_n", [grads[tap] for tap in indices], indices[0]))
        given = {new: self._inputs[old] for old, new in kept.items() if old in self._inputs}
        return Call(Plan(instructions, fetches), given), list(taps)

    def _append(self, instruction: Instruction, given: Input | None = None) -> int:
        if given is not None:
            self._inputs[len(self._instructions)] = given
        self._instructions.append(instruction)
        return len(self._instructions) - 1

    def _place(self, result: TensorHandle, index: int) -> None:
        if isinstance(result, Several):
            for number, part in enumerate(result.parts):
                output = op_instruction(OPS["output"], [index], part.dtype, index=number)
                self._place(part, self._append(output))
        else:
            self.places[result] = [index]

    def _influenced(self, call: Call) -> set[int]:
        found = {index for index, given in call.inputs.items() if self._is_watched(given)}
        for index, instruction in enumerate(call.plan.instructions if found else ()):
            op = instruction.op
            flows = (
                i in found and op.passes_gradient(at) for at, i in enumerate(instruction.inputs)
            )
            if any(flows) and (op.multiple or is_number(instruction.dtype)):
                found.add(index)
        return found

    def _is_watched(self, given: Input) -> bool:
        if isinstance(given, Read):
            return given.variable.trainable or given.variable in self.places
        return isinstance(given, TensorHandle) and given in self.places

    def _ancestors(self, roots: Sequence[int]) -> list[int]:
        needed = set(roots)
        for index in range(max(roots, default=-1), -1, -1):
            if index in needed:
                needed.update(self._instructions[index].inputs, self._instructions[index].controls)
        return sorted(needed)


class _Active(threading.local):
    def __init__(self) -> None:
        self.records: list[Record] = []  # Of the open tapes, outermost first.


active = _Active()


def read(variable: Variable) -> Read:
    """What the variable holds, in a form that the open tapes can keep."""
    if active.records:
        return active.records[0].read(variable)
    return Read(variable, cell_of(variable).value)


def note(call: Call, results: Sequence[TensorHandle]) -> None:
    for record in active.records:
        record.add(call, results)
