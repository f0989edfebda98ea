"""Layers: ops together with the variables that they need."""

from tensorstream_jax._layers.core import Dense, dense, dropout, flatten
from tensorstream_jax._layers.images import conv2d, max_pooling2d
from tensorstream_jax._layers.normalization import batch_normalization, layer_normalization

__all__ = [
    "Dense",
    "batch_normalization",
    "conv2d",
    "dense",
    "dropout",
    "flatten",
    "layer_normalization",
    "max_pooling2d",
]
