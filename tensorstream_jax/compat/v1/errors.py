"""The errors of runs and of files."""

from tensorstream_jax._v1.core.errors import *
from tensorstream_jax._v1.core.missing import refusal as _refusal

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
