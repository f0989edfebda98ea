"""What a walk carries while it is being differentiated."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero

from tensorstream_jax._compiler.walk.values import is_float
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.rows import dense


@dataclass(frozen=True)
class Replay:
    """The state of a walk that is being differentiated.

    JAX does not differentiate integers, so on the way to a target float64 carries them.

    Attributes:
        zeros: What to add to each tapped instruction: one zero per enclosing derivative.
        stops: For each one held constant, the markers of the derivatives that hold it.
        between: Instructions through which a gradient flows.
        depth: How many derivatives enclose the walk.
        probes: For the instructions whose derivatives are checked. See `autodiff/probes.py`.
    """

    zeros: Mapping[int, Sequence[Value]]
    stops: Mapping[int, Sequence[Value]]
    between: frozenset[int]
    depth: int = 0
    probes: Mapping[int, Value] = field(default_factory=dict)

    @property
    def dead_ends(self) -> frozenset[int]:
        """The instructions that every enclosing derivative holds constant."""
        return frozenset(i for i, markers in self.stops.items() if len(markers) == self.depth)

    def within(self, outer: Replay) -> Replay:
        zeros, stops = _joined(outer.zeros, self.zeros), _joined(outer.stops, self.stops)
        return Replay(zeros, stops, outer.between | self.between, outer.depth + 1, self.probes)

    def tap(self, index: int, value: Value) -> Value:
        for marker in self.stops.get(index, ()):
            value = _constant_for(dense(value), marker)
        for zero in self.zeros.get(index, ()):
            value = dense(value).astype(zero.dtype) + zero
        return value


def _joined(
    a: Mapping[int, Sequence[Value]], b: Mapping[int, Sequence[Value]]
) -> dict[int, list[Value]]:
    return {index: [*a.get(index, ()), *b.get(index, ())] for index in {*a, *b}}


def _constant_for(value: Value, marker: Value) -> Value:
    """`value` as a constant of the one derivative that varies `marker`.

    `lax.stop_gradient` would also stop the derivatives around that one, and those within it.
    """
    return jax.tree.map(lambda leaf: _held(leaf, marker) if is_float(leaf) else leaf, value)


@jax.custom_jvp
def _held(value: Value, _: Value) -> Value:
    return value


@functools.partial(_held.defjvp, symbolic_zeros=True)
def _held_jvp(primals: Any, tangents: Any) -> tuple[Value, Value]:
    if isinstance(tangents[1], SymbolicZero):
        return _held(*primals), tangents[0]
    # A symbolic zero, unlike an array of them, is never multiplied by an infinite slope.
    return primals[0], jax.custom_derivatives.zero_from_primal(primals[0], symbolic_zeros=True)
