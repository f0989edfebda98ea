"""Convolving thin layers with full vectors.

XLA's CPU kernel vectorises over channels, so a layer with one to eight of them leaves most lanes
idle. *Folding* regards a block of neighbouring pixels as one pixel with that many times the
channels, and spreads the filter into a banded one to match. The result is again a convolution,
with more arithmetic but full vectors. Its only extra memory is a padded copy of each operand.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jax import Array, lax

from tensorstream_jax._ops.nn.kernels import phases
from tensorstream_jax._ops.nn.kernels.layer import Layer, transposed, with_edges

# Folding pays up to this many channels. Beyond it XLA's vectors are full already.
_FULL_CHANNELS = 16
# Wider blocks spend more on the band's zeros than they gain.
_MAX_BLOCK_COLUMNS = 8
# Below this many output pixels, spreading the filter costs as much as folding saves.
_MIN_OUTPUT_PIXELS = 512


class Fold(NamedTuple):
    """How pixels are grouped into blocks."""

    columns: int
    """Neighbouring output columns that are computed as one pixel."""
    merges_rows: bool
    """Whether the rows of one vertical stride become channels too, which leaves no stride."""


def forward_fold(layer: Layer, dtype: Any) -> Fold | None:
    """The widest blocks whose channels fit one vector, if folding pays."""
    *_, in_channels, out_channels = layer.filter
    fit_input = _FULL_CHANNELS // (layer.strides[1] * in_channels)
    fit_output = _FULL_CHANNELS // out_channels
    if in_channels < 4:
        # Grey and RGB pixels are gathered one number at a time: pairs pay even for a full output.
        fit_output = max(fit_output, 2)
    columns = min(fit_input, fit_output, _MAX_BLOCK_COLUMNS, layer.output[2])
    return Fold(columns, merges_rows=False) if columns > 1 and _is_thin(layer, dtype) else None


def input_gradient_fold(layer: Layer, dtype: Any) -> Fold | None:
    if not _is_thin(layer, dtype):
        return None
    # This pass writes the images' channels and only reads the output's, so those may be wider.
    _, filter_width, in_channels, out_channels = layer.filter
    stride_channels = math.prod(layer.strides) * in_channels
    fit = min(_FULL_CHANNELS // stride_channels, 4 * _FULL_CHANNELS // out_channels)
    columns = min(fit, _MAX_BLOCK_COLUMNS, layer.output[2])
    if columns > 1:
        return Fold(columns, merges_rows=True)
    # Even a single column computes all phases of a stride at once.
    merges_phases = layer.strides != (1, 1) and filter_width >= 2 * layer.strides[1]
    if merges_phases and stride_channels <= 2 * _FULL_CHANNELS:
        return Fold(1, merges_rows=True)
    return None


def _is_thin(layer: Layer, dtype: Any) -> bool:
    return (
        max(layer.filter[2:]) <= _FULL_CHANNELS
        and (layer.groups, *layer.dilations) == (1, 1, 1)
        and layer.filter[1] > layer.strides[1]  # Neighbouring windows share pixels.
        and math.prod(layer.output[:3]) >= _MIN_OUTPUT_PIXELS
        and dtype.itemsize <= 4  # In float64 the band's extra arithmetic outweighs the gain.
    )


def forward(fold: Fold, layer: Layer, images: Array, filter: Array) -> Array:
    folded, band = _folded(fold, layer, filter)
    return _unfolded(layer, folded.forward(_blocks(fold, layer, folded, images), band))


def input_gradient(fold: Fold, layer: Layer, filter: Array, gradient: Array) -> Array:
    folded, band = _folded(fold, layer, filter)
    of_output = transposed(partial(_unfolded, layer), folded.output, gradient)
    of_blocks = phases.input_gradient(Layer.forward, folded, band, of_output)
    return transposed(partial(_blocks, fold, layer, folded), layer.images, of_blocks)


def _block(fold: Fold, layer: Layer) -> tuple[int, int]:
    return layer.strides[0] if fold.merges_rows else 1, layer.strides[1] * fold.columns


def _folded(fold: Fold, layer: Layer, filter: Array) -> tuple[Layer, Array]:
    """The convolution of exactly the blocks that the outputs read, and its filter."""
    batch, height, width, _ = layer.output
    band = _fold_filter(filter, _block(fold, layer), fold.columns)
    stride = 1 if fold.merges_rows else layer.strides[0]
    rows = (height - 1) * stride + band.shape[0]
    columns = math.ceil(width / fold.columns) - 1 + band.shape[1]
    folded = Layer.padded((batch, rows, columns, band.shape[2]), band.shape, (stride, 1), "VALID")
    return folded._replace(precision=layer.precision), band


def _blocks(fold: Fold, layer: Layer, folded: Layer, images: Array) -> Array:
    block = _block(fold, layer)
    axes = zip(layer.edges, images.shape[1:3], folded.images[1:3], block)
    edges = [(before, count * step - size - before) for (before, _), size, count, step in axes]
    return _blocks_to_channels(with_edges(images, edges), block)


def _unfolded(layer: Layer, output: Array) -> Array:
    batch, height, width, features = layer.output
    return output.reshape(batch, height, -1, features)[:, :, :width]


def _fold_filter(filter: Array, block: tuple[int, int], columns: int) -> Array:
    """Give each output column of a block its own copy of the filter, one stride further right."""
    height, width, _, _ = filter.shape
    stride = block[1] // columns
    band_height = math.ceil(height / block[0]) * block[0]
    band_width = math.ceil((width + (columns - 1) * stride) / block[1]) * block[1]
    zero = np.zeros((), filter.dtype)
    rows, unpadded = (0, band_height - height, 0), (0, 0, 0)
    copies = [
        lax.pad(filter, zero, [rows, (shift, band_width - width - shift, 0), unpadded, unpadded])
        for shift in range(0, block[1], stride)
    ]
    by_output_channel = lax.concatenate(copies, 3).transpose(3, 0, 1, 2)
    return _blocks_to_channels(by_output_channel, block).transpose(1, 2, 3, 0)


def _blocks_to_channels(images: Array, block: tuple[int, int]) -> Array:
    batch, height, width, channels = images.shape
    rows, columns = height // block[0], width // block[1]
    blocks = images.reshape(batch, rows, block[0], columns, block[1] * channels)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(batch, rows, columns, -1)
