"""Finding the op in whose derivative a NaN or an infinity is born.

Identities around an op see the gradients that enter and leave it. What they see comes out of
`jax.vjp` as the gradient of a *probe*, which thus passes through branches and adds up over loops.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.lowering import OpLowering
from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import InstructionError, is_float
from tensorstream_jax._core.registry import Kind, Value

# A probe's gradient counts how often the op's derivative ran, gave a gradient that is not finite,
# and did so though it had been given a finite one.
_RAN, _GAVE, _MADE = range(3)
PROBE = np.zeros(3, np.float32)


def _is_spoilt(arrays: Value) -> Value:
    flags = [~jnp.isfinite(array).all() for array in jax.tree.leaves(arrays)]
    return functools.reduce(jnp.logical_or, flags, jnp.bool_(False))


@jax.custom_vjp
def _before(inputs: Value, _: Value) -> tuple[Value, Value]:
    """The inputs, and a token by whose gradient `_after` reports."""
    return inputs, jnp.float32(0)


def _before_backward(_: None, gradients: Any) -> tuple[Value, Value]:
    of_inputs, spoilt_results = gradients
    gave = _is_spoilt(of_inputs)
    return of_inputs, jnp.stack([True, gave, gave & (spoilt_results == 0)]).astype(PROBE.dtype)


@jax.custom_vjp
def _after(result: Value, _: Value) -> Value:
    return result


_before.defvjp(lambda *arguments: (_before(*arguments), None), _before_backward)
_after.defvjp(
    lambda *arguments: (_after(*arguments), None),
    lambda _, gradient: (gradient, _is_spoilt(gradient).astype(np.float32)),
)


def probed(
    walk: Walk, index: int, inputs: Sequence[Value], lower: Callable[[Sequence[Value]], Value]
) -> Value:
    """`lower(inputs)` in a replay that has a probe for the instruction."""
    replay, instruction = walk.replay, walk.plan[index]
    assert replay is not None
    # Any other input would be given a gradient that nothing asks for.
    varying = {
        position: value
        for position, (source, value) in enumerate(zip(instruction.inputs, inputs))
        if source in replay.between or source in replay.zeros
        if instruction.op.passes_gradient(position) and is_float(value)
    }
    if not varying:
        return lower(inputs)
    varying, token = _before(varying, replay.probes[index])
    result = lower([varying.get(position, value) for position, value in enumerate(inputs)])
    return jax.tree.map(lambda leaf: _after(leaf, token) if is_float(leaf) else leaf, result)


def check_gradients(
    walk: Walk, index: int, grads: Mapping[int, Value], counts: Mapping[int, Value]
) -> None:
    """Refuse gradients that are not finite. `counts` are the gradients of the probes."""
    plan, sources, ops = walk.plan, list(grads), list(counts)

    def error(are_spoilt: Value, rows: Value) -> Exception:
        spoilt = {source for source, is_spoilt in zip(sources, are_spoilt) if is_spoilt}
        culprit = _culprit(plan, index, spoilt, dict(zip(ops, rows)))
        if culprit is None:
            return errors.InvalidArgumentError("a gradient holds nan or inf")
        cause = "in the backward pass, the derivative of this op gives nan or inf"
        return InstructionError(culprit, errors.InvalidArgumentError(cause))

    flags = jnp.stack([_is_spoilt(grad) for grad in grads.values()])
    rows = jnp.stack([*counts.values(), PROBE])
    OpLowering(walk, index).check(~flags.any(), error, flags, rows)


def _culprit(plan: Plan, end: int, spoilt: set[int], counts: Mapping[int, Value]) -> int | None:
    """The last op to make a bad gradient that gets as far as a source. A `where` may drop one."""
    reaching, culprit = {*spoilt, *plan.of_kind(Kind.LOOP_ARGUMENT)}, None
    for index in range(end):
        own = counts.get(index, PROBE)
        if not reaching.isdisjoint(plan[index].inputs) and (own[_GAVE] or not own[_RAN]):
            reaching.add(index)
            culprit = index if own[_MADE] else culprit
    return culprit
