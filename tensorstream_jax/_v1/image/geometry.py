"""Resizing, cropping, padding and turning an image, or each of a batch."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import apply, convert_to_tensor, integers
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops.array import reshaping, slicing
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.common.options import whole
from tensorstream_jax._ops.math.binary import maximum, minimum
from tensorstream_jax._ops.nn import flipping, resizing
from tensorstream_jax._ops.nn.resizing import ResizeMethod
from tensorstream_jax._v1.core.calls import op

__all__ = [
    "ResizeMethod", "central_crop", "crop_to_bounding_box", "flip_left_right", "flip_up_down",
    "pad_to_bounding_box", "random_flip_left_right", "random_flip_up_down", "resize",
    "resize_bilinear", "resize_image_with_crop_or_pad", "resize_images", "resize_nearest_neighbor",
    "resize_with_crop_or_pad", "rot90", "transpose", "transpose_image",
]  # fmt: skip

flip_left_right = op("flip_left_right", result="ReverseV2")(flipping.flip_left_right)
flip_up_down = op("flip_up_down", result="ReverseV2")(flipping.flip_up_down)
random_flip_left_right = op("random_flip_left_right")(flipping.random_flip_left_right)
random_flip_up_down = op("random_flip_up_down")(flipping.random_flip_up_down)
resize_bilinear = op("ResizeBilinear")(resizing.resize_bilinear)
resize_nearest_neighbor = op("ResizeNearestNeighbor")(resizing.resize_nearest_neighbor)


def _images(image: Any) -> Tensor:
    """As in TensorFlow, what has an unknown rank is one image."""
    x = convert_to_tensor(image)
    if x.rank is None:
        return apply("ensure_shape", x, shape=(None,) * 3)
    if x.rank not in (3, 4):
        raise errors.ValueError(f"an image has rank 3, and a batch of them rank 4, but got {x!r}")
    return x


@op("resize", result="ResizeBilinear")
def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: Any = None,
) -> Any:
    """Images that are known to have the size already come back as they are, in their dtype."""
    x = _images(images)
    result = resizing.resize(x, size, method, align_corners, preserve_aspect_ratio)
    old, new = ((dims_of(y) or ())[-3:-1] for y in (x, result))
    return x if old == new and None not in new else result


resize_images = resize


def _area(x: Tensor) -> tuple[Tensor, Tensor]:
    return shape(x)[-3], shape(x)[-2]


def _cropped(x: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    batch = x.rank == 4
    return slicing.slice(x, [*[0] * batch, top, left, 0], [*[-1] * batch, height, width, -1])


def _padded(x: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    rows, columns = _area(x)
    margins = [[top, height - top - rows], [left, width - left - columns], [0, 0]]
    return reshaping.pad(x, [*[[0, 0]] * (x.rank == 4), *margins])


def _sized(result: Tensor, x: Tensor, height: Any, width: Any) -> Tensor:
    """`result` with a static shape: that of `x`, but for the height and width."""
    *batch, _, _, channels = dims_of(x) or ()
    area = (spec_of(integers(size)).int("a size") for size in (height, width))
    return apply("ensure_shape", result, shape=(*batch, *area, channels))


@op("crop_to_bounding_box", result="Slice")
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    x, box = _images(image), (offset_height, offset_width, target_height, target_width)
    return _sized(_cropped(x, *box), x, target_height, target_width)


def _middle(x: Tensor, axis: int, fraction: float) -> tuple[Any, Any]:
    """The start and the length of the middle of an axis: numbers, if its size is known."""
    size: Any = (dims_of(x) or ())[axis] or cast(shape(x)[axis], "float64")
    margin = (size - size * fraction) // 2
    bounds = margin, size - 2 * margin
    start, length = (cast(n, "int32") if isinstance(n, Tensor) else int(n) for n in bounds)
    return start, length


@op("central_crop", result="Slice")
def central_crop(image: Any, central_fraction: float) -> Any:
    if not 0 < central_fraction <= 1:
        raise errors.ValueError(
            f"central_fraction is above 0 and at most 1, not {central_fraction}"
        )
    x = _images(image)
    (top, height), (left, width) = (_middle(x, axis, central_fraction) for axis in (-3, -2))
    return _sized(_cropped(x, top, left, height, width), x, height, width)


@op("pad_to_bounding_box", result="Pad")
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    x, box = _images(image), (offset_height, offset_width, target_height, target_width)
    return _sized(_padded(x, *box), x, target_height, target_width)


@op("resize_image_with_crop_or_pad", result="control_dependency")
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Any:
    x, target = _images(image), (target_height, target_width)
    excess = [size - wanted for size, wanted in zip(_area(x), target)]
    kept = _cropped(x, *[maximum(n // 2, 0) for n in excess], *map(minimum, _area(x), target))
    top, left = (maximum(-n // 2, 0) for n in excess)
    return _sized(_padded(kept, top, left, *target), x, *target)


resize_image_with_crop_or_pad = resize_with_crop_or_pad


def _turned(x: Tensor) -> Tensor:
    return reshaping.transpose(x, [1, 0, 2] if x.rank == 3 else [0, 2, 1, 3])


@op("transpose")
def transpose(image: Any, name: Any = None) -> Any:
    return _turned(_images(image))


transpose_image = transpose


@op("rot90")
def rot90(image: Any, k: Any = 1, name: Any = None) -> Any:
    x = _images(image)
    for _ in range(whole(k, "k") % 4):
        x = _turned(reshaping.reverse(x, [-2]))
    return x
