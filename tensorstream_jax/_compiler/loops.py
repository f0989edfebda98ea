"""Loops in the graph, lowered to `lax.while_loop` and `lax.scan`."""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.gradients import as_declared
from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.regions import Region, written_variables
from tensorstream_jax._compiler.values import Cut, StepError, is_text
from tensorstream_jax._graph.dims import show
from tensorstream_jax._graph.registry import Value
from tensorstream_jax._graph.rows import dense

if TYPE_CHECKING:
    from tensorstream_jax._compiler.walk import Walk

_CONDITION, _BODY = 0, 1


class _State(NamedTuple):
    """What XLA's loop carries."""

    passes: Value
    going: Value
    carried: list[Value]
    stored: list[Value]
    reports: list[list[Value]]  # Of the condition and the body: those of the first failed check.


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    walk.recall_variables(index, walk.variables)
    try:
        return _Loop(walk, index).lower()
    except Cut as cut:
        cause = "inside a loop, no string, shape or choice of shapes may depend on computed values"
        raise StepError(cut.index, errors.ValueError(cause)) from None


class _Loop:
    def __init__(self, walk: Walk, index: int) -> None:
        self.walk, self.index, self.step = walk, index, walk.steps[index]
        self.layout = layout = self.step.loop_layout()
        self.initial, self.sequences = self._arrays(layout.initial), self._arrays(layout.sequences)
        if len({sequence.shape[:1] for sequence in self.sequences}) > 1 or any(
            sequence.ndim == 0 for sequence in self.sequences
        ):
            listed = " and ".join(show(sequence.shape) for sequence in self.sequences)
            raise self._error(f"the sequences must be of one length, but have shapes {listed}")
        roots = [layout.condition, [*layout.updated, *layout.stacked]]
        self.written = written_variables(self._start(_BODY, 0, []), [*roots[0], *roots[1]])
        self.stored = [walk.variables[variable] for variable in self.written]
        rows = [jax.ShapeDtypeStruct(s.shape[1:], s.dtype) for s in self.sequences]
        example = [self.stored, np.int32(0), [*self.initial, *rows]]
        self.regions = [
            Region(index, functools.partial(self._start, part), roots[part], self.written, example)
            for part in (_CONDITION, _BODY)
        ]
        for before, after in zip(self.initial, self.regions[_BODY].shapes[0]):
            if before.shape != after.shape:
                change = f"{show(before.shape)} to {show(after.shape)}"
                raise self._error(f"a loop variable must keep its shape, but goes from {change}")

    def lower(self) -> tuple[Value, ...]:
        walk, limit = self.walk, self.step.attr("maximum_iterations")
        reports = [region.no_reports() for region in self.regions]
        state = _State(np.int32(0), np.True_, self.initial, self.stored, reports)
        stacked: list[Value] = []
        if not self.layout.condition:
            reverse = bool(self.step.attr("reverse"))
            state, stacked = jax.lax.scan(self._advance, state, self.sequences, reverse=reverse)
        elif walk.replay is None or self.index not in walk.replay.between:
            state = jax.lax.while_loop(lambda s: s.going, self._repeat, self._test(state))
        elif limit is None:
            raise self._error("to differentiate a while_loop, give it maximum_iterations")
        else:
            # Reverse mode needs a fixed number of passes; those after the end do nothing.
            def maybe_repeat(s: _State, _: None) -> tuple[_State, None]:
                return jax.lax.cond(s.going, self._repeat, lambda same: same, s), None

            state, _ = jax.lax.scan(maybe_repeat, self._test(state), length=limit)
        if self.written:
            walk.order.note_effect(self.index)
        walk.variables.update(zip(self.written, state.stored))
        for region, arrays in zip(self.regions, state.reports):
            walk.events += region.events(arrays)
        return (*state.carried, *stacked)

    def _start(self, part: int, passes: Value, arguments: Sequence[Value]) -> Walk:
        fork = self.walk.fork()
        fork.order.enforced = False
        fork.entered |= {(self.index, part)}
        fork.passes += (passes,)
        for variable in fork.variables:  # Each pass reads its variables anew.
            fork.values.pop(variable, None)
        fork.values.update(zip(self.layout.arguments, arguments))
        return fork

    def _run(self, part: int, state: _State, rows: Sequence[Value]) -> tuple[_State, list[Value]]:
        call = self.regions[part].call
        results, stored, fresh = call(state.stored, state.passes, [*state.carried, *rows])
        failed, reports = self._failed(state), list(state.reports)
        reports[part] = [jnp.where(failed, old, new) for old, new in zip(reports[part], fresh)]
        return state._replace(stored=stored, reports=reports), results

    def _advance(self, state: _State, rows: Sequence[Value]) -> tuple[_State, list[Value]]:
        state, results = self._run(_BODY, state, rows)
        carried = [new.astype(old.dtype) for new, old in zip(results, state.carried)]
        return state._replace(passes=state.passes + 1, carried=carried), results[len(carried) :]

    def _test(self, state: _State) -> _State:
        state, (going,) = self._run(_CONDITION, state, [])
        if going.size != 1:
            raise self._error(
                f"a loop's condition is one boolean, not of shape {show(going.shape)}"
            )
        going = going.reshape(()) & ~self._failed(state)
        limit = self.step.attr("maximum_iterations")
        return state._replace(going=going if limit is None else going & (state.passes < limit))

    def _repeat(self, state: _State) -> _State:
        return self._test(self._advance(state, [])[0])

    def _failed(self, state: _State) -> Value:
        reported = zip(self.regions, state.reports)
        return any_check_failed([e for region, arrays in reported for e in region.events(arrays)])

    def _arrays(self, indices: Sequence[int]) -> list[Any]:
        values = [as_declared(self.walk.steps[i], dense(self.walk.values[i])) for i in indices]
        if any(map(is_text, values)):
            raise self._error("a compiled loop cannot carry strings")
        return [jnp.asarray(value) for value in values]

    def _error(self, cause: str) -> StepError:
        return StepError(self.index, errors.ValueError(cause))
