"""Which old pixels make up each new one along an axis, and with what weights.

Positions are float32, as in TensorFlow: their rounding decides which pixel is the nearest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorstream_jax._core.literals import HostArray

_CUBIC_STEPS = 1024  # TensorFlow looks the cubic up in a table of so many steps to a pixel.


class Grid(NamedTuple):
    """How `new_size` pixels are laid over `size` old ones."""

    size: int
    new_size: int
    align_corners: bool = False
    half_pixel_centers: bool = False

    @property
    def scale(self) -> np.float32:
        ends = int(self.align_corners and self.new_size > 1)
        return np.float32(self.size - ends) / np.float32(self.new_size - ends)

    def positions(self, shift: float) -> HostArray:
        """Those of the new pixels plus `shift`, in units of the old ones."""
        return (np.arange(self.new_size, dtype=np.float32) + np.float32(shift)) * self.scale

    def centers(self) -> tuple[HostArray, HostArray]:
        """As columns: the last old pixel before each new one, and the way from there."""
        shift = 0.5 * self.half_pixel_centers
        centers = (self.positions(shift) - np.float32(shift))[:, None]
        return np.floor(centers), centers - np.floor(centers)


# Positions, which may lie beyond the edges, and weights. Each has a row for each new pixel.
_Taps = tuple[HostArray, HostArray]


def _nearest(grid: Grid) -> _Taps:
    positions = grid.positions(0.5 * grid.half_pixel_centers).astype(np.float64)[:, None]
    return np.floor(positions + 0.5 * grid.align_corners), np.ones_like(positions)


def _linear(grid: Grid) -> _Taps:
    before, way = grid.centers()
    return np.hstack([before, before + (way > 0)]), np.hstack([1 - way, way])


def _cubic(grid: Grid) -> _Taps:
    """Keys' kernel. With half-pixel centres it is softer, and ignores what is beyond the edges."""
    before, way = grid.centers()
    offsets, a = np.arange(-1, 3), -0.5 if grid.half_pixel_centers else -0.75
    x, positions = abs(offsets - np.rint(way * _CUBIC_STEPS) / _CUBIC_STEPS), before + offsets
    weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    if grid.half_pixel_centers:
        weights *= (positions >= 0) & (positions < grid.size)
    return positions, weights / weights.sum(1, keepdims=True)


def _area(grid: Grid) -> _Taps:
    if grid.scale == 0:  # One pixel with its corners aligned covers no area.
        return _nearest(grid)
    start, end = (grid.positions(shift)[:, None] for shift in (0, 1))
    positions = np.floor(start) + np.arange(int((np.ceil(end) - np.floor(start)).max()))
    overlaps = np.maximum(np.minimum(positions + 1, end) - np.maximum(positions, start), 0)
    # A tap without weight repeats the last, or it would pass on a NaN from outside the area.
    return np.minimum(positions, np.ceil(end) - 1), overlaps / overlaps.sum(1, keepdims=True)


# By the name of the op.
METHODS: dict[str, Callable[[Grid], _Taps]] = {
    "resize_bilinear": _linear,
    "resize_nearest_neighbor": _nearest,
    "resize_bicubic": _cubic,
    "resize_area": _area,
}


def taps(op: str, size: int, new_size: int, **conventions: Any) -> _Taps:
    """For each new pixel, a row of old pixels and one of weights that sum to 1."""
    positions, weights = METHODS[op](Grid(size, new_size, **conventions))
    return positions.clip(0, size - 1).astype(np.int32), weights.astype(np.float32)
