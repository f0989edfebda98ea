"""Parts of a plan that run inside XLA's control flow: a branch, or a loop's body."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import Event, HostRequest, extract, fill, is_text
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense


def pending(
    walk: Walk, roots: Iterable[int], stop: Callable[[int], bool] = lambda _: False
) -> Iterator[int]:
    """What `roots` need that has no value yet, without looking below those that `stop`."""
    stack, met = list(roots)[::-1], set()
    while stack:
        index = stack.pop()
        if index in met or index in walk.values:
            continue
        met.add(index)
        yield index
        if not stop(index):
            instruction = walk.plan[index]
            stack += reversed((*instruction.controls, *instruction.inputs))


def written_variables(walk: Walk, roots: Iterable[int]) -> list[int]:
    instructions = (walk.plan[index] for index in pending(walk, roots))
    writers = (instruction for instruction in instructions if instruction.op.kind is Kind.STATEFUL)
    return sorted(
        {
            v
            for instruction in writers
            for v in instruction.inputs[: instruction.op.written(len(instruction.inputs))]
        }
    )


class NotTraceable(Exception):
    """A region would take or give strings, or an uninitialised variable."""


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Report:
    """What tracing a region found out: a template of its events, and how its `Order` ended."""

    events: list[Event]
    early: Mapping[int, HostRequest]
    performed: Sequence[int]


class Region:
    """What `roots` need, traced once as `(stored, *inputs) -> (results, stored, reports)`.

    `stored` are the values of the `written` variables, and `reports` the arrays of the events.
    XLA wants each branch to return what all of them do, and a loop to carry what its body will
    return, so these shapes must be known before the region is put in its place.

    Attributes:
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
            walk = start(*inputs)
            walk.in_region = True
            walk.variables.update(zip(written, stored))
            results = [dense(value) for value in walk.evaluate(roots)]
            stored = [walk.variables[variable] for variable in written]
            _require_arrays(jax.tree.leaves((results, stored)))
            reports: list[Value] = []
            events = [e._replace(happened=jnp.asarray(e.happened)) for e in walk.events]
            report = _Report(extract(events, reports), walk.order.early, walk.order.performed)
            return (results, stored, reports), report

        _require_arrays(example[0])
        self._traced = jax.jit(run, inline=True)
        self.shapes, self.report = jax.eval_shape(self._traced, *example)

    def call(self, *inputs: Any) -> Any:
        return self._traced(*inputs)[0]

    def no_reports(self) -> list[Value]:
        """The reports of a region that did not run."""
        return [jnp.zeros(report.shape, report.dtype) for report in self.shapes[2]]

    def events(self, reports: Sequence[Value]) -> list[Event]:
        events: list[Event] = fill(self.report.events, reports)
        return events


def _require_arrays(values: Iterable[Value]) -> None:
    if any(value is None or is_text(value) for value in values):
        raise NotTraceable
