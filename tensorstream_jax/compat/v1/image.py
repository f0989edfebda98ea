"""Images of `[height, width, channels]`, and batches of them."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.image.colours import *
from tensorstream_jax._v1.image.files import *
from tensorstream_jax._v1.image.geometry import *
from tensorstream_jax._v1.ops.random import random_crop as random_crop

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
