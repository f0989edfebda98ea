"""Cutting and freezing GraphDefs."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.graph_defs.cutting import *
from tensorstream_jax._v1.graph_defs.freezing import *
from tensorstream_jax._v1.graph_defs.importing import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
