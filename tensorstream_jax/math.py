"""The gem's `math` namespace."""

from tensorstream_jax._ops.math.norms import l2_normalize

__all__ = [
    "l2_normalize",
]
