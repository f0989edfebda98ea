"""Compiled code, cached by the structure of its plan."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tensorstream_jax._compiler.plan import Plan
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.tracing.stage import Stage, trace_stage
from tensorstream_jax._compiler.walk.values import Output
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import SMALL, Value
from tensorstream_jax._core.support import RecentlyUsed
from tensorstream_jax._graph.graph import GraphBuilder
from tensorstream_jax._runtime.compilation.effort import (
    FULL,
    QUICK,
    CompilerOptions,
    steady_options,
)
from tensorstream_jax._runtime.compilation.jit import jit
from tensorstream_jax._runtime.compilation.spreading import SpreadFunction
from tensorstream_jax._runtime.compilation.work import Work
from tensorstream_jax._runtime.devices.placement import Placement

T = TypeVar("T")

PROGRAMS_PER_GRAPH = 128
STAGES_PER_PROGRAM = 128
_FORMS_PER_STAGE = 10


class CompiledStage:
    """A stage and its jitted forms, each compiled when first called.

    Attributes:
        options: XLA's, for all the forms, which thus round alike.
    """

    def __init__(
        self, stage: Stage, placement: Placement, work: Work, options: CompilerOptions
    ) -> None:
        self.stage, self.placement, self.work, self.options = stage, placement, work, options
        self._forms: RecentlyUsed[Hashable, Any] = RecentlyUsed(_FORMS_PER_STAGE)

    @cached_property
    def quick(self) -> "CompiledStage":
        """The same stage, to be compiled at the least effort."""
        return CompiledStage(self.stage, self.placement, self.work, self.options | QUICK)

    @property
    def is_quick(self) -> bool:
        return self.options.items() >= QUICK.items()

    @cached_property
    def everything(self) -> Callable[..., Any]:
        if self.placement.spread:
            return SpreadFunction(self.stage, [device for _, device in self.placement.spread])
        everything = self._sharing_rows(self.stage.everything)
        shardings = [self.placement.sharding] * self.stage.output_count
        for position, stored in zip(self.stage.written, self.stage.stored):
            if isinstance(stored, Output):
                shardings[stored.position] = self.placement.variable_sharding(position)
        return jit(everything, shardings, compiler_options=self.options)

    @property
    def in_place(self) -> Callable[..., Any]:
        """`Stage.in_place`, for a form to wrap and compile."""
        return self._sharing_rows(self.stage.in_place)

    def form(self, key: Hashable, make: Callable[[], T]) -> T:
        """What a rewrite makes of this stage, made once."""
        made: T = self._forms.get(key) or self._forms.put(key, make())
        return made

    def _sharing_rows(self, function: Callable[..., Any]) -> Callable[..., Any]:
        spec, placement = self.stage.spec, self.placement
        fed = enumerate(spec.fed, spec.first_feed)
        split = {
            position for position, index in fed if placement.shares_rows(spec.plan[index].dims)
        }

        def run(*arguments: Value) -> Any:
            share = placement.share_rows
            return function(*(share(x) if i in split else x for i, x in enumerate(arguments)))

        return run


class Program:
    """The stages of one `ProgramSpec`, by the shapes and host answers that led to them."""

    def __init__(self, spec: ProgramSpec, placement: Placement) -> None:
        self.spec, self.placement = spec, placement
        self.stages: RecentlyUsed[Hashable, CompiledStage] = RecentlyUsed(STAGES_PER_PROGRAM)

    def stage(
        self, path: Hashable, arguments: Sequence[Value], answers: Mapping[Hashable, Any]
    ) -> CompiledStage:
        compiled = self.stages.get(path)
        if compiled is None:
            # A stage that computes nothing gets no fast path, so it is read under the store's lock.
            stage = trace_stage(self.spec, arguments, answers, may_lend=True)
            work = Work.of(stage, stage.for_device(arguments))
            options = steady_options(stage, work) if self.placement.varies_effort else FULL
            compiled = self.stages.put(path, CompiledStage(stage, self.placement, work, options))
        return compiled


def cached_program(
    builder: GraphBuilder,
    plan: Plan,
    placement: Placement,
    fed: tuple[int, ...],
    constants: Mapping[int, HostArray],
) -> Program:
    """A program for the plan. A constant is an argument if it is large, or seen to vary.

    Ops built in a loop give plans that differ only in constants.
    """
    if builder.programs is None:
        builder.programs = RecentlyUsed(PROGRAMS_PER_GRAPH)
    programs: RecentlyUsed[Hashable, Program] = builder.programs
    cached = programs.get(key := (plan, placement, fed))
    if cached is None:
        literals = {index: value for index, value in constants.items() if value.size <= SMALL}
    else:
        before = cached.spec.literals
        literals = {i: value for i, value in before.items() if _same(value, constants[i])}
        if len(literals) == len(before):
            return cached
    return programs.put(
        key, Program(ProgramSpec(plan, placement.options, fed, literals), placement)
    )


def fingerprint(array: HostArray) -> Hashable:
    """Equal only for arrays of one dtype that agree bit for bit, NaN and -0.0 included."""
    return array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()


def _same(a: HostArray, b: HostArray) -> bool:
    return a is b or fingerprint(a) == fingerprint(b)
