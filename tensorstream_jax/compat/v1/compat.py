"""Between bytes and text, and `v1`, for programs that spell out `tf.compat.v1`."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.core.shapes import dimension_value as dimension_value
from tensorstream_jax._v1.utilities.text import *
from tensorstream_jax.compat import v1 as v1

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
