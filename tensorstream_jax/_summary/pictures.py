"""Turning the numbers of an image into pixels to look at, as TensorFlow does."""

import numpy as np

from tensorstream_jax._core.literals import HostArray

_RED = np.array([255, 0, 0, 255], np.uint8)  # In a grey image, white.
_FAINTEST = 1e-6  # Smaller values are not stretched, since they are likely to be noise.


def visible(image: HostArray) -> HostArray:
    """`[height, width, channels]` as uint8. Floats are stretched, and what is not finite is red."""
    if image.dtype == np.uint8:
        return image
    with np.errstate(over="ignore"):
        values = image.astype(np.float32)
    is_finite = np.isfinite(values).all(-1, keepdims=True)
    values = np.where(is_finite, values, 0)
    reach, zero = (127, 128) if values.min() < 0 else (255, 0)
    peak = abs(values).max()
    scale = 0 if peak < _FAINTEST else np.float32(reach) / peak
    return np.where(is_finite, (values * scale + zero).astype(np.uint8), _RED[: image.shape[-1]])
