"""Layers: ops together with the variables that they need."""

from tensorstream_jax._layers.core import (
    Dense as Dense,
    dense as dense,
    dropout as dropout,
    flatten as flatten,
)
from tensorstream_jax._layers.images import conv2d as conv2d, max_pooling2d as max_pooling2d
from tensorstream_jax._layers.normalization import (
    batch_normalization as batch_normalization,
    layer_normalization as layer_normalization,
)

__all__ = [name for name in dir() if not name.startswith("_")]
