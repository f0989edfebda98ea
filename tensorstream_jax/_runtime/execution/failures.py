"""Turning what went wrong in a run into an error for users."""

from __future__ import annotations

from collections.abc import Sequence

import jax

from tensorstream_jax._compiler.lowering import as_package_error
from tensorstream_jax._compiler.walk.values import StepError
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import traced_error
from tensorstream_jax._graph.nodes import Operation

# Raise `explain(error)` after the handler, not in it, so that no internal traceback comes along.
RUN_ERRORS = (
    StepError,
    jax.errors.JaxRuntimeError,
    jax.errors.TracerArrayConversionError,
    MemoryError,
)


def explain(error: Exception, nodes: Sequence[Operation]) -> Exception:
    """The error to raise. Variables that went down with a device's error become uninitialised."""
    if isinstance(error, StepError):
        return nodes[error.index]._blame(error.error)
    if isinstance(error, jax.errors.TracerArrayConversionError):
        return traced_error()
    failure = as_package_error(error)
    store = nodes[0]._graph._store
    with store.lock:
        variables = [node._variable for node in nodes if node._variable is not None]
        packed = {variable for variable in variables if variable._cell.is_packed}
        # Slots whose pack went down come out of it without a value.
        lost = [v for v in variables if _is_lost(v._cell.value, had_value=v in packed)]
        store.write([variable._cell for variable in lost], [None] * len(lost))
    cause = str(failure).rstrip(".")
    if not lost:
        return type(failure)(f"{cause}. No variable was lost.")
    names = ", ".join(variable.name for variable in lost)
    return type(failure)(
        f"{cause}. These variables were being updated in place and could not be kept: {names}. "
        "Restore them from a checkpoint, or initialise them again."
    )


def _is_lost(value: Value, had_value: bool) -> bool:
    try:
        jax.block_until_ready(value)
    except RuntimeError:
        return True
    return had_value and value is None
