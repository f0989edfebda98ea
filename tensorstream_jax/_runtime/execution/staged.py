"""The general way through a run: stage by stage, with the host's work in between."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._compiler.walk.values import (
    Argument,
    Event,
    HostRequest,
    InstructionError,
    fill,
)
from tensorstream_jax._core.literals import computed, to_host, to_result
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._core.support import REFUSALS, as_package_error
from tensorstream_jax._runtime.compilation.programs import CompiledStage, fingerprint
from tensorstream_jax._runtime.execution.bound_program import BoundProgram
from tensorstream_jax._runtime.storage.donation import DonatingFunction
from tensorstream_jax._runtime.storage.packing import updater


def result_of(value: Value, deliver: Callable[[Value], Any] = to_result) -> Any:
    if isinstance(value, tuple):
        return [result_of(item, deliver) for item in value]
    return None if value is None else deliver(value)


def play(events: Iterable[Event]) -> None:
    """Carry out the effects that happened, up to the first check that failed."""
    for event in events:
        if computed(event.happened):
            outcome = event.action(*map(result_of, event.values))
            if event.is_check:
                raise InstructionError(event.instruction, outcome)


class FastPath(NamedTuple):
    """All that a repeated run needs."""

    stage: Stage
    function: DonatingFunction
    cells: list[Cell]
    written: list[Cell]
    needs_x64: bool


class StagedRun:
    """One run. Making it runs all stages but the last, which changes nothing.

    Attributes:
        last: The last stage.
        is_direct: Whether that is also the first and takes no strings.
        fast_path: How to repeat the run, once it has been finished, if there is such a way.
    """

    def __init__(self, bound: BoundProgram, feeds: Sequence[Value], signature: Hashable) -> None:
        self._bound = bound
        self._arguments = bound.arguments(feeds)
        self._answers: dict[Hashable, Any] = {}
        path = bound.first_path(signature)
        while True:
            self.last = bound.program.stage(path, self._arguments, self._answers)
            if self.last.stage.request is None:
                break
            path += (self._answer(self.last, self.last.stage.request),)
        self.is_direct = not (self._answers or self.last.stage.texts)
        self.fast_path: FastPath | None = None

    def finish(self, in_place: bool) -> list[Any]:
        """Run the last stage, commit what it wrote, and return the fetched values."""
        bound, stage, arguments = self._bound, self.last.stage, self._arguments
        outputs = self._update_in_place() if in_place else None
        if outputs is None:
            arguments[: len(bound.cells)] = [cell.value for cell in bound.cells]
            outputs = self._compute(self.last)
            play(fill(stage.events, outputs, arguments))
            bound.commit(stage.written, fill(stage.stored, outputs, arguments))
        results = fill(stage.results, outputs, arguments)
        deliver = bound.delivery.lent if stage.lends_variables else bound.delivery.computed
        return [result_of(value, deliver) for value in results]

    def _update_in_place(self) -> list[Value] | None:
        """The outputs; None if a check failed, which it takes the full outputs to explain."""
        stage, bound = self.last.stage, self._bound
        if not (stage.written or stage.result_count or stage.has_checks):
            return []
        arguments = list(stage.for_device(self._arguments))
        packs = self.is_direct and not bound.placement.is_parallel
        function, cells = updater(self.last, bound.variables, arguments, packs)
        arguments[: len(cells)] = [cell.value for cell in cells]
        written = [cells[position] for position in function.written]
        outputs = function.call(arguments, written)
        # JAX may still be reading the feeds, which users are free to edit once `run` returns.
        jax.block_until_ready([cell.value for cell in written])
        if self.is_direct:
            self.fast_path = FastPath(stage, function, cells, written, stage.spec.plan.needs_x64)
        return None if stage.has_checks and to_host(outputs[-1]) else outputs

    def _compute(self, compiled: CompiledStage) -> list[Value]:
        if not compiled.stage.output_count:
            return []
        outputs: list[Value] = compiled.everything(*compiled.stage.for_device(self._arguments))
        jax.block_until_ready(outputs)
        return outputs

    def _answer(self, compiled: CompiledStage, request: HostRequest) -> Hashable:
        """Run a stage, and the host's part after it. Returns what tells the next stages apart."""
        stage, arguments = compiled.stage, self._arguments
        outputs = self._compute(compiled)
        events = fill(stage.events, outputs, arguments)
        if any(event.is_check and event.happened for event in events):
            play(events)
        try:
            answer = request.function(*map(np.asarray, fill(stage.results, outputs, arguments)))
        except REFUSALS as error:
            raise InstructionError(request.asker, as_package_error(error)) from None
        if request.static:
            self._answers[request.key] = np.array(answer)
            return fingerprint(self._answers[request.key])
        arrays, structure = jax.tree.flatten(answer)
        positions = range(len(arguments), len(arguments) + len(arrays))
        self._answers[request.key] = jax.tree.unflatten(structure, [Argument(i) for i in positions])
        arguments += map(np.asarray, arrays)
        return tuple(np.shape(array) for array in arrays)
