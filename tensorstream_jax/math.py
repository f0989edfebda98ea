"""The gem's `math` namespace."""

from tensorstream_jax._ops.math.norms import l2_normalize as l2_normalize

__all__ = [name for name in dir() if not name.startswith("_")]
