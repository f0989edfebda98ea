"""A program tied to one graph's variables, constants and placeholders: one kind of `run`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.core import Tracer

from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._compiler.walk.values import Output, fill, is_text
from tensorstream_jax._core.literals import to_result
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.store import Cell, Store
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.nodes import Operation, Placeholder
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._runtime.compilation.programs import STAGES_PER_PROGRAM, Program
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS, explain
from tensorstream_jax._runtime.execution.randomness import Stream, advance, next_keys
from tensorstream_jax._runtime.execution.staged import FastPath, StagedRun, result_of
from tensorstream_jax._runtime.planning import feeds as feeding
from tensorstream_jax._runtime.storage import packing
from tensorstream_jax._runtime.storage.donation import call_and_store, undo_traced_call


class PreparedRun:
    """Runs a program. The first run of each feed signature finds the way, and the rest repeat it.

    Attributes:
        nodes: The node behind each step.
        feeds: For each key of the feed, its placeholder; None if the run does not need it.
        cells: Those of the plan's variables.
        may_donate: Whether stages that can update the variables in place may do so.
        deliver: Turns a fetched array into what `run` returns.
        deliver_copy: The same for a variable's own array, which a later run may donate.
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
        self._variables = [nodes[index] for index in plan.of_kind(Kind.VARIABLE)]
        self.cells = [as_variable(node)._cell for node in self._variables]
        # Hosts may disagree on initial values, which only `commit` settles.
        self.may_donate = not placement.spread and not (
            placement.spans_hosts and self._initialises()
        )
        self.deliver: Callable[[Value], Any] = to_result
        self.deliver_copy: Callable[[Value], Any] = to_result
        self._wide = plan.needs_x64
        self._conversions = [self._conversion(placeholder) for placeholder in feeds]
        self._copies_feeds = False
        self._layout: object = None
        self._variable_shapes: Hashable = None
        self._shortcuts: dict[Hashable, FastPath] = {}

    def run(self, fed: Iterable[Any]) -> list[Any]:
        """The fetched values, given one value for each of `feeds`."""
        store = self.store
        try:
            feeds, signature = self.convert(fed)
            with store.lock:
                shortcut = self._shortcuts.get(signature) if self._layout is store.layout else None
                if shortcut is None:
                    return self._run_by_stages(feeds, signature, self.may_donate)
                stage, jitted, cells, written, pack = shortcut
                if pack is not None and pack.whole.value is None:
                    pack.gather()
                arguments = self.arguments(feeds, cells)
                if self._wide:
                    with x64_restored(), jax.enable_x64(True):
                        outputs = call_and_store(jitted, arguments, written)
                else:
                    outputs = call_and_store(jitted, arguments, written)
                if written and isinstance(written[0].value, Tracer):
                    undo_traced_call(cells, arguments)
                if stage.has_checks and np.asarray(outputs[-1]):
                    return self._run_by_stages(feeds, signature, donate=False)
                if self.streams:
                    advance(self.streams)
            results = []
            for item in stage.results:
                if type(item) is Output:
                    results.append(self.deliver(outputs[item.position]))
                else:
                    results.append(
                        item
                        if item is None
                        else result_of(fill(item, outputs, arguments), self.deliver)
                    )
            return results
        except RUN_ERRORS as error:
            failure = explain(error, self.nodes)
        raise failure

    def convert(self, fed: Iterable[Any]) -> tuple[list[Value], Hashable]:
        """The needed feeds as arrays, and their signature."""
        feeds, signature = [], []
        for conversion, value in zip(self._conversions, fed):
            if conversion is None:
                continue
            placeholder, dtype, takes_floats = conversion
            kind = type(value)
            if kind is np.ndarray and value.dtype is dtype:
                feeds.append(value.copy() if self._copies_feeds else value)
                signature.append(value.shape)
            elif kind is float and takes_floats:
                feeds.append(np.array(value, dtype))
                signature.append(())
            else:
                array = self.placement.place_feed(feeding.convert(placeholder, value), placeholder)
                feeds.append(array)
                signature.append(feeding.signature(array))
        return feeds, tuple(signature)

    def _conversion(self, placeholder: Placeholder | None) -> tuple[Placeholder, Any, bool] | None:
        """With the dtype in which arrays pass as they are, and whether Python floats nearly do."""
        if placeholder is None or placeholder.dtype is None:
            return None
        dtype = placeholder.dtype.as_numpy_dtype
        if dtype.hasobject or self.placement.is_parallel:
            return placeholder, None, False
        return placeholder, dtype, placeholder.dtype.is_floating

    def arguments(self, feeds: Sequence[Value], cells: Sequence[Cell] = ()) -> list[Value]:
        arguments = [cell.value for cell in cells or self.cells]
        arguments += feeds
        arguments += self.constants
        if self.streams:
            keys = next_keys(self.streams)
            arguments.append(self.placement.place(keys) if self.placement.spans_hosts else keys)
        return arguments

    def prepare(self, feeds: Sequence[Value]) -> None:
        """Check the feeds' shapes, and see that the variables are on their devices."""
        for placeholder, value in zip([p for p in self.feeds if p is not None], feeds):
            feeding.check_shape(placeholder, value.shape)
        if self._layout is self.store.layout:
            return
        self._shortcuts.clear()
        values = [cell.value for cell in self.cells]
        placed = [self._placed(value, node) for value, node in zip(values, self._variables)]
        if any(new is not old for new, old in zip(placed, values)):
            self.store.write(self.cells, placed)
        self._variable_shapes = tuple(None if value is None else value.shape for value in placed)
        self._layout = self.store.layout

    def first_path(self, signature: Hashable) -> tuple[Hashable, ...]:
        """The key of the first stage, after `prepare`."""
        return self._variable_shapes, signature

    def packed(self, stage: Stage) -> tuple[int, ...]:
        """The positions of the variables that a stage should take as one array."""
        if self.placement.is_parallel:
            return ()
        return packing.choose(self._variables, [cell.value for cell in self.cells], stage.written)

    def commit(self, written: Iterable[int], values: Iterable[Value]) -> None:
        """Store new values, which may be of any shape, in the variables at those positions."""
        cells, placed = [], []
        for position, value in zip(written, values):
            if is_text(value) or self.placement.spans_hosts:
                value = np.array(value)
            cells.append(self.cells[position])
            placed.append(self._placed(value, self._variables[position]))
        if cells:
            self.store.write(cells, placed)

    def _placed(self, value: Value, variable: Operation) -> Value:
        if value is None or is_text(value):
            return value
        return self.placement.place_variable(value, variable)

    def _initialises(self) -> bool:
        return not {as_variable(node)._initializer for node in self._variables}.isdisjoint(
            self.nodes
        )

    def _run_by_stages(
        self, feeds: Sequence[Value], signature: Hashable, donate: bool
    ) -> list[Any]:
        self.prepare(feeds)
        with x64_restored(), self.program.source.number_mode():
            run = StagedRun(self, feeds, signature)
            results = run.finish(in_place=donate and run.last.stage.updates_in_place)
        advance(self.streams)
        if run.shortcut is not None:
            self._remember(signature, run.shortcut)
        return results

    def _remember(self, signature: Hashable, shortcut: FastPath) -> None:
        if len(self._shortcuts) >= STAGES_PER_PROGRAM:
            self._shortcuts.clear()
        self._shortcuts[signature], stage = shortcut, shortcut.stage
        # A run that reads nothing back does not wait, and so needs feeds of its own.
        self._copies_feeds |= not (stage.result_count or stage.has_checks)
