"""Loops in the graph, lowered to `lax.while_loop` and `lax.scan`, or failing that unrolled."""

import functools
import itertools
from collections.abc import Generator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.control.forecasts import Forecast, forecast
from tensorstream_jax._compiler.control.loop_passes import BODY, CONDITION, Loop
from tensorstream_jax._compiler.control.regions import (
    NotTraceable,
    Region,
    pending,
    written_variables,
)
from tensorstream_jax._compiler.control.unrolling import unroll
from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.walk.journal import Journal
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import Event, NeedsHost, is_text
from tensorstream_jax._core.buffers import enlarged, is_blank
from tensorstream_jax._core.registry import Kind, Value


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    walk.recall_variables(index, walk.variables)
    loop = Loop(walk, index)
    if walk.given.lower is not None:
        return unroll(loop)
    try:
        ahead = forecast(loop, lambda room: _Compiled(loop, room).rehearse())
        return _Compiled(loop, ahead.sizes).lower(ahead)
    except NotTraceable:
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

    def __init__(self, loop: Loop, room: Sequence[int]) -> None:
        self.loop, walk = loop, loop.walk
        if any(map(is_text, (*loop.initial, *loop.sequences))):
            raise NotTraceable
        self.journal = walk.journal or Journal([], [], walk.given.options.hosts)
        self.written = written_variables(loop.start(BODY, 0, []), itertools.chain(*loop.roots))
        self.stored = [walk.variables[variable] for variable in self.written]
        self.initial, self.reserved = list(loop.initial), _users_of_growing_buffers(loop)
        for (place, _), length in zip(loop.growing, room):
            rows = self.initial[place]
            self.initial[place] = enlarged(jnp, rows, (max(length, len(rows), 1), *rows.shape[1:]))
        while True:
            self.regions = self._trace()
            updated, stored, _ = self.regions[BODY].shapes
            if not self._shape_blanks(updated):
                break
        pairs = [*zip(self.initial, updated), *zip(self.stored, stored)]
        if any(before.shape != after.shape for before, after in pairs):
            raise NotTraceable

    def _trace(self) -> list[Region]:
        loop = self.loop
        rows = [jax.ShapeDtypeStruct(s.shape[1:], s.dtype) for s in loop.sequences]
        example = [self.stored, np.int32(0), np.False_, [*self.initial, *rows]]
        try:
            return [
                Region(functools.partial(self._start, part), roots, self.written, example)
                for part, roots in enumerate(loop.roots)
            ]
        except NeedsHost as need:
            # The host can tell what comes from outside the loop once, for all passes.
            outside = set(map(id, loop.walk.values.values()))
            if need.request.static and outside.issuperset(map(id, need.request.values)):
                raise
            raise NotTraceable from None

    def _shape_blanks(self, updated: Sequence[Value]) -> bool:
        """Start blank buffers in the shapes that a pass gives them. Says whether there were any."""
        pairs = enumerate(zip(self.initial, updated))
        blanks = [i for i, (old, new) in pairs if is_blank(old.shape) and not is_blank(new.shape)]
        for place in blanks:
            rows = self.initial[place]
            self.initial[place] = enlarged(jnp, rows, (len(rows), *updated[place].shape[1:]))
        return bool(blanks)

    def rehearse(self) -> list[Value]:
        """See `forecasts.Rehearsal`. Checks and effects are left to the real run."""
        state, _ = self._run(Forecast(None))
        return [state.passes, *(state.carried[size] for _, size in self.loop.growing)]

    def lower(self, ahead: Forecast) -> tuple[Value, ...]:
        loop, walk = self.loop, self.loop.walk
        keeps_journal = walk.journal is None and bool(self.journal.recorders)
        if keeps_journal or self.written:
            walk.order.note_effect(loop.index)
        if keeps_journal:
            self.journal.open()
        state, stacked = self._run(ahead)
        walk.variables.update(zip(self.written, state.stored))
        if keeps_journal:
            walk.events.append(
                Event(loop.index, False, self.journal.play, np.True_, (state.passes,))
            )
        walk.events += self._events(state)
        for (_, place), size in zip(loop.growing, ahead.sizes):
            state.carried[place] = np.array(size, np.int32)
        return (*state.carried, *stacked)

    def _run(self, ahead: Forecast) -> tuple[_State, list[Value]]:
        loop, reports = self.loop, [region.no_reports() for region in self.regions]
        state = _State(np.int32(0), np.True_, self.initial, self.stored, reports)
        if not loop.layout.condition:
            reverse = bool(loop.instruction.attr("reverse"))
            return jax.lax.scan(self._advance, state, loop.sequences, reverse=reverse)
        # JAX drops the rule that holds `stop_gradients` from a scan's body, but not from a branch.
        if ahead.is_exact and not (loop.differentiated and loop.replay and loop.replay.stops):
            return jax.lax.scan(
                lambda s, _: (self._repeat(s), []), self._test(state), length=ahead.passes
            )
        if ahead.passes is not None and (loop.differentiated or loop.walk.given.options.embedded):
            # Reverse mode needs a fixed number of passes; those after the end do nothing.
            def maybe_repeat(s: _State, _: None) -> tuple[_State, list[Value]]:
                return jax.lax.cond(s.going, self._repeat, lambda same: same, s), []

            return jax.lax.scan(maybe_repeat, self._test(state), length=ahead.passes)
        return jax.lax.while_loop(lambda s: s.going, self._repeat, self._test(state)), []

    def _start(self, part: int, passes: Value, failed: Value, arguments: Sequence[Value]) -> Walk:
        fork = self.loop.start(part, passes, arguments)
        fork.reserved = self.reserved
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


def _users_of_growing_buffers(loop: Loop) -> frozenset[int]:
    """The instructions of the body that take such a buffer first, or only pass values on."""
    found = {loop.layout.arguments[place] for place, _ in loop.growing}
    for index in sorted(pending(loop.start(BODY, 0, []), loop.roots[BODY])) if found else ():
        op, inputs = loop.walk.plan[index].op, loop.walk.plan[index].inputs
        if not found.isdisjoint(inputs if op.opaque or op.kind is Kind.BRANCH else inputs[:1]):
            found.add(index)
    return frozenset(found)
