"""Starting a program that has flags."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.utilities.app import *
from tensorstream_jax.compat.v1 import flags as flags

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
