"""Running calls at once, through code that is compiled for their plan and their inputs' shapes."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import jax

from tensorstream_jax._compiler.options import Options
from tensorstream_jax._compiler.tracing.interpreter import Outcome, interpret
from tensorstream_jax._compiler.tracing.program import ProgramSpec
from tensorstream_jax._compiler.tracing.stage import Stage, trace_stage
from tensorstream_jax._compiler.walk.values import fill
from tensorstream_jax._core.registry import Kind, Value
from tensorstream_jax._core.support import RecentlyUsed, x64_restored
from tensorstream_jax._eager.calls import Call
from tensorstream_jax._graph.handle import array_signature, copy_of
from tensorstream_jax._runtime.compilation.jit import jit
from tensorstream_jax._runtime.compilation.programs import fingerprint
from tensorstream_jax._runtime.devices.limits import refuse_unsupported
from tensorstream_jax._runtime.devices.lookup import JaxDevice, default_device, resolve
from tensorstream_jax._runtime.devices.placement import Placement

ROUTINES_PER_CONTEXT = 1024


class Routine:
    """One jitted call or, where the host has a part to play, a walk that goes op by op.

    Attributes:
        on_host: The inputs are small and on the host, where NumPy can compute the plan.
        stage: The traced plan; None for a walk.
        strays: The arguments that must first move to the routine's device.
    """

    def __init__(
        self, spec: ProgramSpec, placement: Placement, arguments: Sequence[Value], on_host: bool
    ) -> None:
        self.spec, self._placement, self.on_host = spec, placement, on_host
        self.strays = [
            position
            for position, value in enumerate(arguments)
            if isinstance(value, jax.Array) and value.sharding != placement.sharding
        ]
        self.stage: Stage | None = None
        if on_host:
            return
        with x64_restored(), spec.number_mode():
            stage = trace_stage(spec, self._gathered(arguments), {})

        def eager_op(*arrays: Value) -> Value:
            outputs = stage.everything(*arrays)
            return outputs[0] if len(outputs) == 1 else outputs  # A bare array returns sooner.

        if stage.request is None:
            self.stage, self.jitted = stage, jit(eager_op, placement.sharding)

    def run(self, arguments: Sequence[Value]) -> Outcome:
        stage, arguments = self.stage, self._gathered(arguments)
        if stage is None:
            return self._walk(arguments)
        with x64_restored(), self.spec.number_mode():
            outputs = self.jitted(*stage.for_device(arguments)) if stage.output_count else []
        outputs = [outputs] if stage.output_count == 1 else outputs
        results, stored, events = fill(
            (stage.results, stage.stored, stage.events), outputs, arguments
        )
        return Outcome(results, dict(zip(stage.written, stored)), events)

    def _gathered(self, arguments: Sequence[Value]) -> list[Value]:
        gathered = list(arguments)
        for position in self.strays:
            gathered[position] = self._placement.place(gathered[position])
        return gathered

    def _walk(self, arguments: list[Value]) -> Outcome:
        spec = self.spec
        # A walk passes arrays on as they are, and no result may share a variable's buffer.
        count = spec.first_feed
        arguments[:count] = map(copy_of, arguments[:count])
        with x64_restored(), spec.number_mode(), jax.default_device(self._placement.devices[0]):
            outcome = interpret(spec, arguments, observer=lambda *_: None)
        return outcome._replace(stored={at: copy_of(new) for at, new in outcome.stored.items()})


class Routines:
    """The routines that a context has used lately."""

    def __init__(self) -> None:
        self._cache: RecentlyUsed[Hashable, Routine] = RecentlyUsed(ROUTINES_PER_CONTEXT)

    def run(self, call: Call, device: str, on_host: bool = False) -> tuple[Routine, Outcome]:
        """Run on the named device, or else where the first input that is on a device is."""
        literals = call.literals()
        spec = ProgramSpec(call.plan, Options(), call.plan.of_kind(Kind.PLACEHOLDER), literals)
        arguments = call.arguments(spec)
        key = (
            call.plan,
            device,
            jax.default_device.value,
            *map(array_signature, arguments),
            *map(fingerprint, literals.values()),
        )
        routine = self._cache.get(key)
        if routine is None:
            placement = placement_on(resolve(device) or _first_device(arguments))
            if not on_host:
                refuse_unsupported(call.plan, (), placement)
            spec = spec._replace(options=placement.options)
            routine = self._cache.put(key, Routine(spec, placement, arguments, on_host))
        return routine, routine.run(arguments)


def placement_on(device: JaxDevice | None) -> Placement:
    return _placement((device or default_device(),))


_placement = functools.cache(Placement)


def _first_device(arguments: Sequence[Value]) -> Any:
    for value in arguments:
        if isinstance(value, jax.Array) and value.sharding.num_devices == 1:
            return value.device
    return None
