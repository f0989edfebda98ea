"""Layers: ops together with the variables that they need."""

from tensorstream_jax._layers.convolution import (
    conv1d as conv1d,
    conv2d as conv2d,
    conv2d_transpose as conv2d_transpose,
)
from tensorstream_jax._layers.core import (
    Dense as Dense,
    dense as dense,
    dropout as dropout,
    flatten as flatten,
)
from tensorstream_jax._layers.normalization import (
    batch_normalization as batch_normalization,
    layer_normalization as layer_normalization,
)
from tensorstream_jax._layers.pooling import (
    average_pooling2d as average_pooling2d,
    max_pooling2d as max_pooling2d,
)

__all__ = [name for name in dir() if not name.startswith("_")]
