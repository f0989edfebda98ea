"""The dtypes, and converting between them."""

from tensorstream_jax._v1.core.dtypes import *
from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.ops.casting import cast as cast, saturate_cast as saturate_cast

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
