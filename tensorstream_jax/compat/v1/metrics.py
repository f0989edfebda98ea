"""Metrics that accumulate over batches."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.scores.metrics import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
