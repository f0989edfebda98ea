"""Changing the values of pixels. Floats run from 0 to 1, and integers to their dtype's maximum."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.joining import concat, split
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import expand_dims
from tensorstream_jax._ops.math.binary import equal, maximum, minimum
from tensorstream_jax._ops.math.contractions import tensordot
from tensorstream_jax._ops.math.norms import clip_by_value
from tensorstream_jax._ops.math.reductions import reduce_mean, reduce_prod
from tensorstream_jax._ops.math.statistics import moments
from tensorstream_jax._ops.math.unary import rsqrt, sqrt
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.ops.random import random_uniform

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "convert_image_dtype", "grayscale_to_rgb", "hsv_to_rgb", "per_image_standardization",
    "random_brightness", "random_contrast", "random_hue", "random_saturation", "rgb_to_grayscale",
    "rgb_to_hsv",
]  # fmt: skip

_LUMA = (0.2989, 0.5870, 0.1140)


def _converted(x: Tensor, dtype: Any) -> Any:
    source, target = as_dtype(x.dtype), as_dtype(dtype)
    if source.is_floating and target.is_integer:
        return cast(x * (target.max + 0.5), target)
    if source.is_integer and target.is_floating:
        return cast(x, target) * (1 / source.max)
    if source.is_integer and source.max > target.max:
        return cast(x // ((source.max + 1) // (target.max + 1)), target)
    if source.is_integer and source.max < target.max:
        return cast(x, target) * ((target.max + 1) // (source.max + 1))
    return cast(x, target)


def _as_floats(image: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """`change`, applied to the image in floats, and its result in the image's own dtype."""
    x = convert_to_tensor(image)
    floats = x if value_dtype(x).is_floating else _converted(x, Types.float32)
    return _converted(change(floats), x.dtype)


@op("convert_image")
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: Any = None) -> Any:
    """Floats beyond 0 to 1 saturate in any case."""
    x = convert_to_tensor(image)
    if saturate and value_dtype(x).is_integer and as_dtype(dtype).is_unsigned:
        x = maximum(x, 0)
    return _converted(x, dtype)


@op("rgb_to_grayscale")
def rgb_to_grayscale(images: Any, name: Any = None) -> Any:
    return _as_floats(images, lambda x: expand_dims(tensordot(x, _LUMA, 1), -1))


@op("grayscale_to_rgb")
def grayscale_to_rgb(images: Any, name: Any = None) -> Any:
    x = convert_to_tensor(images)
    if not shapes.compatible((dims_of(x) or (None,))[-1:], (1,)):
        raise errors.ValueError(
            f"a grey image has one channel, not shape {shapes.show(dims_of(x))}"
        )
    return concat([x] * 3, -1)


@op("per_image_standardization")
def per_image_standardization(image: Any) -> Any:
    x = cast(image, Types.float32)
    mean, variance = moments(x, [-3, -2, -1], keepdims=True)
    least = rsqrt(cast(reduce_prod(shape(x)[-3:]), Types.float32))
    return (x - mean) / maximum(sqrt(variance), least)


@op("adjust_brightness", result="Identity")
def adjust_brightness(image: Any, delta: Any) -> Any:
    return _as_floats(image, lambda x: x + as_type(delta, value_dtype(x)))


@op("adjust_contrast", result="Identity")
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    def stretched(x: Tensor) -> Tensor:
        mean = reduce_mean(x, [-3, -2], keepdims=True)
        return (x - mean) * as_type(contrast_factor, value_dtype(x)) + mean

    return _as_floats(images, stretched)


def _channels(image: Any) -> list[Tensor]:
    x = convert_to_tensor(image)
    if not shapes.compatible((dims_of(x) or (None,))[-1:], (3,)):
        raise errors.ValueError(f"expected three channels, not shape {shapes.show(dims_of(x))}")
    return split(x, 3, -1)


def _to_hsv(image: Any) -> list[Tensor]:
    red, green, blue = _channels(image)
    value = maximum(maximum(red, green), blue)
    spread = value - minimum(minimum(red, green), blue)
    turns = where(equal(green, value), blue - red + 2 * spread, red - green + 4 * spread)
    turns = where(equal(red, value), green - blue, turns)
    return [_share(turns, 6 * spread) % 1, _share(spread, value), value]


def _share(part: Tensor, whole: Tensor) -> Tensor:
    """0 where there is no whole, as for the hue of grey."""
    return where(whole > 0, part, 0) / where(whole > 0, whole, 1)


def _to_rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    sector = (6 * hue + [5, 3, 1]) % 6
    return value * (1 - saturation * clip_by_value(minimum(sector, 4 - sector), 0, 1))


@op("RGBToHSV")
def rgb_to_hsv(images: Any, name: Any = None) -> Any:
    return concat(_to_hsv(images), -1)


@op("HSVToRGB")
def hsv_to_rgb(images: Any, name: Any = None) -> Any:
    return _to_rgb(*_channels(images))


@op("adjust_hue", result="Identity")
def adjust_hue(image: Any, delta: Any, name: Any = None) -> Any:
    def turned(x: Tensor) -> Tensor:
        hue, saturation, value = _to_hsv(x)
        return _to_rgb(hue + as_type(delta, value_dtype(x)), saturation, value)

    return _as_floats(image, turned)


@op("adjust_saturation", result="Identity")
def adjust_saturation(image: Any, saturation_factor: Any, name: Any = None) -> Any:
    def scaled(x: Tensor) -> Tensor:
        hue, saturation, value = _to_hsv(x)
        saturation *= as_type(saturation_factor, value_dtype(x))
        return _to_rgb(hue, clip_by_value(saturation, 0, 1), value)

    return _as_floats(image, scaled)


def _random_delta(max_delta: float, seed: int | None) -> Any:
    if max_delta < 0:
        raise errors.ValueError(f"max_delta cannot be negative, but is {max_delta}")
    return random_uniform([], -max_delta, max_delta, seed=seed)


def _random_factor(lower: float, upper: float, seed: int | None) -> Any:
    if not 0 <= lower < upper:
        raise errors.ValueError(f"expected 0 <= lower < upper, not {lower} and {upper}")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Any:
    return adjust_brightness(image, _random_delta(max_delta, seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
    return adjust_contrast(image, _random_factor(lower, upper, seed))


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Any:
    if max_delta > 0.5:
        raise errors.ValueError(f"max_delta is at most half a turn, 0.5, but is {max_delta}")
    return adjust_hue(image, _random_delta(max_delta, seed))


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
    return adjust_saturation(image, _random_factor(lower, upper, seed))
