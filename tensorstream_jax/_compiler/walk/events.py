"""Acting on the checks and effects that a walk has recorded."""

from collections.abc import Callable, Iterable
from typing import Any

from tensorstream_jax._compiler.walk.values import Event, InstructionError
from tensorstream_jax._core.literals import computed, to_result
from tensorstream_jax._core.registry import Value


def result_of(value: Value, deliver: Callable[[Value], Any] = to_result) -> Any:
    if isinstance(value, tuple):
        return [result_of(item, deliver) for item in value]
    return None if value is None else deliver(value)


def play(events: Iterable[Event]) -> None:
    """Carry out the effects that happened, up to the first check that failed."""
    for event in events:
        if computed(event.happened):
            outcome = event.action(*map(result_of, event.values))
            if event.is_check:
                raise InstructionError(event.instruction, outcome)
