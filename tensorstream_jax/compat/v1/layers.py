"""Layers, as functions and as classes."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.layers.base import *
from tensorstream_jax._v1.layers.convolution import *
from tensorstream_jax._v1.layers.core import *
from tensorstream_jax._v1.layers.normalization import *
from tensorstream_jax._v1.layers.pooling import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
