"""Parts of a plan that run inside XLA's control flow: a branch, or a loop's body."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.walk.values import Event, extract, fill, is_text
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense

if TYPE_CHECKING:
    from tensorstream_jax._compiler.walk.state import Walk


def pending_steps(
    walk: Walk, roots: Iterable[int], stop: Callable[[int], bool] = lambda _: False
) -> Iterator[int]:
    """The steps under `roots` that have no value yet, without looking below those that `stop`."""
    stack, met = list(roots)[::-1], set()
    while stack:
        index = stack.pop()
        if index in met or index in walk.values:
            continue
        met.add(index)
        yield index
        if not stop(index):
            step = walk.steps[index]
            stack += reversed((*step.controls, *step.inputs))


def written_variables(walk: Walk, roots: Iterable[int]) -> list[int]:
    steps = (walk.steps[index] for index in pending_steps(walk, roots))
    writers = (step for step in steps if step.op.kind is Kind.STATEFUL)
    return sorted({v for step in writers for v in step.inputs[: step.op.written(len(step.inputs))]})


class NotTraceable(Exception):
    """A region would take or give strings, or an uninitialised variable."""


class Region:
    """The steps under `roots`, traced once as `(stored, *inputs) -> (results, stored, reports)`.

    `stored` are the values of the `written` variables, and `reports` the arrays of the events.
    XLA wants each branch to return what all of them do, and a loop to carry what its body will
    return, so these shapes must be known before the region is put in its place.

    Attributes:
        walk: The region's own walk, as it ended.
        shapes: The shapes and dtypes of what it returns.
    """

    def __init__(
        self,
        start: Callable[..., Walk],
        roots: Sequence[int],
        written: Sequence[int],
        example: Sequence[Any],
    ) -> None:
        def run(stored: list[Value], *inputs: Any) -> Any:
            self.walk = walk = start(*inputs)
            walk.in_region = True
            walk.variables.update(zip(written, stored))
            results = [dense(value) for value in walk.evaluate(roots)]
            stored = [walk.variables[variable] for variable in written]
            _require_arrays(jax.tree.leaves((results, stored)))
            reports: list[Value] = []
            events = [e._replace(happened=jnp.asarray(e.happened)) for e in walk.events]
            self._events = extract(events, reports)
            return results, stored, reports

        _require_arrays(example[0])
        self.call = jax.jit(run, inline=True)
        self.shapes = jax.eval_shape(self.call, *example)

    def no_reports(self) -> list[Value]:
        """The reports of a region that did not run."""
        return [jnp.zeros(report.shape, report.dtype) for report in self.shapes[2]]

    def events(self, reports: Sequence[Value]) -> list[Event]:
        events: list[Event] = fill(self._events, reports)
        return events


def _require_arrays(values: Iterable[Value]) -> None:
    if any(value is None or is_text(value) for value in values):
        raise NotTraceable
