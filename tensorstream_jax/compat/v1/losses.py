"""Losses of whole batches, and the collection of them."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.scores.losses import *
from tensorstream_jax._v1.scores.weighting import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
