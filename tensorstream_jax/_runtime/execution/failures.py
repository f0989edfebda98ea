"""Turning what went wrong in a run into an error for users."""

import jax

from tensorstream_jax._compiler.walk.values import InstructionError
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import (
    DeviceError,
    as_package_error,
    is_from_device,
    reworded,
    traced_error,
)
from tensorstream_jax._graph.nodes import blame
from tensorstream_jax._graph.variable import as_variable
from tensorstream_jax._runtime.execution.bound_program import BoundProgram

# Raise `explain(error)` after the handler, not in it, so that no internal traceback comes along.
RUN_ERRORS = (
    InstructionError,
    jax.errors.JaxRuntimeError,
    jax.errors.TracerArrayConversionError,
    DeviceError,
    FloatingPointError,  # Of `jax_debug_nans`.
    MemoryError,
    ValueError,
)


def explain(error: Exception, bound: BoundProgram) -> Exception:
    """The error to raise. Variables that went down with a device's error become uninitialised."""
    if isinstance(error, InstructionError):
        return blame(bound.nodes[error.index], error.error)
    # Under a user's `jax.jit`, JAX refuses a call with compiler options.
    if isinstance(error, jax.errors.TracerArrayConversionError) or "nested jit" in str(error):
        return traced_error()
    if isinstance(error, ValueError) and not is_from_device(error):
        return error
    failure = as_package_error(error)
    with bound.store.lock:
        lost = {v: cell for v, cell in zip(bound.variables, bound.cells) if _is_lost(cell.value)}
        bound.store.write(lost.values(), [None] * len(lost))
    cause = str(failure).rstrip(".")
    if not lost:
        return reworded(failure, f"{cause}. No variable was lost.")
    names = ", ".join(as_variable(node).name for node in lost)
    return reworded(
        failure,
        f"{cause}. These variables were being updated in place and could not be kept: {names}. "
        "Restore them from a checkpoint, or initialise them again.",
    )


def _is_lost(value: Value) -> bool:
    try:
        jax.block_until_ready(value)
    except RuntimeError:
        return True
    return False
