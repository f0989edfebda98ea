"""Building blocks of neural networks."""

from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.nn.activations import *
from tensorstream_jax._v1.nn.convolution import *
from tensorstream_jax._v1.nn.cross_entropy import *
from tensorstream_jax._v1.nn.embedding import *
from tensorstream_jax._v1.nn.pooling import *
from tensorstream_jax._v1.nn.statistics import *
from tensorstream_jax._v1.ops.elementwise import sigmoid as sigmoid, tanh as tanh
from tensorstream_jax._v1.rnn.loops import *
from tensorstream_jax.compat.v1.nn import rnn_cell as rnn_cell

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
