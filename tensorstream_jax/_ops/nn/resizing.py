"""Giving images another height and width."""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, composite, integers, tensor_beside
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import expand_dims, squeeze
from tensorstream_jax._ops.common.arithmetic import rounded
from tensorstream_jax._ops.common.rules import ints, numeric
from tensorstream_jax._ops.math import unary
from tensorstream_jax._ops.math.reductions import reduce_min
from tensorstream_jax._ops.nn.resampling import METHODS, taps


class ResizeMethod(IntEnum):
    """The ways in which `resize` makes a new pixel of the old ones."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def _new_area(size: Spec) -> tuple[shapes.Size, ...]:
    if not shapes.compatible(size.dims, (2,)):
        raise errors.ValueError(f"size is [height, width], not of shape {show(size.dims)}")
    area = size.sizes() or (None, None)
    if any(length is not None and length < 1 for length in area):
        raise errors.ValueError(f"the new height and width must be positive, not {show(area)}")
    return area


def _shape(
    images: Spec, size: Spec, align_corners: bool = False, half_pixel_centers: bool = False
) -> Dims:
    if align_corners and half_pixel_centers:
        raise errors.ValueError("align_corners and half_pixel_centers exclude each other")
    batch, *area, channels = shapes.require_rank(images.dims, 4, "the images")
    if 0 in area:
        raise errors.ValueError(f"images of shape {show(images.dims)} have no pixels to resize")
    return batch, *_new_area(size), channels


def _resize(op: str, ctx: Lowering, images: Value, size: Value, **conventions: bool) -> Value:
    xp, x = ctx.xp, images.astype(ctx.dtype)
    for axis, new_size in zip((2, 1), ints(size)[::-1]):
        pixels, weights = taps(op, x.shape[axis], new_size, **conventions)
        result = xp.take(x, pixels[:, 0], axis, mode="clip")
        if pixels.shape[1] > 1:
            # Weighing differences keeps a flat region exact: 255 must not be cast to 254.
            steps = xp.take(x, pixels[:, 1:], axis, mode="clip") - xp.expand_dims(result, axis + 1)
            shares = weights[:, 1:].reshape(new_size, -1, *[1] * (3 - axis))
            result = result + rounded(steps * shares).sum(axis + 1)
        x = result
    return x


def _interpolated(images: Spec, *_: Spec, **__: Any) -> Types:
    numeric(images)
    return Types.float32


for _op in METHODS:
    define(
        _op,
        functools.partial(_resize, _op),
        dtype=numeric if _op == "resize_nearest_neighbor" else _interpolated,
        shape=_shape,
        static=(1,),
        approximates=True,
        widens=True,
    )


def _resized(op: str, images: Any, size: Any, name: str | None, **conventions: Any) -> Tensor:
    x = tensor_beside(images, size)
    attrs: dict[str, Any] = {key: bool(value) for key, value in conventions.items()}
    return apply(op, x, integers(size, x), name=name, **attrs)


def resize_bilinear(
    images: Any,
    size: Any,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Images of `[batch, height, width, channels]` interpolated to `size`, in float32.

    Along an axis of `n` pixels that becomes `m`, new pixel `i` lies at old pixel `i * n / m`.
    With `align_corners` that is `i * (n - 1) / (m - 1)`, and with `half_pixel_centers`, as in
    TensorFlow 2, `(i + 0.5) * n / m - 0.5`.
    """
    conventions = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return _resized("resize_bilinear", images, size, name, **conventions)


def resize_nearest_neighbor(
    images: Any,
    size: Any,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Like `resize_bilinear`, but each new pixel is a copy of an old one, in the same dtype.

    That is the nearest under either option, and with neither the last one at or before it.
    """
    conventions = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return _resized("resize_nearest_neighbor", images, size, name, **conventions)


def _method_op(method: Any) -> str:
    is_plain = isinstance(method, int | str) and not isinstance(method, bool)
    for known in ResizeMethod:
        word = known.name.lower()
        if is_plain and method in (known, word, word.partition("_")[0]):
            return f"resize_{word}"
    listed = ", ".join(known.name for known in ResizeMethod)
    raise errors.ValueError(f"method must be one of ResizeMethod's {listed}, not {method!r}")


def _fitted(batch: Tensor, size: Tensor) -> Any:
    """The largest height and width within `size` that have the images' proportions."""
    bounds, known = _new_area(spec_of(size)), (dims_of(batch) or ())[1:3]
    if None in (*bounds, *known) or 0 in known:
        area = cast(shape(batch)[1:3], Types.float32)
        scale = reduce_min(cast(size, Types.float32) / area)
        return cast(unary.round(scale * area), Types.int32)
    # The same in NumPy, so that the result's static shape is known.
    lengths = np.array(known, np.float32)
    return np.rint((np.array(bounds, np.float32) / lengths).min() * lengths).astype(np.int32)


def resize(
    images: Any,
    size: Any,
    method: ResizeMethod | int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image of `[height, width, channels]`, or a batch of them, at another size.

    Args:
        images: Of a known rank.
        size: The new `[height, width]`.
        method: A `ResizeMethod`, or `"bilinear"`, `"nearest"`, `"bicubic"` or `"area"`. The
            nearest neighbour keeps the dtype; the others give float32.
        align_corners: See `resize_bilinear`.
        preserve_aspect_ratio: Take the largest size within `size` that does not distort.
        name: The node's name.
    """
    op, x, name = _method_op(method), tensor_beside(images, size), name or "resize"
    if x.rank not in (3, 4):
        raise errors.ValueError(f"the images must be known to have rank 3 or 4, but are {x!r}")
    with composite(name, x, size):
        batch = x if x.rank == 4 else expand_dims(x, 0)
        size = _fitted(batch, integers(size)) if preserve_aspect_ratio else size
        if x.rank == 3:
            batch = _resized(op, batch, size, None, align_corners=align_corners)
    if x.rank == 3:
        return squeeze(batch, 0, name)
    return _resized(op, batch, size, name, align_corners=align_corners)


resize_images = resize
