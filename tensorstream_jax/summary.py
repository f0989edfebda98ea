"""Curves, histograms, images and graphs in TensorBoard."""

from tensorstream_jax._summary.ops import (
    histogram as histogram,
    image as image,
    merge as merge,
    merge_all as merge_all,
    scalar as scalar,
)
from tensorstream_jax._summary.writer import FileWriter as FileWriter

__all__ = [name for name in dir() if not name.startswith("_")]
