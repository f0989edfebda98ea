"""Derivatives: what lies between the sources and the targets is replayed under `jax.vjp`.

Each source is tapped by adding a zero to it, and the derivative is taken in those zeros. That
serves variables and intermediate tensors alike, and nests. XLA removes the additions.
"""

import functools
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.autodiff.probes import PROBE, check_gradients, probed
from tensorstream_jax._compiler.autodiff.sparse import row_lookups, rows_gradient
from tensorstream_jax._compiler.autodiff.tangents import carrier, graft
from tensorstream_jax._compiler.finiteness import makes_values
from tensorstream_jax._compiler.lowering import lower_op
from tensorstream_jax._compiler.plan import Instruction, Plan
from tensorstream_jax._compiler.walk.replay import Replay
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import is_float
from tensorstream_jax._core.dtypes import is_number
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.rows import dense


def apply_op(walk: Walk, index: int, inputs: Sequence[Value]) -> Value:
    """`lower_op`, also in a replay, where floats may stand in for integers."""
    if walk.replay is None:
        return lower_op(walk, index, inputs)
    lower = functools.partial(_replayed, walk, walk.replay, index)
    return probed(walk, index, inputs, lower) if index in walk.replay.probes else lower(inputs)


def _replayed(walk: Walk, replay: Replay, index: int, inputs: Sequence[Value]) -> Value:
    instruction = walk.plan[index]
    exact = [as_declared(walk.plan[i], value) for i, value in zip(instruction.inputs, inputs)]
    if instruction.op.opaque or all(a is b for a, b in zip(exact, inputs)):
        return lower_op(walk, index, inputs)
    if index not in replay.between:
        return lower_op(walk, index, exact)
    smooth = [
        carrier(value) if instruction.op.passes_gradient(position) else exact[position]
        for position, value in enumerate(inputs)
    ]
    if instruction.dtype is None or not instruction.dtype.is_integer:
        return lower_op(walk, index, smooth)
    values = lower_op(walk, index, exact)
    return jax.tree.map(graft, values, lower_op(walk, index, smooth, np.dtype(np.float64)))


def as_declared(instruction: Instruction, value: Value) -> Value:
    """An integer that float64 was carrying, in its own dtype again."""
    carried = (
        instruction.dtype
        and instruction.dtype.is_integer
        and getattr(value, "dtype", None) == np.float64
    )
    return (
        value.astype(instruction.dtype.as_numpy_dtype) if instruction.dtype and carried else value
    )


def visit(walk: Walk, index: int) -> Generator[int, None, Value]:
    yield from ()
    instruction = walk.plan[index]
    targets, sources, stops = instruction.gradient_parts()
    between = instructions_between(walk.plan, targets, sources, stops)
    lookups = row_lookups(walk, targets, sources, between)
    tapped = {tap for source in sources for tap in lookups.get(source, [source])}
    is_checked = instruction.checked and walk.replay is None
    # A probe would keep a user's JAX program from differentiating forwards.
    has_probes = is_checked and not walk.given.options.embedded
    probes = _probes(walk.plan, targets, sources, stops) if has_probes else {}
    grads, counts = _differentiate(walk, targets, sorted(tapped), stops, between, probes)
    if is_checked:
        with walk.given.options.on_device(instruction.device):
            check_gradients(walk, index, grads, counts)

    def gradient(source: int) -> Value:
        if source in lookups:
            return rows_gradient(walk, source, lookups[source], grads)
        grad, dtype = grads[source], walk.plan[source].dtype
        if dtype is None or dtype.is_floating or (walk.replay and index in walk.replay.between):
            return grad
        # The nudge keeps 11.999... from truncating to 11.
        return (grad * (1 + 1e-12)).astype(dtype.as_numpy_dtype)

    return tuple(map(gradient, sources))


def _probes(
    plan: Plan, targets: Sequence[int], sources: Sequence[int], stops: frozenset[int]
) -> dict[int, Value]:
    starts = [*sources, *plan.of_kind(Kind.LOOP_ARGUMENT)]
    between = instructions_between(plan, targets, starts, stops)
    return {index: PROBE for index in between if makes_values(plan[index])}


def _differentiate(
    walk: Walk,
    targets: Sequence[int],
    tapped: Sequence[int],
    stops: frozenset[int],
    between: frozenset[int],
    probes: Mapping[int, Value],
) -> tuple[dict[int, Value], dict[int, Value]]:
    """The gradients of the `tapped` instructions, and those of the probes."""
    outer, shareable = walk.replay or Replay({}, {}, frozenset()), between.difference(tapped)
    # What the replay computes replaces the first forward pass, which is then dead code.
    shared = [i for i in shareable if isinstance(walk.values.get(i), jax.Array) and not walk.replay]
    stale = [column for column in walk.stacks if not between.isdisjoint(column)]

    def forward(
        zeros: Sequence[Value], markers: Sequence[Value], probes: Mapping[int, Value]
    ) -> tuple[list[Value], Any]:
        fork = walk.fork()
        fork.order.enforced = False  # The first pass has settled that.
        taps = {index: [zero] for index, zero in zip(tapped, zeros)}
        own = Replay(taps, dict.fromkeys(stops, markers), between, probes=probes)
        fork.replay = own.within(outer)
        for index in between:
            fork.values.pop(index, None)
        for column in stale:
            del fork.stacks[column]
        for index in taps.keys() & fork.values.keys():
            fork.values[index] = own.tap(index, fork.values[index])
        outputs = [y for y in map(dense, fork.evaluate(targets)) if is_float(y)]
        stacks = {c: v for c, v in fork.stacks.items() if not walk.replay and _is_traced(v)}
        return outputs, ([fork.values.get(index) for index in shared], stacks)

    zeros = [_zeros_like(walk.values[index]) for index in tapped]
    markers = [np.float32(0)] if stops else []
    outputs, pull_back, (replayed, stacks) = jax.vjp(forward, zeros, markers, probes, has_aux=True)
    for index, value in zip(shared, replayed):
        if value is not None and value.dtype == walk.values[index].dtype:
            walk.values[index] = value
    for column in stacks.keys() & walk.stacks.keys():
        if _dtypes(stacks[column]) == _dtypes(walk.stacks[column]):
            walk.stacks[column] = stacks[column]
    grads, _, counts = pull_back([jnp.ones_like(output) for output in outputs])
    return dict(zip(tapped, grads)), counts


def instructions_between(
    plan: Plan, targets: Sequence[int], sources: Sequence[int], stops: frozenset[int]
) -> frozenset[int]:
    """The instructions that a source influences, and that influence a target."""

    def smooth_inputs(index: int) -> list[int]:
        instruction = plan[index]
        if index in stops or not (instruction.op.multiple or is_number(instruction.dtype)):
            return []
        inputs = [
            i
            for position, i in enumerate(instruction.inputs)
            if instruction.op.passes_gradient(position)
        ]
        if (
            instruction.dtype
            and instruction.dtype.is_integer
            and not instruction.op.opaque
            and not instruction.op.multiple
        ):
            return [i for i in inputs if (dtype := plan[i].dtype) and dtype.is_integer]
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


def _is_traced(value: Value) -> bool:
    return all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))


def _dtypes(value: Value) -> list[Any]:
    return [leaf.dtype for leaf in jax.tree.leaves(value)]


def _zeros_like(value: Value) -> Value:
    floating = jnp.issubdtype(value.dtype, jnp.floating)
    # Adding a positive zero would take the sign from a negative one.
    return jnp.full(value.shape, -0.0, value.dtype if floating else np.float64)
