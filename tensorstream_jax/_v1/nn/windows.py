"""Padding by given amounts, and sequences as images, for convolutions and pooling alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.reshaping import expand_dims, pad, squeeze
from tensorstream_jax._ops.nn.activations import channel_axis
from tensorstream_jax._v1.nn.activations import image_layout


def padded(x: Tensor, padding: Any, layout: str) -> tuple[Tensor, str]:
    """`x` with the zeros that a list of pairs asks for, and the padding that is left to do."""
    if not isinstance(padding, list | tuple):
        return x, padding
    pairs = np.array(padding, np.int32)
    if pairs.shape[1:] != (2,) or pairs[[0, channel_axis(layout)]].any():
        raise errors.ValueError(
            f"padding needs a pair for each axis, with zeros for batch and channels, not {padding}"
        )
    return pad(x, pairs), "VALID"


def as_one_row(function: Callable[[Tensor], Tensor], x: Tensor, data_format: str | None) -> Tensor:
    """`function` of images, applied to sequences."""
    require_rank(dims_of(x), 3, "the input")
    axis = 2 if image_layout(data_format) == "NCHW" else 1
    return squeeze(function(expand_dims(x, axis)), axis)


def check_axes(function: str, count: int | None) -> None:
    """Refuse windows that are not of sequences or images."""
    if count is None:
        raise errors.ValueError(f"{function} needs to know the rank of its input; use set_shape")
    if count not in (1, 2):
        raise errors.NotImplementedError(f"{function} slides along 1 or 2 axes, not {count}")
