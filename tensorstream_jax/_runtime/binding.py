"""A program tied to one graph's variables, constants and placeholders: one kind of `run`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, repeat, starmap
from typing import Any

import jax
import numpy as np

from tensorstream_jax._compiler.lowering import as_package_error
from tensorstream_jax._compiler.stage import Stage, new_values, standard_promotion
from tensorstream_jax._compiler.values import Argument, Cut, Event, Output, StepError, fill, is_text
from tensorstream_jax._graph.literals import to_result
from tensorstream_jax._graph.nodes import Operation, Placeholder
from tensorstream_jax._graph.registry import Kind, Value
from tensorstream_jax._graph.rows import dense
from tensorstream_jax._graph.store import Cell, Store
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._runtime import feeds as feeding
from tensorstream_jax._runtime.devices import Placement
from tensorstream_jax._runtime.programs import (
    STAGES_PER_PROGRAM,
    CompiledStage,
    Program,
    fingerprint,
)
from tensorstream_jax._runtime.randomness import Stream, advance, next_keys

_VALUE = repeat("value")


def call_and_store(function: Any, arguments: Sequence[Value], cells: Iterable[Cell]) -> list[Value]:
    """Call `function`, put its first outputs in `cells`, and return the rest.

    The call donates the cells' arrays, so a Ctrl-C before the store would lose them. Python
    delivers signals only between bytecodes, and these iterators run wholly in C.
    """
    outputs = chain.from_iterable(starmap(function, (arguments,)))
    any(map(setattr, cells, _VALUE, outputs))
    return list(outputs)


def result_of(value: Value) -> Any:
    if isinstance(value, tuple):
        return [result_of(item) for item in value]
    return None if value is None else to_result(value)


class Binding:
    """Runs a program. The first run of each feed signature finds the way, and the rest repeat it.

    Attributes:
        nodes: The node behind each step.
        feeds: For each key of the feed, its placeholder; None if the run does not need it.
        cells: Those of the plan's variables.
    """

    def __init__(
        self,
        program: Program,
        placement: Placement,
        store: Store,
        nodes: Sequence[Operation],
        feeds: Sequence[Placeholder | None],
        constants: Sequence[Value],
        streams: Sequence[Stream],
    ) -> None:
        self.program, self.placement, self.store = program, placement, store
        self.nodes, self.feeds, self.constants, self.streams = nodes, feeds, constants, streams
        plan = program.source.plan
        self._variables = [as_variable(nodes[index]) for index in plan.of_kind(Kind.VARIABLE)]
        self.cells = [variable._cell for variable in self._variables]
        self._wide = plan.is_wide
        self._conversions = [_conversion(placeholder) for placeholder in feeds]
        self._copies_feeds = False
        self._layout: object = None
        self._variable_shapes: Hashable = None
        self._shortcuts: dict[Hashable, tuple[Stage, Any, list[Cell]]] = {}

    def run(self, fed: Iterable[Any]) -> list[Any]:
        """The fetched values, given one value for each of `feeds`."""
        feeds, signature = self.convert(fed)
        store = self.store
        try:
            with store.lock:
                shortcut = self._shortcuts.get(signature) if self._layout is store.layout else None
                if shortcut is None:
                    return self._run_by_stages(feeds, signature)
                stage, function, written = shortcut
                arguments = self.arguments(feeds)
                if self._wide:
                    with jax.enable_x64(True):
                        outputs = call_and_store(function, arguments, written)
                else:
                    outputs = call_and_store(function, arguments, written)
                if stage.has_checks and np.asarray(outputs[-1]):
                    return self._run_by_stages(feeds, signature, in_place=False)
                if self.streams:
                    advance(self.streams)
            return [
                None if item is None
                else to_result(outputs[item.position]) if type(item) is Output
                else result_of(fill(item, outputs, arguments))
                for item in stage.results
            ]  # fmt: skip
        except (StepError, jax.errors.JaxRuntimeError, MemoryError) as error:
            failure = self.explain(error)
        raise failure  # Outside the handler, so that no internal traceback comes with it.

    def convert(self, fed: Iterable[Any]) -> tuple[list[Value], Hashable]:
        """The needed feeds as arrays, and their signature."""
        feeds, signature = [], []
        for conversion, value in zip(self._conversions, fed):
            if conversion is None:
                continue
            placeholder, dtype, is_float = conversion
            kind = type(value)
            if kind is np.ndarray and value.dtype is dtype:
                feeds.append(value.copy() if self._copies_feeds else value)
                signature.append(value.shape)
            elif kind is float and is_float:
                feeds.append(np.array(value, dtype))
                signature.append(())
            else:
                array = feeding.convert(placeholder, value)
                feeds.append(array if type(array) is np.ndarray else self.placement.place(array))
                signature.append(feeding.signature(feeds[-1]))
        return feeds, tuple(signature)

    def arguments(self, feeds: Sequence[Value]) -> list[Value]:
        arguments = [cell.value for cell in self.cells]
        arguments += feeds
        arguments += self.constants
        if self.streams:
            arguments.append(next_keys(self.streams))
        return arguments

    def prepare(self, feeds: Sequence[Value]) -> None:
        """Check the feeds' shapes, and see that the variables are on the session's devices."""
        for placeholder, value in zip([p for p in self.feeds if p is not None], feeds):
            feeding.check_shape(placeholder, value.shape)
        if self._layout is self.store.layout:
            return
        self._shortcuts.clear()
        values = [cell.value for cell in self.cells]
        with jax.enable_x64(True):
            placed = [v if v is None or is_text(v) else self.placement.place(v) for v in values]
        if any(new is not old for new, old in zip(placed, values)):
            self.store.write(self.cells, placed)
        self._variable_shapes = tuple(None if value is None else value.shape for value in placed)
        self._layout = self.store.layout

    def first_stage(self, arguments: Sequence[Value], signature: Hashable) -> CompiledStage:
        return self.program.stage((self._variable_shapes, signature), arguments, {})

    def _run_by_stages(
        self, feeds: Sequence[Value], signature: Hashable, in_place: bool = True
    ) -> list[Any]:
        self.prepare(feeds)
        arguments, answers = self.arguments(feeds), dict[Hashable, Any]()
        path: tuple[Hashable, ...] = (self._variable_shapes, signature)
        with self.program.source.number_mode():
            while (compiled := self.program.stage(path, arguments, answers)).stage.cut is not None:
                path += (self._answer(compiled, compiled.stage.cut, arguments, answers),)
            stage = compiled.stage
            outputs = None
            if in_place and stage.updates_in_place:
                outputs = self._run_in_place(compiled, arguments)
                if not answers and not any(map(is_text, arguments)):
                    self._remember(signature, compiled)
            if outputs is None:
                arguments[: len(self.cells)] = [cell.value for cell in self.cells]
                outputs = self._compute(compiled, arguments)
                self._play(fill(stage.events, outputs, arguments))
                self._commit(stage.written, fill(stage.stored, outputs, arguments))
        advance(self.streams)
        return [result_of(value) for value in fill(stage.results, outputs, arguments)]

    def _answer(
        self,
        compiled: CompiledStage,
        cut: Cut,
        arguments: list[Value],
        answers: dict[Hashable, Any],
    ) -> Hashable:
        """Run a stage, and the host's part after it. Returns what tells the next stages apart."""
        stage = compiled.stage
        outputs = self._compute(compiled, arguments)
        events = fill(stage.events, outputs, arguments)
        if any(event.is_check and event.happened for event in events):
            self._play(events)
        try:
            answer = cut.function(*map(np.asarray, fill(stage.results, outputs, arguments)))
        except Exception as error:
            raise StepError(cut.index, as_package_error(error)) from None
        if cut.static:
            answers[cut.key] = np.array(answer)
            return fingerprint(answers[cut.key])
        arrays, structure = jax.tree.flatten(answer)
        positions = range(len(arguments), len(arguments) + len(arrays))
        answers[cut.key] = jax.tree.unflatten(structure, [Argument(i) for i in positions])
        arguments += map(np.asarray, arrays)
        return tuple(np.shape(array) for array in arrays)

    def _run_in_place(
        self, compiled: CompiledStage, arguments: Sequence[Value]
    ) -> list[Value] | None:
        """The outputs, or None if a check failed."""
        stage = compiled.stage
        arrays = list(stage.for_device(arguments))
        if not (stage.written or stage.result_count or stage.has_checks):
            return []
        cells = [self.cells[position] for position in stage.written]
        outputs = self.call_safely(compiled.in_place, arrays, stage.written, compiled.warm)
        compiled.warm = True
        # JAX may still be reading the feeds, which users are free to edit once `run` returns.
        jax.block_until_ready([cell.value for cell in cells])
        return None if stage.has_checks and outputs[-1] else outputs

    def call_safely(
        self, function: Any, arguments: list[Value], written: Sequence[int], warm: bool
    ) -> list[Value]:
        """`call_and_store` for a function whose first arguments are the variables.

        A first call goes through Python code, where Ctrl-C can strike, so it gets copies.
        """
        if not warm:
            for position in written:
                arguments[position] = jax.device_put(arguments[position], may_alias=False)
        return call_and_store(function, arguments, [self.cells[position] for position in written])

    def _remember(self, signature: Hashable, compiled: CompiledStage) -> None:
        stage = compiled.stage
        if not compiled.warm:
            return
        if len(self._shortcuts) >= STAGES_PER_PROGRAM:
            self._shortcuts.clear()
        written = [self.cells[position] for position in stage.written]
        self._shortcuts[signature] = stage, compiled.in_place, written
        # A run that reads nothing back does not wait, and so needs feeds of its own.
        self._copies_feeds |= not (stage.result_count or stage.has_checks)

    def _compute(self, compiled: CompiledStage, arguments: Sequence[Value]) -> list[Value]:
        if not compiled.stage.output_count:
            return []
        outputs: list[Value] = compiled.everything(*compiled.stage.for_device(arguments))
        jax.block_until_ready(outputs)
        return outputs

    def _play(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.happened:
                outcome = event.action(*map(result_of, event.values))
                if event.is_check:
                    raise StepError(event.step, outcome)

    def _commit(self, written: Iterable[int], values: Iterable[Value]) -> None:
        if cells := [self.cells[position] for position in written]:
            self.store.write(cells, [value.copy() if is_text(value) else value for value in values])

    def run_op_by_op(
        self, fed: Iterable[Any], observe: Callable[[Operation, Value], None]
    ) -> list[Any]:
        """Like `run`, but without compiling the whole, and reporting each node's value."""
        feeds, _ = self.convert(fed)
        source = self.program.source
        try:
            with self.store.lock, source.number_mode(), standard_promotion():
                self.prepare(feeds)
                arguments = [
                    value if value is None or is_text(value) else self.placement.place(value.copy())
                    for value in self.arguments(feeds)
                ]
                walk = source.start(arguments, {}, lambda i, value: observe(self.nodes[i], value))
                results = result_of(dense(tuple(walk.evaluate(source.plan.fetches))))
                self._play(walk.events)
                stored = new_values(walk, arguments)
                self._commit(stored, [np.array(value) for value in stored.values()])
                advance(self.streams)
                return list(results)
        except (StepError, jax.errors.JaxRuntimeError, MemoryError) as error:
            failure = self.explain(error)
        raise failure

    def explain(self, error: Exception) -> Exception:
        """The error for users. Variables that went down with the device's error are unset."""
        if isinstance(error, StepError):
            return self.nodes[error.index]._blame(error.error)
        failure = as_package_error(error)
        with self.store.lock:
            lost = [variable for variable in self._variables if _is_lost(variable._cell.value)]
            self.store.write([variable._cell for variable in lost], [None] * len(lost))
        if not lost:
            return type(failure)(f"{failure} No variable was changed.")
        names = ", ".join(variable.name for variable in lost)
        return type(failure)(
            f"{failure} These variables were being updated in place and could not be kept: "
            f"{names}. Restore them from a checkpoint, or initialise them again."
        )


def _conversion(placeholder: Placeholder | None) -> tuple[Placeholder, Any, bool] | None:
    if placeholder is None or placeholder.dtype is None:
        return None
    dtype = placeholder.dtype.as_numpy_dtype
    # Arrays of objects may hold anything, so they never pass unchecked.
    return placeholder, None if dtype.hasobject else dtype, placeholder.dtype.is_floating


def _is_lost(value: Value) -> bool:
    try:
        jax.block_until_ready(value)
    except RuntimeError:
        return True
    return False
