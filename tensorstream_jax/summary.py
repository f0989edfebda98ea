"""Curves, histograms and graphs in TensorBoard. Needs the `summary` extra."""

from tensorstream_jax._summary.ops import histogram, merge, merge_all, scalar
from tensorstream_jax._summary.writer import FileWriter

__all__ = ["FileWriter", "histogram", "merge", "merge_all", "scalar"]
