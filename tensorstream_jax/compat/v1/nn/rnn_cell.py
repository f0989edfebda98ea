"""The cells of recurrent networks."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.rnn.base import *
from tensorstream_jax._v1.rnn.cells import *
from tensorstream_jax._v1.rnn.wrappers import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
