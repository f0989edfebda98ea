"""Looking at the values and times of single nodes."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tensorstream_jax._compiler.tracing.interpreter import interpret
from tensorstream_jax._compiler.walk.events import play, result_of
from tensorstream_jax._compiler.walk.values import is_text
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.rows import dense
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._runtime.execution.bound_program import BoundProgram
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS, explain
from tensorstream_jax._runtime.execution.randomness import advance


class Profile:
    """Each node's value and time in the last run."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.rows: list[list[Any]] = []

    def run(self, bound: BoundProgram, fed: Iterable[Any]) -> list[Any]:
        """Like `PreparedRun.run`, but op by op on the run's first device."""
        spec = bound.program.spec
        try:
            feeds, _ = bound.convert(fed)
            with bound.store.lock, x64_restored(), spec.number_mode():
                bound.prepare(feeds)
                arguments = [
                    value if value is None or is_text(value) else bound.placement.place(value)
                    for value in bound.arguments(feeds)
                ]
                outcome = interpret(spec, arguments, observer=self._restart(bound))
                results, stored = result_of(outcome.results), outcome.stored
                play(outcome.events)
                # Copies, since an assigned value may be a feed or another variable's array.
                bound.commit(stored, [to_host(value).copy() for value in stored.values()])
                advance(bound.streams)
                return list(results)
        except RUN_ERRORS as error:
            failure = explain(error, bound)
        raise failure

    def _restart(self, bound: BoundProgram) -> Callable[[int, Value], None]:
        """Forget the last run, and return the observer for the next."""
        self.values, self.rows = {}, []
        since = time.perf_counter_ns()

        def observe(index: int, value: Value) -> None:
            nonlocal since
            node = bound.nodes[index]
            self.values[node.name] = result_of(dense(value))  # Waits for the device.
            elapsed = time.perf_counter_ns() - since
            self.rows.append([node.name, node.operation, elapsed, node.shape.shape])
            since = time.perf_counter_ns()

        return observe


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
