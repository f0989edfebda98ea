"""Two-dimensional convolution: XLA's own, and a faster arrangement of it for thin layers on a CPU.

XLA's CPU kernel vectorises over channels, so a layer with one to eight of them leaves most lanes
idle. *Folding* regards a block of neighbouring pixels as one pixel with that many times the
channels, and spreads the filter into a banded one to match. The result is again a convolution,
with more arithmetic but full vectors. Its only extra memory is a padded copy of each operand.

Images are NHWC, filters HWIO, and padding is TensorFlow's `"SAME"` or `"VALID"`.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax
from jax.custom_derivatives import SymbolicZero

Strides = tuple[int, int]

# Folding pays up to this many channels. Beyond it XLA's vectors are full already, and it turns to
# a kernel that is several times slower on the folded shapes.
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


class FoldPlan(NamedTuple):
    """A fold for each pass, or `None` for XLA's own. That is the best for the filter's gradient."""

    forward: Fold | None = None
    input_gradient: Fold | None = None


def native_conv2d(
    images: Array,
    filter: Array,
    strides: Strides,
    padding: str,
    precision: lax.PrecisionLike,
    groups: int = 1,
) -> Array:
    """Convolve with XLA's own kernel."""
    return lax.conv_general_dilated(
        images,
        filter,
        strides,
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
        precision=precision,
    )


def cpu_conv2d(
    images: Array, filter: Array, strides: Strides, padding: str, precision: lax.PrecisionLike
) -> Array:
    """Compute `native_conv2d`, folding the passes that a CPU then runs faster.

    Values agree up to rounding, infinities and NaNs included. In the gradient for `images`, a NaN
    or an infinity that is already there may turn the rest of its block of pixels to NaN.
    """
    plan = plan_folds(images, filter, strides, padding)
    if plan == FoldPlan():
        return native_conv2d(images, filter, strides, padding, precision)
    return _planned_conv2d(images, filter, strides, padding, precision, plan)


def plan_folds(images: Array, filter: Array, strides: Strides, padding: str) -> FoldPlan:
    """Choose, from shapes and dtype alone, the widest blocks whose channels fit one vector."""
    if any(map(export.is_symbolic_dim, images.shape + filter.shape)) or filter.size == 0:
        return FoldPlan()
    _, filter_width, in_channels, out_channels = filter.shape
    out_height, out_width = _output_size(images.shape, filter.shape, strides, padding)
    folding_pays = (
        max(in_channels, out_channels) <= _FULL_CHANNELS
        and filter_width > strides[1]  # Neighbouring windows share pixels.
        and images.shape[0] * out_height * out_width >= _MIN_OUTPUT_PIXELS
        and images.dtype.itemsize <= 4  # In float64 the band's extra arithmetic outweighs the gain.
    )
    if not folding_pays:
        return FoldPlan()
    widest = min(_MAX_BLOCK_COLUMNS, out_width)
    return FoldPlan(
        _forward_fold(filter.shape, strides, widest),
        _input_gradient_fold(filter.shape, strides, widest),
    )


def _forward_fold(filter_shape: tuple[int, ...], strides: Strides, widest: int) -> Fold | None:
    *_, in_channels, out_channels = filter_shape
    fit_input = _FULL_CHANNELS // (strides[1] * in_channels)
    fit_output = _FULL_CHANNELS // out_channels
    if in_channels < 4:
        # Grey and RGB pixels are gathered one number at a time: pairs pay even for a full output.
        fit_output = max(fit_output, 2)
    columns = min(fit_input, fit_output, widest)
    return Fold(columns, merges_rows=False) if columns > 1 else None


