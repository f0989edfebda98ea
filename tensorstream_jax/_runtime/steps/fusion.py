"""The rewrite that runs many steps as one compiled loop."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax._compiler.walk.values import fill
from tensorstream_jax._core.literals import to_host, to_result
from tensorstream_jax._core.registry import Value
from tensorstream_jax._runtime.compilation.programs import CompiledStage
from tensorstream_jax._runtime.execution.bound_program import BoundProgram
from tensorstream_jax._runtime.execution.randomness import advance, moved_on
from tensorstream_jax._runtime.steps.series import Series
from tensorstream_jax._runtime.storage.donation import DonatingFunction

# On the CPU a step of more arithmetic than this gains nothing from a loop, which saves only
# the few microseconds of a call.
_LIGHT_STEP_FLOPS = 5e6
# How long one call may keep Ctrl-C and progress bars waiting.
_SECONDS_PER_CALL = 0.1
# The number of steps is an argument, but the buffers for feeds and results have a fixed
# capacity. A few sizes keep both the compilations and the unused room few.
_CAPACITIES = (256, 4096, 65536)
WINDOW_BYTES = 16 << 20


class Roles(NamedTuple):
    """Which of a run's needed feeds change from step to step, by position among them.

    Attributes:
        stepped: Those that have a leading step axis.
        carried: Those that take a result of the step before, each with that result's position.
        kept: How many of the first results are collected.
        watched: How many of the last of those end the loop when they are not finite.
    """

    stepped: tuple[int, ...]
    carried: tuple[tuple[int, int], ...]
    kept: int
    watched: int


class Progress(NamedTuple):
    """What one call did: the steps that stand, and whether the next one failed a check."""

    steps: int
    failed: bool
    results: list[Any]
    carried: list[Value]


class FusedLoop:
    """A stage inside `lax.while_loop`.

    Attributes:
        usable: Whether the loop gives what single runs would, and is the faster.
    """

    def __init__(
        self, bound: BoundProgram, compiled: CompiledStage, arguments: Sequence[Value], roles: Roles
    ) -> None:
        self._compiled, self._stage, self._roles = compiled, compiled.stage, roles
        self._first_feed = compiled.stage.spec.first_feed
        self._keys = compiled.stage.spec.keys_position if bound.streams else None
        self._sharding = bound.placement.sharding
        self._functions: dict[Any, DonatingFunction] = {}
        self._pace = 1  # Steps per call.
        self.usable = self._stage.updates_in_place and _pays(bound, compiled, arguments)
        if self.usable:
            self._shapes = jax.eval_shape(lambda *a: self._step(a)[1], *arguments)
            feeds = arguments[self._first_feed :]
            self.usable = all(feeds[i].shape == self._shapes[j].shape for i, j in roles.carried)
            rows = [
                *(feeds[i] for i in roles.stepped),
                *jax.tree.leaves(self._shapes[: roles.kept]),
            ]
            step_bytes = sum(math.prod(row.shape) * row.dtype.itemsize for row in rows)
            self._room = max(WINDOW_BYTES // max(step_bytes, 1), 1)

    def advance(
        self,
        bound: BoundProgram,
        feeds: Sequence[Value],
        series: Series,
        start: int,
        stop: int,
        meanwhile: Callable[[], object] | None,
    ) -> Progress:
        """Run steps from `start`, up to `stop` or for about a tenth of a second."""
        fitting = next((size for size in _CAPACITIES if size >= stop), _CAPACITIES[-1])
        capacity = min(fitting, self._room)
        next_window = start - start % capacity + capacity
        count = min(stop - start, next_window - start, self._pace)
        arguments, resident = [*bound.arguments(feeds), np.array([start, count], np.int32)], []
        windows = series.windows(start, capacity).values()
        for position, window, array in zip(self._roles.stepped, windows, series.arrays.values()):
            arguments[self._first_feed + position] = window
            if isinstance(array, jax.Array):
                resident.append((position, array.shape))
        if jax.transfer_guard_host_to_device.value:
            arguments = bound.placement.past_guard(arguments)
        function = self._function(capacity, tuple(resident))
        cells = [bound.cells[position] for position in function.written]
        began, warm = time.perf_counter(), bool(function.versions)
        status, *outputs = function.call(arguments, cells)
        if next_window < stop and bound.placement.uploads:
            series.windows(next_window, capacity)
        elif meanwhile is not None:
            meanwhile()
        done, failed = to_host(status).tolist()
        advance(bound.streams, done)
        if warm and not failed:
            self._adjust_pace(done, time.perf_counter() - began)
        carried, stacks = outputs[: len(self._roles.carried)], outputs[len(self._roles.carried) :]
        structure = jax.tree.structure(self._shapes[: self._roles.kept])
        results = jax.tree.unflatten(structure, [to_host(stack)[:done] for stack in stacks])
        return Progress(done, bool(failed), list(results), list(map(to_result, carried)))

    def _adjust_pace(self, steps: int, seconds: float) -> None:
        # A short call's time is mostly overhead, so it may raise the pace but not lower it.
        affordable = max(int(steps * _SECONDS_PER_CALL / max(seconds, 1e-6)), 1)
        self._pace = affordable if seconds > _SECONDS_PER_CALL else max(affordable, self._pace)

    def _step(self, arguments: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Any], Value]:
        stage = self._stage
        outputs = self._compiled.in_place(*arguments)
        stored, rest = outputs[: len(stage.written)], outputs[len(stage.written) :]
        results = jax.tree.map(jnp.asarray, fill(stage.results, rest, arguments))
        return stored, results, rest[-1] if stage.has_checks else np.False_

    def _function(self, capacity: int, resident: tuple[tuple[int, Any], ...]) -> DonatingFunction:
        key = capacity, resident
        if key not in self._functions:
            if len(self._functions) >= 2 * len(_CAPACITIES):
                self._functions.clear()

            def loop(*arguments: Value) -> tuple[Value, ...]:
                start, count = arguments[-1]
                return self._loop(arguments[:-1], start, count, capacity, dict(resident))

            self._functions[key] = DonatingFunction(
                loop, self._stage.written, self._sharding, self._compiled.options
            )
        return self._functions[key]

    def _loop(
        self,
        given: Sequence[Value],
        start: Value,
        count: Value,
        capacity: int,
        resident: Mapping[int, Any],
    ) -> tuple[Value, ...]:
        roles, written, first = self._roles, self._stage.written, self._first_feed

        def row(array: Value, at: Value) -> Value:
            return jax.lax.dynamic_index_in_dim(
                array, at, keepdims=False, allow_negative_indices=False
            )

        def body(state: Any) -> Any:
            done, _, _, stored, carried, stacks = state
            arguments = list(given)
            for position, value in zip(written, stored):
                arguments[position] = value
            for (position, _), value in zip(roles.carried, carried):
                arguments[first + position] = value
            for position in roles.stepped:
                at = done + (start if position in resident else start % capacity)
                arguments[first + position] = row(given[first + position], at)
            if self._keys is not None:
                arguments[self._keys] = moved_on(given[self._keys], jnp.uint32(done))
            stored, results, failed = self._step(arguments)
            carried = [
                jnp.where(failed, old, results[j]) for old, (_, j) in zip(carried, roles.carried)
            ]
            stacks = [
                jax.lax.dynamic_update_index_in_dim(stack, value, done, 0)
                for stack, value in zip(stacks, jax.tree.leaves(results[: roles.kept]))
            ]
            goes_on = ~jnp.asarray(failed)
            for value in results[roles.kept - roles.watched : roles.kept]:
                goes_on &= jnp.isfinite(value).all()
            done += jnp.int32(~failed)
            return done, goes_on, jnp.asarray(failed), list(stored), carried, stacks

        rows = jax.tree.leaves(self._shapes[: roles.kept])
        done, _, failed, stored, carried, stacks = jax.lax.while_loop(
            lambda state: (state[0] < count) & state[1],
            body,
            (
                np.int32(0),
                np.True_,
                np.False_,
                [given[position] for position in written],
                [given[first + position] for position, _ in roles.carried],
                [jnp.zeros((capacity, *item.shape), item.dtype) for item in rows],
            ),
        )
        return (*stored, jnp.stack([done, jnp.int32(failed)]), *carried, *stacks)


def may_fuse(bound: BoundProgram) -> bool:
    """Whether to try a `FusedLoop`, from what is known without looking at feeds or variables."""
    # Hosts would each set their own pace, and so fall out of step.
    if not bound.may_donate or bound.placement.spans_hosts:
        return False
    plan = bound.program.spec.plan
    return not (plan.has_text or (bound.placement.options.tuned_for_cpu and plan.slow_in_cpu_loops))


def _pays(bound: BoundProgram, compiled: CompiledStage, arguments: Sequence[Value]) -> bool:
    if not bound.placement.options.tuned_for_cpu:
        return True
    cost = jax.jit(compiled.in_place).lower(*arguments).cost_analysis() or {}
    return bool(cost.get("flops", 0) <= _LIGHT_STEP_FLOPS)
