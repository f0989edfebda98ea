"""Changing the values of pixels. Floats run from 0 to 1, and integers to their dtype's maximum."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._graph.build import convert_to_tensor, value_dtype
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._ops.array.casting import as_type, cast
from tensorstream_jax._ops.array.joining import concat
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import expand_dims
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._ops.math.contractions import tensordot
from tensorstream_jax._ops.math.reductions import reduce_mean, reduce_prod
from tensorstream_jax._ops.math.statistics import moments
from tensorstream_jax._ops.math.unary import rsqrt, sqrt
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype
from tensorstream_jax._v1.ops.random import random_uniform

__all__ = [
    "adjust_brightness", "adjust_contrast", "convert_image_dtype", "grayscale_to_rgb",
    "per_image_standardization", "random_brightness", "random_contrast", "rgb_to_grayscale",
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


@op("adjust_brightness", result="Identity_1")
def adjust_brightness(image: Any, delta: Any) -> Any:
    return _as_floats(image, lambda x: x + as_type(delta, value_dtype(x)))


@op("adjust_contrast", result="Identity_1")
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    def stretched(x: Tensor) -> Tensor:
        mean = reduce_mean(x, [-3, -2], keepdims=True)
        return (x - mean) * as_type(contrast_factor, value_dtype(x)) + mean

    return _as_floats(images, stretched)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Any:
    if max_delta < 0:
        raise errors.ValueError(f"max_delta cannot be negative, but is {max_delta}")
    return adjust_brightness(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
    if not 0 <= lower < upper:
        raise errors.ValueError(f"expected 0 <= lower < upper, not {lower} and {upper}")
    return adjust_contrast(image, random_uniform([], lower, upper, seed=seed))
