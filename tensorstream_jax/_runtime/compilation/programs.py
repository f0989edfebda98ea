"""Compiled code, cached by the structure of its plan."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.tracing.stage import Source, Stage
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import SMALL, Kind, Value
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._runtime.compilation.jit import compiler_options
from tensorstream_jax._runtime.compilation.spreading import SpreadFunction
from tensorstream_jax._runtime.devices.placement import Placement
from tensorstream_jax._runtime.storage.donation import DonatingFunction
from tensorstream_jax._runtime.storage.packing import Shape, on_pack

PROGRAMS_PER_GRAPH = 128
STAGES_PER_PROGRAM = 64


class CompiledStage:
    """A stage and its jitted forms, each compiled when first called.

    Args:
        split: The positions of the arguments whose rows the devices share.

    Attributes:
        loops: The fused loops around this stage.
    """

    def __init__(self, stage: Stage, placement: Placement, split: Container[int]) -> None:
        self.stage, self._placement, self._split = stage, placement, split
        self.loops: RecentlyUsed[Hashable, Any] = RecentlyUsed(8)
        self._in_place: dict[tuple[int, ...], DonatingFunction] = {}

    @cached_property
    def everything(self) -> Callable[..., Any]:
        if self._placement.spread:
            devices = [device for _, device in self._placement.spread]
            return SpreadFunction(self.stage, devices)

        def run(*arguments: Value) -> Any:
            return self.stage.everything(*self.shared(arguments))

        return jax.jit(run, out_shardings=self._placement.sharding)

    def in_place(
        self, packed: tuple[int, ...] = (), shapes: Sequence[Shape] = ()
    ) -> DonatingFunction:
        """`Stage.in_place`, with the variables at `packed`, of those shapes, in one array."""
        if packed not in self._in_place:

            def run(*arguments: Value) -> Any:
                return self.stage.in_place(*self.shared(arguments))

            written = self.stage.written
            function, written = on_pack(run, written, packed, shapes) if packed else (run, written)
            self._in_place[packed] = DonatingFunction(
                function,
                written,
                out_shardings=self._placement.sharding,
                compiler_options=compiler_options(self.stage),
            )
        return self._in_place[packed]

    def shared(self, arguments: Sequence[Value]) -> list[Value]:
        """The arguments while tracing, with the batch split among the devices."""
        share = self._placement.share_rows
        return [share(value) if i in self._split else value for i, value in enumerate(arguments)]


class Program:
    """The stages of one `Source`, by the shapes and host answers that led to them."""

    def __init__(self, source: Source, placement: Placement) -> None:
        self.source, self._placement = source, placement
        plan = source.plan
        self._split = {
            position
            for position, index in enumerate(source.supplied, len(plan.of_kind(Kind.VARIABLE)))
            if plan.steps[index].op.kind is Kind.PLACEHOLDER
            and placement.splits(plan.steps[index].dims)
        }
        self._stages: RecentlyUsed[Hashable, CompiledStage] = RecentlyUsed(STAGES_PER_PROGRAM)

    def stage(
        self, path: Hashable, arguments: Sequence[Value], answers: Mapping[Hashable, Any]
    ) -> CompiledStage:
        compiled = self._stages.get(path)
        if compiled is None:
            # A stage that computes nothing gets no shortcut, so it is read under the store's lock.
            stage = Stage(self.source, arguments, answers, may_lend=True)
            compiled = self._stages.put(path, CompiledStage(stage, self._placement, self._split))
        return compiled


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
