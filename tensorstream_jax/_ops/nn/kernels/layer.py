"""The geometry of a convolution, and its three passes as XLA computes them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

Shape = tuple[int, ...]
Edges = tuple[int, int]


class Layer(NamedTuple):
    """One convolution of NHWC images with an HWIO filter.

    Attributes:
        edges: The zeros before and after the rows, and the columns. Negative numbers crop.
        groups: Into how many the channels and the features are divided.
    """

    images: Shape
    filter: Shape
    strides: Shape
    edges: tuple[Edges, ...]
    dilations: Shape = (1, 1)
    groups: int = 1
    precision: lax.PrecisionLike = None

    @classmethod
    def padded(
        cls,
        images: Shape,
        filter: Shape,
        strides: Shape,
        padding: str,
        dilations: Shape = (1, 1),
    ) -> "Layer":
        """The layer with TensorFlow's `"SAME"` or `"VALID"` padding."""
        reach = [(size - 1) * rate + 1 for size, rate in zip(filter, dilations)]
        edges = tuple(lax.padtype_to_pads(images[1:3], reach, strides, padding))
        groups = images[3] // filter[2] if filter[2] else 1
        return cls(images, filter, strides, edges, dilations, groups)

    @property
    def output(self) -> Shape:
        axes = zip(self.images[1:3], self.edges, self.filter, self.dilations, self.strides)
        area = (
            max(0, (size + sum(edges) - (window - 1) * rate - 1) // stride + 1)
            for size, edges, window, rate, stride in axes
        )
        return self.images[0], *area, self.filter[3]

    @property
    def edges_read(self) -> tuple[Edges, ...]:
        """`edges`, cropping what lies beyond the last window."""
        last = (np.array(self.output[1:3]) - 1) * self.strides
        ends = last + (np.array(self.filter[:2]) - 1) * self.dilations + 1
        axes = zip(self.edges, ends.tolist(), self.images[1:3])
        return tuple((before, end - before - size) for (before, _), end, size in axes)

    def forward(self, images: Array, filter: Array) -> Array:
        return lax.conv_general_dilated(
            images,
            filter,
            self.strides,
            self.edges,
            rhs_dilation=self.dilations,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=self.groups,
            precision=self.precision,
        )

    def input_gradient(self, filter: Array, gradient: Array) -> Array:
        return transposed(lambda images: self.forward(images, filter), self.images, gradient)

    def filter_gradient(self, images: Array, gradient: Array) -> Array:
        return transposed(lambda filter: self.forward(images, filter), self.filter, gradient)


def transposed(linear: Callable[[Array], Array], shape: Shape, gradient: Array) -> Array:
    """The gradient in the operand, of `shape`, of a linear function."""
    pull_back = jax.linear_transpose(linear, jax.ShapeDtypeStruct(shape, gradient.dtype))
    result: Array = pull_back(gradient)[0]
    return result


def with_edges(images: Array, edges: Sequence[Edges], fill: ArrayLike = 0) -> Array:
    margins = [(0, 0, 0), *((before, after, 0) for before, after in edges), (0, 0, 0)]
    is_padded = any(map(any, margins))
    return lax.pad(images, np.array(fill, images.dtype), margins) if is_padded else images


def corners(layer: Layer) -> list[Shape]:
    """Where the filter's taps lie in a window, row by row."""
    down, across = layer.dilations
    return [(row * down, column * across) for row, column in np.ndindex(layer.filter[:2])]


def taps(layer: Layer, images: Array, fill: ArrayLike = 0) -> list[Array]:
    """For each of the filter's taps, the pixel that each output reads there."""
    # Minding the edges at each tap costs less than a padded copy only if windows hardly overlap.
    if math.prod(layer.filter[:2]) >= 3 * math.prod(layer.strides):
        # The barrier keeps the middle tap from reading the original, which can then be freed.
        images = lax.optimization_barrier(with_edges(images, layer.edges, fill))
        layer = layer._replace(images=images.shape, edges=((0, 0), (0, 0)))
    return [tap(layer, images, corner, fill) for corner in corners(layer)]


def tap(layer: Layer, images: Array, corner: Shape, fill: ArrayLike = 0) -> Array:
    edges = []
    for axis, offset, stride, (before, _) in zip((1, 2), corner, layer.strides, layer.edges):
        positions = np.arange(layer.output[axis]) * stride + offset - before
        early, late = (positions < 0).sum(), (positions >= images.shape[axis]).sum()
        inside = positions[early : len(positions) - late]
        start, stop = (inside[0], inside[-1] + 1) if len(inside) else (0, 0)
        images = lax.slice_in_dim(images, start, stop, stride, axis)
        edges.append((int(early), int(late)))
    return with_edges(images, edges, fill)
