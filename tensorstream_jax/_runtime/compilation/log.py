"""Telling users what a session has compiled, and why."""

import functools
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

import jax

from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.nodes import warn

_KEPT = 1000
# When to warn: so many runs compiled for one reason, for so long, and for most of the time.
LOOP_RUNS, LOOP_SECONDS, LOOP_SHARE = 16, 1.0, 0.5


@dataclass(frozen=True)
class Compilation:
    """The compiling that one run had to wait for.

    Attributes:
        fetches: The names of what it fetched.
        cause: What was new about it.
        programs: How many programs XLA compiled.
        seconds: How long tracing and compiling took.
    """

    fetches: tuple[str, ...]
    cause: str
    programs: int
    seconds: float


@dataclass(frozen=True)
class CompilationReport:
    """What `Session.compilation_report` returns. It prints as a table.

    Attributes:
        programs: How many programs XLA has compiled for the session.
        seconds: How long tracing and compiling them took.
        compilations: The runs that waited for that, oldest first; the last 1,000 of them.
    """

    programs: int
    seconds: float
    compilations: tuple[Compilation, ...]

    def __str__(self) -> str:
        rows = (
            f"{row.seconds:8.3f} s  {_listed(row.fetches)}: {row.cause}"
            for row in self.compilations
        )
        return "\n".join([f"Programs compiled: {self.programs}, in {self.seconds:.3f} s", *rows])


class Cause(NamedTuple):
    """Why a run compiled, and what to tell a user whose runs keep compiling for that reason."""

    fetches: tuple[str, ...]
    text: str
    advice: str | None = None


@dataclass
class _Stopwatch:
    programs: int = 0
    spans: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class _Streak:
    """The latest runs that compiled for one reason: when each began, and how long it compiled."""

    runs: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=10 * LOOP_RUNS))

    def dominates(self) -> bool:
        seconds, now = 0.0, time.monotonic()
        for count, (began, spent) in enumerate(reversed(self.runs), 1):
            seconds += spent
            if count >= LOOP_RUNS and seconds >= max(LOOP_SECONDS, LOOP_SHARE * (now - began)):
                return True
        return False


_stopwatch: ContextVar[_Stopwatch | None] = ContextVar("stopwatch", default=None)


class CompilationLog:
    """One session's compilations."""

    def __init__(self) -> None:
        self._programs, self._seconds = 0, 0.0
        self._latest: deque[Compilation] = deque(maxlen=_KEPT)
        self._streaks: RecentlyUsed[Hashable, _Streak] = RecentlyUsed(64)
        self._warning: str | None = None
        self._has_warned = False

    def report(self) -> CompilationReport:
        return CompilationReport(self._programs, self._seconds, tuple(self._latest))

    def warn_if_due(self) -> None:
        """Call this before a run: a warning may have been made an error, and must lose no step."""
        if self._warning is not None and not self._has_warned:
            self._has_warned = True
            warn(self._warning)

    @contextmanager
    def watching(self, cause: Callable[[], Cause]) -> Iterator[None]:
        """Note what is compiled within. `cause` is asked afterwards, and only if anything was."""
        _listen()
        stopwatch, began = _Stopwatch(), time.monotonic()
        token = _stopwatch.set(stopwatch)
        try:
            yield
        finally:
            _stopwatch.reset(token)
            if stopwatch.programs:
                self._note(cause(), stopwatch, began)

    def _note(self, cause: Cause, stopwatch: _Stopwatch, began: float) -> None:
        seconds = sum(end - start for start, end in stopwatch.spans)
        self._programs += stopwatch.programs
        self._seconds += seconds
        self._latest.append(Compilation(cause.fetches, cause.text, stopwatch.programs, seconds))
        if cause.advice is None or self._warning is not None:
            return
        streak = self._streaks.get(cause.advice) or self._streaks.put(cause.advice, _Streak())
        streak.runs.append((began, seconds))
        if streak.dominates():
            self._warning = (
                f"most of this loop's time goes into compiling, because {cause.advice}. "
                "Session.compilation_report() has the details."
            )


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


@functools.cache
def _listen() -> None:
    jax.monitoring.register_event_time_span_listener(_add_span)


def _add_span(event: str, start_time: float, end_time: float, **_: object) -> None:
    stopwatch = _stopwatch.get()
    if stopwatch is not None and event.startswith("/jax/core/compile/"):
        while stopwatch.spans and stopwatch.spans[-1][0] >= start_time:
            stopwatch.spans.pop()  # It lies within this one.
        stopwatch.spans.append((start_time, end_time))
        stopwatch.programs += event.endswith("backend_compile_duration")
