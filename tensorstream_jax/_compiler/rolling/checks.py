"""Naming the check that the unrolled loop would have failed first."""

import functools
import itertools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from tensorstream_jax._compiler.analysis.alignment import Column
from tensorstream_jax._compiler.lowering import any_check_failed
from tensorstream_jax._compiler.walk.values import Event, InstructionError
from tensorstream_jax._core.registry import Value


def of_all_passes(column: Column, check: Event) -> Event:
    """One check, given one whose traced arrays have a leading axis of passes."""
    stacked, error = [isinstance(value, jax.Array) for value in check.values], check.action

    def explain(failed: Value, *values: Value) -> InstructionError:
        at = min(np.flatnonzero(failed), key=column.__getitem__)
        own = (value[at] if each else value for value, each in zip(values, stacked))
        return InstructionError(column[at], error(*own))

    return Event(column[0], True, explain, check.happened.any(), (check.happened, *check.values))


def in_plan_order(events: Sequence[Event]) -> list[Event]:
    """The events, with each stretch of checks as one that raises the error of the earliest."""
    merged = []
    for is_check, group in itertools.groupby(events, lambda event: event.is_check):
        stretch = list(group)
        if is_check:
            explain = functools.partial(_earliest, [(e.instruction, e.action) for e in stretch])
            reports = tuple((check.happened, *check.values) for check in stretch)
            stretch = [
                Event(stretch[0].instruction, True, explain, any_check_failed(stretch), reports)
            ]
        merged += stretch
    return merged


def _earliest(checks: Sequence[tuple[int, Callable[..., Exception]]], *reports: Value) -> None:
    failures = [
        InstructionError(index, explain(*values))
        for (index, explain), (failed, *values) in zip(checks, reports)
        if failed
    ]
    raise min(failures, key=lambda failure: failure.index)
