"""Derivatives: the steps between the sources and the targets are replayed under `jax.vjp`.

Each source is tapped by adding a zero to it, and the derivative is taken in those zeros. That
serves variables and intermediate tensors alike, and nests. XLA removes the additions.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.autodiff.sparse import row_lookups, rows_gradient
from tensorstream_jax._compiler.autodiff.tangents import carrier, graft, held, is_float
from tensorstream_jax._compiler.lowering import lower_step
from tensorstream_jax._compiler.plan import Step
from tensorstream_jax._core.dtypes import is_number
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.rows import dense

if TYPE_CHECKING:
    from tensorstream_jax._compiler.walk.state import Walk


@dataclass(frozen=True)
class Replay:
    """The state of a walk that is being differentiated.

    JAX does not differentiate integers, so on the way to a target float64 carries them.

    Attributes:
        zeros: What to add to each tapped step: one zero per enclosing derivative.
        stops: For each step that is held constant, the markers of the derivatives that hold it.
        between: Steps through which a gradient flows.
        depth: How many derivatives enclose the walk.
    """

    zeros: Mapping[int, Sequence[Value]]
    stops: Mapping[int, Sequence[Value]]
    between: frozenset[int]
    depth: int = 0

    @property
    def dead_ends(self) -> frozenset[int]:
        """The steps that every enclosing derivative holds constant."""
        return frozenset(i for i, markers in self.stops.items() if len(markers) == self.depth)

    def within(self, outer: Replay) -> Replay:
        zeros, stops = _joined(outer.zeros, self.zeros), _joined(outer.stops, self.stops)
        return Replay(zeros, stops, outer.between | self.between, outer.depth + 1)

    def tap(self, index: int, value: Value) -> Value:
        for marker in self.stops.get(index, ()):
            value = held(dense(value), marker)
        for zero in self.zeros.get(index, ()):
            value = dense(value).astype(zero.dtype) + zero
        return value

    def lower(self, walk: Walk, index: int, inputs: Sequence[Value]) -> Value:
        step = walk.steps[index]
        exact = [as_declared(walk.steps[i], value) for i, value in zip(step.inputs, inputs)]
        if step.op.opaque or all(a is b for a, b in zip(exact, inputs)):
            return lower_step(walk, index, inputs)
        if index not in self.between:
            return lower_step(walk, index, exact)
        smooth = [
            carrier(value) if step.op.passes_gradient(position) else exact[position]
            for position, value in enumerate(inputs)
        ]
        if step.dtype is None or not step.dtype.is_integer:
            return lower_step(walk, index, smooth)
        values = lower_step(walk, index, exact)
        return jax.tree.map(graft, values, lower_step(walk, index, smooth, np.dtype(np.float64)))


def _joined(
    a: Mapping[int, Sequence[Value]], b: Mapping[int, Sequence[Value]]
) -> dict[int, list[Value]]:
    return {index: [*a.get(index, ()), *b.get(index, ())] for index in {*a, *b}}


def as_declared(step: Step, value: Value) -> Value:
    """An integer that float64 was carrying, in its own dtype again."""
    carried = step.dtype and step.dtype.is_integer and getattr(value, "dtype", None) == np.float64
    return value.astype(step.dtype.as_numpy_dtype) if step.dtype and carried else value


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    step = walk.steps[index]
    target_count, source_count = step.attr("targets"), step.attr("sources")
    targets, others = step.inputs[:target_count], step.inputs[target_count:]
    sources, stops = others[:source_count], frozenset(others[source_count:])
    between = steps_between(walk.steps, targets, sources, stops)
    lookups = row_lookups(walk, targets, sources, between)
    tapped = {tap for source in sources for tap in lookups.get(source, [source])}
    slopes = _differentiate(walk, targets, sorted(tapped), stops, between - tapped, between)

    def gradient(source: int) -> Value:
        if source in lookups:
            return rows_gradient(walk, source, lookups[source], slopes)
        slope, dtype = slopes[source], walk.steps[source].dtype
        if dtype is None or dtype.is_floating or (walk.replay and index in walk.replay.between):
            return slope
        # The nudge keeps 11.999... from truncating to 11.
        return (slope * (1 + 1e-12)).astype(dtype.as_numpy_dtype)

    return tuple(map(gradient, sources))


def _differentiate(
    walk: Walk,
    targets: Sequence[int],
    tapped: Sequence[int],
    stops: frozenset[int],
    shareable: Iterable[int],
    between: frozenset[int],
) -> dict[int, Value]:
    outer = walk.replay or Replay({}, {}, frozenset())
    # What the replay computes replaces the first forward pass, which is then dead code.
    shared = [i for i in shareable if isinstance(walk.values.get(i), jax.Array) and not walk.replay]

    def forward(
        zeros: Sequence[Value], markers: Sequence[Value]
    ) -> tuple[list[Value], list[Value]]:
        fork = walk.fork()
        fork.order.enforced = False  # The first pass has settled that.
        taps = {index: [zero] for index, zero in zip(tapped, zeros)}
        own = Replay(taps, dict.fromkeys(stops, markers), between)
        fork.replay = own.within(outer)
        for index in between:
            fork.values.pop(index, None)
        for index in taps.keys() & fork.values.keys():
            fork.values[index] = own.tap(index, fork.values[index])
        outputs = [y for y in map(dense, fork.evaluate(targets)) if is_float(y)]
        return outputs, [fork.values.get(index) for index in shared]

    zeros = [_zeros_like(walk.values[index]) for index in tapped]
    markers = [np.float32(0)] if stops else []
    outputs, pull_back, replayed = jax.vjp(forward, zeros, markers, has_aux=True)
    for index, value in zip(shared, replayed):
        if value is not None and value.dtype == walk.values[index].dtype:
            walk.values[index] = value
    slopes, _ = pull_back([jnp.ones_like(output) for output in outputs])
    return dict(zip(tapped, slopes))


def steps_between(
    steps: Sequence[Step], targets: Sequence[int], sources: Sequence[int], stops: frozenset[int]
) -> frozenset[int]:
    """The steps that a source influences, and that influence a target."""

    def smooth_inputs(index: int) -> list[int]:
        step = steps[index]
        if index in stops or not (step.op.multiple or is_number(step.dtype)):
            return []
        inputs = [i for position, i in enumerate(step.inputs) if step.op.passes_gradient(position)]
        if step.dtype and step.dtype.is_integer and not step.op.opaque and not step.op.multiple:
            return [i for i in inputs if (dtype := steps[i].dtype) and dtype.is_integer]
        return inputs

    upstream: dict[int, list[int]] = {}
    stack, earliest = list(targets), min(sources)
    while stack:
        index = stack.pop()
        if index > earliest and index not in upstream:
            upstream[index] = smooth_inputs(index)
            stack += upstream[index]
    influenced, between = set(sources), set()
    for index in sorted(upstream):
        if not influenced.isdisjoint(upstream[index]):
            influenced.add(index)
            between.add(index)
    return frozenset(between)


def _zeros_like(value: Value) -> Value:
    floating = jnp.issubdtype(value.dtype, jnp.floating)
    return jnp.zeros(value.shape, value.dtype if floating else np.float64)
