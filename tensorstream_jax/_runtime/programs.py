"""Compiled code, cached by the structure of its plan."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.stage import Source, Stage
from tensorstream_jax._graph.literals import HostArray
from tensorstream_jax._graph.registry import SMALL, Value
from tensorstream_jax._runtime.devices import Placement
from tensorstream_jax._support import RecentlyUsed

PROGRAMS_PER_GRAPH = 128
STAGES_PER_PROGRAM = 64


class CompiledStage:
    """A stage and its jitted forms, each compiled when first called.

    Attributes:
        warm: `in_place` has run before, so JAX now calls it without running any Python.
    """

    def __init__(self, stage: Stage, placement: Placement) -> None:
        self.stage, self._placement = stage, placement
        self.warm = False
        self.loops: RecentlyUsed[Hashable, Any] = RecentlyUsed(8)

    @cached_property
    def everything(self) -> Any:
        return self._jit(self.stage.everything)

    @cached_property
    def in_place(self) -> Any:
        # Unless kept, a variable that is only overwritten would not be donated.
        return self._jit(self.stage.in_place, donate_argnums=self.stage.written, keep_unused=True)

    def _jit(self, function: Any, **options: Any) -> Any:
        def run(*arguments: Value) -> Any:
            return function(*arguments)

        return jax.jit(run, out_shardings=self._placement.sharding, **options)


class Program:
    """The stages of one `Source`, by the shapes and host answers that led to them."""

    def __init__(self, source: Source, placement: Placement) -> None:
        self.source, self._placement = source, placement
        self._stages: RecentlyUsed[Hashable, CompiledStage] = RecentlyUsed(STAGES_PER_PROGRAM)

    def stage(
        self, path: Hashable, arguments: Sequence[Value], answers: Mapping[Hashable, Any]
    ) -> CompiledStage:
        return self._stages.get(path) or self._stages.put(
            path, CompiledStage(Stage(self.source, arguments, answers), self._placement)
        )


class ProgramCache:
    """One graph's programs. Ops built in a loop give plans that differ only in constants."""

    def __init__(self) -> None:
        self._programs: RecentlyUsed[Hashable, Program] = RecentlyUsed(PROGRAMS_PER_GRAPH)

    def program(
        self,
        plan: Plan,
        placement: Placement,
        fed: tuple[int, ...],
        constants: Mapping[int, HostArray],
    ) -> Program:
        """A program for the plan. A constant is an argument if it is large, or seen to vary."""
        key = plan, placement, fed
        cached = self._programs.get(key)
        if cached is None:
            literals = {index: value for index, value in constants.items() if value.size <= SMALL}
        else:
            before = cached.source.literals
            literals = {i: value for i, value in before.items() if _same(value, constants[i])}
            if len(literals) == len(before):
                return cached
        supplied = (*fed, *(index for index in constants if index not in literals))
        source = Source(plan, placement.options, literals, supplied)
        return self._programs.put(key, Program(source, placement))


def fingerprint(array: HostArray) -> Hashable:
    """Equal only for arrays of one dtype that agree bit for bit, NaN and -0.0 included."""
    return array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()


def _same(a: HostArray, b: HostArray) -> bool:
    return a is b or fingerprint(a) == fingerprint(b)
