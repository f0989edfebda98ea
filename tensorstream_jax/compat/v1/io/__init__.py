"""Reading and writing files."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.graph_defs.writing import *
from tensorstream_jax._v1.utilities.reading import *
from tensorstream_jax.compat.v1.io import gfile as gfile

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
