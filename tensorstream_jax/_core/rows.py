"""A gradient that is zero outside a few rows."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from tensorstream_jax._core.dtypes import HALF
from tensorstream_jax._core.registry import Value

# Up to about here, comparing all pairs runs as fast as sorting, and compiles in half the time.
_FEW_INDICES = 320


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
        return self._summed(self.shape, self.indices).astype(self.dtype)

    def totals(self) -> Value:
        """`dense()[indices]`, in time proportional to the indices. Repeats share their sum.

        Floats have at least 32 bits.
        """
        slots = _count_smaller(self.indices)
        return self._summed(self.values.shape, slots)[slots]

    def _summed(self, shape: tuple[int, ...], rows: Value) -> Value:
        # In half precision, a total soon stops growing.
        wide = "float32" if self.dtype.name in HALF else self.dtype
        return jnp.zeros(shape, wide).at[rows].add(self.values.astype(wide))


def _count_smaller(indices: Value) -> Value:
    if indices.size <= _FEW_INDICES:
        return jnp.sum(indices[:, None] < indices, axis=0, dtype=jnp.int32)
    return jnp.searchsorted(jnp.sort(indices, stable=False), indices)


def dense(value: Value) -> Value:
    if isinstance(value, tuple):
        return tuple(map(dense, value))
    return value.dense() if isinstance(value, Rows) else value
