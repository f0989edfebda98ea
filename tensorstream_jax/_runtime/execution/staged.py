"""The general way through a run: stage by stage, with the host's work in between."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax._compiler.lowering import as_package_error
from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._compiler.walk.values import Argument, Cut, Event, StepError, fill
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._runtime.compilation.programs import CompiledStage, fingerprint
from tensorstream_jax._runtime.storage.packing import Pack

if TYPE_CHECKING:
    from tensorstream_jax._runtime.execution.prepared_run import PreparedRun


def result_of(value: Value, deliver: Callable[[Value], Any] = to_result) -> Any:
    if isinstance(value, tuple):
        return [result_of(item, deliver) for item in value]
    return None if value is None else deliver(value)


def play(events: Iterable[Event]) -> None:
    """Carry out the effects that happened, up to the first check that failed."""
    for event in events:
        if event.happened:
            outcome = event.action(*map(result_of, event.values))
            if event.is_check:
                raise StepError(event.step, outcome)


class FastPath(NamedTuple):
    """All that a repeated run needs. `pack` stands in for some of the binding's cells."""

    stage: Stage
    jitted: Any
    cells: list[Cell]
    written: list[Cell]
    pack: Pack | None


class StagedRun:
    """One run. Making it runs all stages but the last, which changes nothing.

    Attributes:
        last: The last stage.
        is_direct: Whether that is also the first and takes no strings.
        shortcut: How to repeat the run, once it has been finished, if there is such a way.
    """

    def __init__(self, binding: PreparedRun, feeds: Sequence[Value], signature: Hashable) -> None:
        self._binding = binding
        self._arguments = binding.arguments(feeds)
        self._answers: dict[Hashable, Any] = {}
        path = binding.first_path(signature)
        while True:
            self.last = binding.program.stage(path, self._arguments, self._answers)
            if self.last.stage.cut is None:
                break
            path += (self._answer(self.last, self.last.stage.cut),)
        self.is_direct = not (self._answers or self.last.stage.takes_text)
        self.shortcut: FastPath | None = None

    def finish(self, in_place: bool) -> list[Any]:
        """Run the last stage, commit what it wrote, and return the fetched values."""
        binding, stage, arguments = self._binding, self.last.stage, self._arguments
        outputs = self._update_in_place() if in_place else None
        if outputs is None:
            arguments[: len(binding.cells)] = [cell.value for cell in binding.cells]
            outputs = self._compute(self.last)
            play(fill(stage.events, outputs, arguments))
            binding.commit(stage.written, fill(stage.stored, outputs, arguments))
        results = fill(stage.results, outputs, arguments)
        deliver = binding.deliver_copy if stage.lends_variables else binding.deliver
        return [result_of(value, deliver) for value in results]

    def _update_in_place(self) -> list[Value] | None:
        """The outputs; None if a check failed, which it takes the full outputs to explain."""
        stage, cells = self.last.stage, self._binding.cells
        if not (stage.written or stage.result_count or stage.has_checks):
            return []
        function, pack = self.last.in_place(), None
        if packed := self._binding.packed(stage) if self.is_direct else ():
            function = self.last.in_place(packed, [cells[i].value.shape for i in packed])
            pack = Pack.of([cells[position] for position in packed])
            pack.gather()
            cells = pack.substitute(cells, packed)
        arguments = [*(cell.value for cell in cells), *self._arguments[len(cells) :]]
        outputs = function(stage.for_device(arguments), cells)
        written = [cells[position] for position in function.written]
        # JAX may still be reading the feeds, which users are free to edit once `run` returns.
        jax.block_until_ready([cell.value for cell in written])
        if self.is_direct:
            self.shortcut = FastPath(stage, function.jitted, cells, written, pack)
        return None if stage.has_checks and np.asarray(outputs[-1]) else outputs

    def _compute(self, compiled: CompiledStage) -> list[Value]:
        if not compiled.stage.output_count:
            return []
        outputs: list[Value] = compiled.everything(*compiled.stage.for_device(self._arguments))
        jax.block_until_ready(outputs)
        return outputs

    def _answer(self, compiled: CompiledStage, cut: Cut) -> Hashable:
        """Run a stage, and the host's part after it. Returns what tells the next stages apart."""
        stage, arguments = compiled.stage, self._arguments
        outputs = self._compute(compiled)
        events = fill(stage.events, outputs, arguments)
        if any(event.is_check and event.happened for event in events):
            play(events)
        try:
            answer = cut.function(*map(np.asarray, fill(stage.results, outputs, arguments)))
        except Exception as error:
            raise StepError(cut.index, as_package_error(error)) from None
        if cut.static:
            self._answers[cut.key] = np.array(answer)
            return fingerprint(self._answers[cut.key])
        arrays, structure = jax.tree.flatten(answer)
        positions = range(len(arguments), len(arguments) + len(arrays))
        self._answers[cut.key] = jax.tree.unflatten(structure, [Argument(i) for i in positions])
        arguments += map(np.asarray, arrays)
        return tuple(np.shape(array) for array in arrays)
