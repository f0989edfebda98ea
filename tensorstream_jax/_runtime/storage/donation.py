"""Updating variables in place without ever losing them to Ctrl-C."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, repeat, starmap
from typing import Any

import jax
from jax.core import Tracer

from tensorstream_jax._core.literals import computed
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.store import Cell
from tensorstream_jax._core.support import traced_error, untraced
from tensorstream_jax._runtime.compilation.jit import jit
from tensorstream_jax._runtime.devices.lookup import memory_of

_VALUE = repeat("value")
_OLDER_VERSIONS = 3
# State that takes more of a device's memory may leave no room for a copy beside a step's own work.
_LARGEST_COPIED_SHARE = 0.25


class _Retraced(Exception):
    """JAX has dropped its caches, or runs under other settings. Nothing has been donated yet."""


class DonatingFunction:
    """A function whose first outputs take over the memory of the arguments at `written`.

    A Ctrl-C between such a call and the storing of its outputs would lose the variables. Python
    delivers signals only between bytecodes, so only a call that JAX makes wholly in C is given the
    variables themselves. That is a call that needs no tracing, so each version is traced once.
    Only state that is too large to copy takes the risk.

    Those outputs lie on the devices as their arguments did, and the rest by `sharding`.

    Attributes:
        versions: One for each of JAX's settings that it has lately been called under.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        written: Sequence[int],
        sharding: Any,
        compiler_options: dict[str, Any] | None = None,
    ) -> None:
        self._function, self.written = function, written
        self._sharding, self._options = sharding, compiler_options
        self.versions: list[Callable[..., Any]] = []

    def call(self, arguments: Sequence[Value], cells: Sequence[Cell]) -> list[Value]:
        """Put the first outputs in `cells`, and return the rest."""
        for version in self.versions:
            outputs = chain.from_iterable(starmap(version, (arguments,)))
            try:
                any(map(setattr, cells, _VALUE, outputs))
                rest: list[Value] = next(outputs)
            except _Retraced:
                continue
            if cells and isinstance(cells[0].value, Tracer):  # Such a call donates nothing.
                cells[0].store.write(cells, [arguments[position] for position in self.written])
                raise traced_error()
            return rest
        *stored, results = self._first_call(*arguments)
        any(map(setattr, cells, _VALUE, stored))
        return list(results)

    def _first_call(self, *arguments: Value) -> Any:
        is_finished = False

        def step(*arguments: Value) -> Any:
            if is_finished:
                raise _Retraced
            outputs = function(*arguments)
            return *outputs[: len(written)], list(outputs[len(written) :])

        def on_copies(*given: Value) -> Any:
            copies = [_copy(x) if i in written else x for i, x in enumerate(given)]
            return jax.tree.map(lambda output: computed(untraced(output)), jitted(*copies))

        function, written = self._function, set(self.written)
        shardings = (*(arguments[position].sharding for position in self.written), self._sharding)
        jitted: Any = jit(step, shardings, self.written, self._options)
        traced = jitted.trace(*arguments)
        if not _can_be_copied([arguments[position] for position in written]):
            traced.lower().compile()  # So that Ctrl-C is safe for all but the call itself.
            is_finished, self.versions = True, [jitted, *self.versions[:_OLDER_VERSIONS]]
            return jax.tree.map(untraced, jitted(*arguments))
        outputs, is_finished = on_copies(*arguments), True
        # JAX runs Python around each call of a program with callbacks, and while it looks for NaN.
        in_python = jax.debug_nans.value or jax.debug_infs.value or traced.jaxpr.effects
        self.versions = [on_copies if in_python else jitted, *self.versions[:_OLDER_VERSIONS]]
        return outputs


def _can_be_copied(arrays: Sequence[Value]) -> bool:
    shards = [array.addressable_shards[0] for array in arrays]
    limit = memory_of(shards[0].device).get("bytes_limit", math.inf) if shards else math.inf
    return sum(shard.data.nbytes for shard in shards) <= _LARGEST_COPIED_SHARE * limit


def _copy(array: Value) -> Value:
    # `copy` compiles a program for each shape, but only it reaches other hosts' devices.
    return jax.device_put(array, may_alias=False) if array.is_fully_addressable else array.copy()
