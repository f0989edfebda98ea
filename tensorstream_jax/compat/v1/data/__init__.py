"""Datasets and their iterators."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.data.dataset import *
from tensorstream_jax._v1.data.iterators import *
from tensorstream_jax.compat.v1.data import experimental as experimental

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
