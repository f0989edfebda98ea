"""Loops in the graph, lowered to `lax.while_loop` and `lax.scan`, or failing that unrolled."""

import functools
import itertools
from collections.abc import Generator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.control.loop_passes import BODY, CONDITION, Loop
from tensorstream_jax._compiler.control.regions import NotTraceable, Region, written_variables
from tensorstream_jax._compiler.control.unrolling import unroll
from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.walk.journal import Journal
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import Event, NeedsHost, is_text
from tensorstream_jax._core.registry import Value


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    walk.recall_variables(index, walk.variables)
    loop = Loop(walk, index)
    if walk.given.lower is not None:
        return unroll(loop)
    try:
        return _Compiled(loop).lower()
    except NeedsHost as need:
        # The host can tell what comes from outside the loop once, for all passes.
        outside = set(map(id, walk.values.values()))
        if need.request.static and outside.issuperset(map(id, need.request.values)):
            raise
    except NotTraceable:
        pass
    return unroll(loop)


class _State(NamedTuple):
    """What XLA's loop carries."""

    passes: Value
    going: Value
    carried: list[Value]
    stored: list[Value]
    reports: list[list[Value]]  # Of the condition and the body: those of the first failed check.


class _Compiled:
    """A loop as XLA's own. Until `lower`, nothing of the walk has changed."""

    def __init__(self, loop: Loop) -> None:
        self.loop, walk = loop, loop.walk
        if any(map(is_text, (*loop.initial, *loop.sequences))):
            raise NotTraceable
        self.journal = walk.journal or Journal([], [])
        self.written = written_variables(loop.start(BODY, 0, []), itertools.chain(*loop.roots))
        self.stored = [walk.variables[variable] for variable in self.written]
        rows = [jax.ShapeDtypeStruct(s.shape[1:], s.dtype) for s in loop.sequences]
        example = [self.stored, np.int32(0), np.False_, [*loop.initial, *rows]]
        self.regions = [
            Region(functools.partial(self._start, part), roots, self.written, example)
            for part, roots in enumerate(loop.roots)
        ]
        updated, stored, _ = self.regions[BODY].shapes
        pairs = [*zip(loop.initial, updated), *zip(self.stored, stored)]
        if any(before.shape != after.shape for before, after in pairs):
            raise NotTraceable

    def lower(self) -> tuple[Value, ...]:
        loop, walk = self.loop, self.loop.walk
        keeps_journal = walk.journal is None and bool(self.journal.recorders)
        if keeps_journal or self.written:
            walk.order.note_effect(loop.index)
        if keeps_journal:
            self.journal.open()
        reports = [region.no_reports() for region in self.regions]
        state, stacked = self._run(
            _State(np.int32(0), np.True_, loop.initial, self.stored, reports)
        )
        walk.variables.update(zip(self.written, state.stored))
        if keeps_journal:
            walk.events.append(
                Event(loop.index, False, self.journal.play, np.True_, (state.passes,))
            )
        walk.events += self._events(state)
        return (*state.carried, *stacked)

    def _run(self, state: _State) -> tuple[_State, list[Value]]:
        loop = self.loop
        if not loop.layout.condition:
            reverse = bool(loop.instruction.attr("reverse"))
            return jax.lax.scan(self._advance, state, loop.sequences, reverse=reverse)
        if loop.limit is not None and (loop.differentiated or loop.walk.given.options.embedded):
            # Reverse mode needs a fixed number of passes; those after the end do nothing.
            def maybe_repeat(s: _State, _: None) -> tuple[_State, list[Value]]:
                return jax.lax.cond(s.going, self._repeat, lambda same: same, s), []

            return jax.lax.scan(maybe_repeat, self._test(state), length=loop.limit)
        if loop.differentiated:
            raise loop.error("to differentiate a while_loop, give it a constant maximum_iterations")
        return jax.lax.while_loop(lambda s: s.going, self._repeat, self._test(state)), []

    def _start(self, part: int, passes: Value, failed: Value, arguments: Sequence[Value]) -> Walk:
        fork = self.loop.start(part, passes, arguments)
        earlier = self.journal.muted | any_check_failed(self.loop.walk.events)
        fork.journal = self.journal._replace(muted=earlier | failed)
        return fork

    def _call(self, part: int, state: _State, rows: Sequence[Value]) -> tuple[_State, list[Value]]:
        failed, reports = any_check_failed(self._events(state)), list(state.reports)
        results, stored, fresh = self.regions[part].call(
            state.stored, state.passes, failed, [*state.carried, *rows]
        )
        reports[part] = [jnp.where(failed, old, new) for old, new in zip(reports[part], fresh)]
        return state._replace(stored=stored, reports=reports), results

    def _advance(self, state: _State, rows: Sequence[Value]) -> tuple[_State, list[Value]]:
        state, results = self._call(BODY, state, rows)
        carried = [new.astype(old.dtype) for new, old in zip(results, state.carried)]
        return state._replace(passes=state.passes + 1, carried=carried), results[len(carried) :]

    def _test(self, state: _State) -> _State:
        state, (going,) = self._call(CONDITION, state, [])
        going = self.loop.decision(going) & ~any_check_failed(self._events(state))
        limit = self.loop.limit
        return state._replace(going=going if limit is None else going & (state.passes < limit))

    def _repeat(self, state: _State) -> _State:
        return self._test(self._advance(state, [])[0])

    def _events(self, state: _State) -> list[Event]:
        reported = zip(self.regions, state.reports)
        return [event for region, arrays in reported for event in region.events(arrays)]
