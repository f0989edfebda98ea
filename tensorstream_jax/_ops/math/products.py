"""Products of many floats.

XLA multiplies in groups, one of which may overflow though a zero or a tiny factor came before it.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from tensorstream_jax._core.registry import Value
from tensorstream_jax._ops.common.arithmetic import scaled


@jax.custom_jvp
def _times(a: Value, b: Value) -> Value:
    return a * b


# Beside a zero factor the slope is 0, even if the product of the others has overflowed.
_times.defjvps(lambda da, _, a, b: scaled(da, b), lambda db, _, a, b: scaled(db, a))


def products_in_order(rows: Value) -> Value:
    """The running product along the first axis, one factor at a time."""

    def step(product: Value, row: Value) -> tuple[Value, Value]:
        product = _times(product, row)
        return product, product

    return lax.scan(step, jnp.ones_like(rows, shape=rows.shape[1:]), rows)[1]


def in_order_if_spoiled(
    at_once: Callable[[Value], Value], in_order: Callable[[Value], Value], x: Value
) -> Value:
    """`at_once(x)`, unless a group may have left the dtype's range: then the slower `in_order`."""
    trial = at_once(lax.stop_gradient(x))
    return lax.cond((jnp.isfinite(trial) & (trial != 0)).all(), at_once, in_order, x)
