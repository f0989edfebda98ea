"""The general way through a run: stage by stage, with the host's work in between."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorstream_jax._compiler.tracing.interpreter import Outcome, interpret
from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._compiler.walk.events import play, result_of
from tensorstream_jax._compiler.walk.values import (
    Argument,
    Event,
    HostRequest,
    InstructionError,
    fill,
)
from tensorstream_jax._core.literals import computed, to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._core.support import REFUSALS, as_package_error
from tensorstream_jax._runtime.compilation.programs import CompiledStage, fingerprint
from tensorstream_jax._runtime.execution.bound_program import BoundProgram
from tensorstream_jax._runtime.execution.novelty import RunFacts
from tensorstream_jax._runtime.storage.donation import DonatingFunction
from tensorstream_jax._runtime.storage.packing import updater


class FastPath(NamedTuple):
    """All that a repeated run needs.

    Attributes:
        wears_out: Of a makeshift: counts a run, and says whether it is time for the proper code.
    """

    stage: Stage
    function: DonatingFunction
    cells: list[Cell]
    written: list[Cell]
    needs_x64: bool
    wears_out: Callable[[], bool] | None


class StagedRun:
    """One run. Nothing changes before its last stage.

    Attributes:
        fast_path: How to repeat the run, once it has been finished, if there is such a way.
    """

    def __init__(
        self, bound: BoundProgram, feeds: Sequence[Value], signature: Hashable, facts: RunFacts
    ) -> None:
        self._bound, self._facts, self._churn = bound, facts, bound.history.churn
        self._arguments, self._path = bound.arguments(feeds), bound.first_path(signature)
        self._given = tuple(self._arguments)
        self._answers: dict[Hashable, Any] = {}
        self._played = Counter[int]()  # How many effects of each instruction have had their turn.
        self._may_settle = self._churn.is_calm or not bound.placement.varies_effort
        self._is_novel = False
        self._wears_out: Callable[[], bool] | None = None
        self.fast_path: FastPath | None = None

    def finish(self, donate: bool) -> list[Any]:
        """Run all stages, commit what the last wrote, and return the fetched values."""
        bound, has_tried_host = self._bound, False
        if bound.program.spec.plan.calls_out_in_loops:
            return self._op_by_op()
        while True:
            shapes = self._facts.all_shapes()
            churns = not (self._may_settle or self._churn.has_settled(shapes))
            if (churns or bound.only_initialises) and not has_tried_host:
                has_tried_host = True
                if (results := self._on_host(shapes)) is not None:
                    return results
            compiled = self._next_stage(shapes, churns)
            if compiled.stage.request is None:
                return self._last_stage(compiled, donate)
            self._answer(compiled, compiled.stage.request)

    def _on_host(self, shapes: Hashable) -> list[Any] | None:
        bound = self._bound
        if (host := bound.host_walk()) is None:
            return None
        outcome = host.run(bound.program.spec, self._given, bound.placement.devices[0])
        if outcome is None:
            return None
        results = self._conclude(outcome)
        self._churn.charge(shapes, host.elements_per_op)
        return results

    def _op_by_op(self) -> list[Any]:
        """A stage for each pass of a loop would take time in the square of their number."""
        bound = self._bound
        with jax.default_device(bound.placement.devices[0]):
            outcome = interpret(bound.program.spec, self._given, observer=lambda *_: None)
        return self._conclude(outcome)

    def _conclude(self, outcome: Outcome) -> list[Any]:
        bound = self._bound
        # Copies, since a value may be a feed or a variable's array.
        results = result_of(tuple(outcome.results), lambda x: bound.delivery.computed(_copy(x)))
        play(outcome.events)
        bound.commit(outcome.stored, list(map(_copy, outcome.stored.values())))
        return list(results)

    def _play(self, events: Iterable[Event]) -> None:
        """Every stage reports the effects from the top, but each takes place once."""
        met = Counter[int]()
        for event in events:
            if computed(event.happened):
                met[event.instruction] += 1
                if event.is_check or met[event.instruction] > self._played[event.instruction]:
                    play([event])
        self._played |= met

    def _next_stage(self, shapes: Hashable, churns: bool) -> CompiledStage:
        churn = self._churn
        if churns:
            churn.note_trace(shapes)
        compiled = self._bound.program.stage(self._path, self._arguments, self._answers)
        work = compiled.work
        if churns and not compiled.is_quick:
            charge = functools.partial(churn.charge, shapes, work.elements / max(work.steps, 1))
            if not charge():
                self._wears_out = charge
                return compiled.quick
        elif not churn.has_settled(shapes):
            if not self._is_novel:
                churn.note_novel_run()
            self._is_novel = True
            churn.settle(shapes)
        self._facts.has_settled = churn.has_waited(shapes)
        return compiled

    def _last_stage(self, compiled: CompiledStage, donate: bool) -> list[Any]:
        bound, stage, arguments = self._bound, compiled.stage, self._arguments
        outputs = self._update_in_place(compiled) if donate and stage.updates_in_place else None
        if outputs is None:
            arguments[: len(bound.cells)] = [cell.value for cell in bound.cells]
            outputs = self._compute(compiled)
            self._play(fill(stage.events, outputs, arguments))
            bound.commit(stage.written, fill(stage.stored, outputs, arguments))
        results = fill(stage.results, outputs, arguments)
        deliver = bound.delivery.lent if stage.lends_variables else bound.delivery.computed
        return [result_of(value, deliver) for value in results]

    def _update_in_place(self, compiled: CompiledStage) -> list[Value] | None:
        """The outputs; None if a check failed, which it takes the full outputs to explain."""
        stage, bound = compiled.stage, self._bound
        if not (stage.written or stage.result_count or stage.has_checks):
            return []
        arguments = list(stage.for_device(self._arguments))
        is_direct = not (self._answers or stage.texts)
        packs = is_direct and not bound.placement.is_parallel
        step, keys = compiled.in_place, bound.resident_keys if is_direct else None
        if keys is not None:
            step, arguments[-1] = keys.around(step), keys.take()
        variables = dict(zip(bound.variables, bound.cells))
        function, cells = updater(compiled, step, variables, arguments, packs)
        arguments[: len(cells)] = [cell.value for cell in cells]
        written = [cells[position] for position in function.written]
        outputs = function.call(arguments, written)
        if keys is not None:
            keys.keep(outputs.pop())
        # JAX may still be reading the feeds, which users are free to edit once `run` returns.
        jax.block_until_ready([cell.value for cell in written])
        if is_direct:
            needs_x64 = stage.spec.plan.needs_x64
            self.fast_path = FastPath(stage, function, cells, written, needs_x64, self._wears_out)
        return None if stage.has_checks and to_host(outputs[-1]) else outputs

    def _compute(self, compiled: CompiledStage) -> list[Value]:
        if not compiled.stage.output_count:
            return []
        outputs: list[Value] = compiled.everything(*compiled.stage.for_device(self._arguments))
        jax.block_until_ready(outputs)
        return outputs

    def _answer(self, compiled: CompiledStage, request: HostRequest) -> None:
        """Run a stage, and the host's part after it."""
        stage, arguments = compiled.stage, self._arguments
        outputs = self._compute(compiled)
        events = fill(stage.events, outputs, arguments)
        if request.acts or any(event.is_check and event.happened for event in events):
            self._play(events)
        try:
            answer = request.function(*map(to_host, fill(stage.results, outputs, arguments)))
        except REFUSALS as error:
            raise InstructionError(request.asker, as_package_error(error)) from None
        mark = self._keep(request, answer)
        self._path += (mark,)
        self._facts.answers.append((request.asker, mark))
        if not request.is_choice:
            self._facts.sizes.append(mark)

    def _keep(self, request: HostRequest, answer: Any) -> Hashable:
        """Hand an answer to the next stages. Returns what tells those apart."""
        arguments = self._arguments
        if request.static:
            self._answers[request.key] = np.array(answer)
            return fingerprint(self._answers[request.key])
        arrays, structure = jax.tree.flatten(answer)
        positions = range(len(arguments), len(arguments) + len(arrays))
        self._answers[request.key] = jax.tree.unflatten(structure, [Argument(i) for i in positions])
        arguments += map(np.asarray, arrays)
        return tuple(np.shape(array) for array in arrays)


def _copy(value: Value) -> Value:
    return np.array(to_host(value))
