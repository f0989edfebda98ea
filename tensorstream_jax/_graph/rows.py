"""A gradient that is zero outside a few rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from tensorstream_jax._graph.registry import Value


@dataclass(frozen=True, eq=False)
class Rows:
    """The array of `shape` made by adding each of `values` to the row that `indices` names."""

    indices: Value
    values: Value
    shape: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def dense(self) -> Value:
        return jnp.zeros(self.shape, self.dtype).at[self.indices].add(self.values)

    def distinct(self) -> tuple[Value, Value]:
        """Indices without repeats and their summed rows, padded with indices past the end."""
        order = jnp.argsort(self.indices, stable=True)
        ordered = self.indices[order]
        group = jnp.cumsum(jnp.diff(ordered, prepend=ordered[:1]) != 0)
        indices = jnp.full_like(ordered, self.shape[0]).at[group].set(ordered)
        return indices, jnp.zeros_like(self.values).at[group].add(self.values[order])


def dense(value: Value) -> Value:
    if isinstance(value, tuple):
        return tuple(map(dense, value))
    return value.dense() if isinstance(value, Rows) else value