def _input_gradient_fold(
    filter_shape: tuple[int, ...], strides: Strides, widest: int
) -> Fold | None:
    # This pass writes the images' channels and only reads the output's, so those may be wider.
    _, filter_width, in_channels, out_channels = filter_shape
    stride_channels = strides[0] * strides[1] * in_channels
    columns = min(_FULL_CHANNELS // stride_channels, 4 * _FULL_CHANNELS // out_channels, widest)
    if columns > 1:
        return Fold(columns, merges_rows=True)
    # XLA undoes a stride by convolving over inserted zeros, which even a single column avoids.
    sheds_zeros = strides != (1, 1) and filter_width >= 2 * strides[1]
    if sheds_zeros and stride_channels <= 2 * _FULL_CHANNELS:
        return Fold(1, merges_rows=True)
    return None


@partial(jax.custom_jvp, nondiff_argnums=(2, 3, 4, 5))
def _planned_conv2d(
    images: Array,
    filter: Array,
    strides: Strides,
    padding: str,
    precision: lax.PrecisionLike,
    plan: FoldPlan,
) -> Array:
    native = partial(native_conv2d, images, filter, strides, padding, precision)
    if plan.forward is None:
        return native()
    folded = _folded_conv2d(images, filter, strides, padding, precision, plan.forward)
    # The band's zeros would carry an infinity or a NaN to outputs whose window does not hold it.
    # A sum finds one in a single pass; if it merely overflows, only speed is lost.
    is_finite = jnp.isfinite(images.sum(dtype=jnp.float32))
    output: Array = lax.cond(is_finite, lambda: folded, native)
    return output


@partial(_planned_conv2d.defjvp, symbolic_zeros=True)
def _planned_conv2d_jvp(
    strides: Strides,
    padding: str,
    precision: lax.PrecisionLike,
    plan: FoldPlan,
    primals: tuple[Array, Array],
    tangents: tuple[Any, Any],
) -> tuple[Array, Array]:
    """Write each term in the form whose transpose, the gradient that JAX derives, runs fastest."""
    images, filter = primals
    images_dot, filter_dot = tangents
    options = (strides, padding, precision)
    terms = []
    if not isinstance(images_dot, SymbolicZero):
        if plan.input_gradient is None:
            terms.append(native_conv2d(images_dot, filter, *options))
        else:
            terms.append(_folded_conv2d(images_dot, filter, *options, plan.input_gradient))
    if not isinstance(filter_dot, SymbolicZero):
        terms.append(native_conv2d(images, filter_dot, *options))
    return _planned_conv2d(images, filter, *options, plan), sum(terms[1:], start=terms[0])


def _folded_conv2d(
    images: Array,
    filter: Array,
    strides: Strides,
    padding: str,
    precision: lax.PrecisionLike,
    fold: Fold,
) -> Array:
    batch, height, width, _ = images.shape
    out_height, out_width = _output_size(images.shape, filter.shape, strides, padding)
    block = (strides[0] if fold.merges_rows else 1, strides[1] * fold.columns)
    row_stride = strides[0] // block[0]
    band = _fold_filter(filter, block, fold.columns)

    # Pad, or crop, the far edges to exactly the blocks that the outputs read.
    out_blocks = _ceil_div(out_width, fold.columns)
    padded_height = ((out_height - 1) * row_stride + band.shape[0]) * block[0]
    padded_width = (out_blocks - 1 + band.shape[1]) * block[1]
    (top, _), (left, _) = _edge_padding(images.shape, filter.shape, strides, padding)
    edges = [(top, padded_height - height - top, 0), (left, padded_width - width - left, 0)]
    padded = lax.pad(images, np.zeros((), images.dtype), [(0, 0, 0), *edges, (0, 0, 0)])

    blocks = _blocks_to_channels(padded, block)
    output = native_conv2d(blocks, band, (row_stride, 1), "VALID", precision)
    return output.reshape(batch, out_height, -1, filter.shape[3])[:, :, :out_width]


def _fold_filter(filter: Array, block: tuple[int, int], columns: int) -> Array:
    """Give each output column of a block its own copy of the filter, one stride further right."""
    height, width, _, _ = filter.shape
    stride = block[1] // columns
    band_height = _ceil_div(height, block[0]) * block[0]
    band_width = _ceil_div(width + (columns - 1) * stride, block[1]) * block[1]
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


def _edge_padding(
    images_shape: tuple[int, ...], filter_shape: tuple[int, ...], strides: Strides, padding: str
) -> list[tuple[int, int]]:
    return lax.padtype_to_pads(images_shape[1:3], filter_shape[:2], strides, padding)


def _output_size(
    images_shape: tuple[int, ...], filter_shape: tuple[int, ...], strides: Strides, padding: str
) -> tuple[int, int]:
    edges = _edge_padding(images_shape, filter_shape, strides, padding)
    height, width = (
        max(0, int(size + sum(edge) - window) // stride + 1)
        for size, edge, window, stride in zip(images_shape[1:3], edges, filter_shape, strides)
    )
    return height, width


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
