"""Stopping a run at the op that gives it a NaN or an infinity."""

import functools
import math
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.lowering import OpLowering
from tensorstream_jax._compiler.plan import Instruction
from tensorstream_jax._compiler.walk.state import Walk
from tensorstream_jax._compiler.walk.values import InstructionError, is_known
from tensorstream_jax._core.registry import SOURCE_KINDS, Kind, Value
from tensorstream_jax._core.rows import Rows

_MAKE_VALUES = (Kind.PURE, Kind.RANDOM, Kind.HOST, Kind.STATEFUL)


def makes_values(instruction: Instruction) -> bool:
    """Others hand on what has been checked where it was made."""
    return instruction.op.kind in _MAKE_VALUES and not instruction.op.opaque


def check_result(walk: Walk, index: int, inputs: Sequence[Value], result: Value) -> None:
    """No NaN is accepted, and an infinity only if it stems from a constant, as a mask's does."""
    instruction = walk.plan[index]
    is_origin = instruction.op.kind in SOURCE_KINDS or makes_values(instruction)
    if walk.replay is not None or not is_origin:
        return
    with walk.given.options.on_device(instruction.device):
        for value in floats_in(result):
            xp = np if is_known(value) else jnp
            made = xp.isinf(value) & ~_given_infinity(instruction, inputs)
            _refuse(walk, index, value, xp.isnan(value) | made)


def floats_in(tree: Value) -> list[Value]:
    leaves = (leaf.values if isinstance(leaf, Rows) else leaf for leaf in jax.tree.leaves(tree))
    arrays = (leaf for leaf in leaves if isinstance(leaf, jax.Array | np.ndarray))
    return [array for array in arrays if jnp.issubdtype(array.dtype, jnp.floating)]


def _given_infinity(instruction: Instruction, inputs: Sequence[Value]) -> Value:
    """Where an infinite result is not the op's own doing."""
    settings = (value for _, value in instruction.attrs if isinstance(value, float))
    if instruction.op.kind is Kind.CONSTANT or any(map(math.isinf, settings)):
        return np.True_
    by_element = instruction.op.elementwise and not any(isinstance(x, Rows) for x in inputs)
    found = ((np if is_known(x) else jnp).isinf(x) for x in floats_in(inputs))
    return functools.reduce(operator.or_, (x if by_element else x.any() for x in found), np.False_)


def _refuse(walk: Walk, index: int, value: Value, is_bad: Value) -> None:
    if 0 in value.shape:
        return
    shape = value.shape

    def error(at: Value, element: Value) -> Exception:
        position = [int(i) for i in np.unravel_index(at, shape)]
        return errors.InvalidArgumentError(f"the tensor holds {element} at {position}")

    # One element is reported, since all the tensors of a run might not fit in memory at once.
    at = is_bad.argmax()
    element = (value if is_known(is_bad) else jnp.asarray(value)).ravel()[at]
    try:
        OpLowering(walk, index).check(~is_bad.any(), error, at, element)
    except errors.InvalidArgumentError as failure:
        raise InstructionError(index, failure) from None
