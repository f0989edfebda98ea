"""Looking at the values and times of single nodes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._compiler.tracing.stage import new_values, standard_promotion
from tensorstream_jax._compiler.walk.values import is_text
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.rows import dense
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS, explain
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._runtime.execution.randomness import advance
from tensorstream_jax._runtime.execution.staged import play, result_of

if TYPE_CHECKING:
    from tensorstream_jax._runtime.session import Session


class Profile:
    """Each node's value and time in the last run."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.rows: list[list[Any]] = []

    def run(self, binding: PreparedRun, fed: Iterable[Any]) -> list[Any]:
        """Like `PreparedRun.run`, but op by op on the run's first device."""
        source = binding.program.source
        try:
            feeds, _ = binding.convert(fed)
            with binding.store.lock, x64_restored(), source.number_mode(), standard_promotion():
                binding.prepare(feeds)
                arguments = [
                    value if value is None or is_text(value) else binding.placement.place(value)
                    for value in binding.arguments(feeds)
                ]
                walk = source.start(arguments, {}, self._restart(binding))
                results = result_of(dense(tuple(walk.evaluate(source.plan.fetches))))
                play(walk.events)
                stored = new_values(walk, arguments)
                # Copies, since an assigned value may be a feed or another variable's array.
                binding.commit(stored, [np.array(value) for value in stored.values()])
                advance(binding.streams)
                return list(results)
        except RUN_ERRORS as error:
            failure = explain(error, binding.nodes)
        raise failure

    def _restart(self, binding: PreparedRun) -> Callable[[int, Value], None]:
        """Forget the last run, and return the observer for the next."""
        self.values, self.rows = {}, []
        since = time.perf_counter_ns()

        def observe(index: int, value: Value) -> None:
            nonlocal since
            node = binding.nodes[index]
            self.values[node.name] = result_of(dense(value))  # Waits for the device.
            elapsed = time.perf_counter_ns() - since
            self.rows.append([node.name, node.operation, elapsed, node.shape.shape])
            since = time.perf_counter_ns()

        return observe


class ReportTool:
    """Reports on sessions made with `profile_enabled=True`."""

    @staticmethod
    def profile_for(session: Session, order_by: str = "slowest") -> list[list[Any]]:
        """Rows `[name, op, nanoseconds, static shape]` for the nodes of the last run.

        The slowest come first, or with any other `order_by` the fastest. An op's first run
        includes compiling it, so profile a later one.
        """
        if session._profile is None:
            raise errors.FailedPreconditionError("make the session with profile_enabled=True")
        return sorted(session._profile.rows, key=lambda row: row[2], reverse=order_by == "slowest")


def dump(
    graph: Graph, values: Mapping[str, Any], selector: Callable[[str, Operation], object] | None
) -> str:
    return "\n".join(
        f"{name} {node.to_math(True, 1)} = {_one_line(values[name])}"
        for name, node in graph.nodes.items()
        if name in values and (selector is None or selector(name, node))
    )


def _one_line(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_one_line, value))}]"
    return " ".join(np.array2string(np.asarray(value), separator=", ").split())
