"""PNG and JPEG, through Pillow. These ops run on the host."""

import io
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import DTypeLike, Types, as_dtype
from tensorstream_jax._core.literals import HostArray
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._core.support import import_extra
from tensorstream_jax._graph.build import apply, convert_to_tensor
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import whole, wholes
from tensorstream_jax._ops.common.rules import dtype_rule, encoded, numeric

_LUMA = (0.3, 0.59, 0.11)
_LIBPNG_LUMA = (9797, 19234, 3737)  # In parts of 2 ** 15.
_text = dtype_rule(lambda dtype: dtype == Types.string, "a string")
_pixels = dtype_rule(lambda dtype: dtype in (Types.uint8, Types.uint16), "a uint8 or uint16")


def import_pillow() -> ModuleType:
    return import_extra("PIL.Image", package="pillow", purpose="reading or writing images")


def in_eight_bits(image: Any) -> Any:
    """A Pillow image with 16-bit grey scaled to 8 bits, which Pillow itself would clip to 255."""
    if not image.mode.startswith("I;16"):
        return image
    levels = np.asarray(image)
    pixels = levels >> 8
    if (clear := image.info.get("transparency")) is not None:
        pixels = np.dstack([pixels, np.where(levels == clear, 0, 255)])
    return import_pillow().fromarray(pixels.astype(np.uint8))


def _read(contents: Value, *formats: str) -> tuple[HostArray, int]:
    """The RGBA pixels, and the file's own number of channels."""
    pillow, data, format = import_pillow(), encoded(contents.item()), " or ".join(formats)
    try:
        image = in_eight_bits(pillow.open(io.BytesIO(data), formats=formats))
        colours = 1 if pillow.getmodebase(image.mode) == "L" else 3
        return np.asarray(image.convert("RGBA")), colours + image.has_transparency_data
    except pillow.UnidentifiedImageError:
        raise errors.InvalidArgumentError(f"the contents are not a {format} image") from None
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise errors.InvalidArgumentError(f"cannot decode the {format} image: {error}") from None


def _rounded(pixels: HostArray) -> HostArray:
    return np.floor(pixels + 0.5)


def _resized(
    pixels: HostArray, new_shape: Sequence[int] | None, method: str = "bilinear"
) -> HostArray:
    """Resampled with half-pixel centres. Pillow's own filters also blur when they shrink."""
    for axis, count in enumerate(new_shape or ()):
        size = pixels.shape[axis]
        centres = (np.arange(count) + 0.5) * size / count
        if method == "nearest_neighbor":
            pixels = pixels.take(centres.astype(int), axis)
            continue
        before, weight = np.divmod(np.clip(centres - 0.5, 0, size - 1), 1)
        weight = weight.reshape(count, *[1] * (2 - axis))
        near, far = (pixels.take(before.astype(int) + k, axis, mode="clip") for k in (0, 1))
        pixels = near * (1 - weight) + far * weight
    return _rounded(pixels)


def _area(new_shape: Sequence[int] | None) -> tuple[int | None, ...]:
    if new_shape is not None and (len(new_shape) != 2 or min(new_shape) < 1):
        raise errors.ValueError(f"new_shape is [height, width], not {list(new_shape)}")
    return tuple(new_shape or (None, None))


def _decoder(op: str, format: str, allowed: Sequence[int]) -> None:
    def dtype(contents: Spec, data_type: Types = Types.uint8, **_: Any) -> Types:
        _text(contents)
        return numeric(Spec(data_type))

    def shape(contents: Spec, channels: int = 0, new_shape: Any = None, **_: Any) -> Dims:
        shapes.require_rank(contents.dims, 0, "the contents")
        if channels not in (0, *allowed):
            raise errors.ValueError(f"channels must be one of {[0, *allowed]}, not {channels}")
        return *_area(new_shape), channels or allowed[-1]

    def lower(
        ctx: Lowering, contents: Value, channels: int = 0, new_shape: Any = None, **_: Any
    ) -> Value:
        pixels, stored = _read(contents, format)
        if channels == 1 and format == "JPEG" and stored > 1:
            raise errors.ValueError("cannot decode a colour JPEG to 1 channel")
        pixels = _resized(pixels, new_shape)
        if channels == 1:
            return _rounded((pixels[..., :3] * _LUMA).sum(-1, keepdims=True))
        return pixels[..., : channels or allowed[-1]]

    define(op, lower, kind=Kind.HOST, dtype=dtype, shape=shape)


_decoder("decode_png", "PNG", (1, 3, 4))
_decoder("decode_jpg", "JPEG", (1, 3))


def _new_shape(new_shape: Any) -> tuple[int, ...] | None:
    return None if new_shape is None else wholes(new_shape, "new_shape")


def _decode(
    op: str, contents: Any, channels: int, dtype: DTypeLike, name: str | None, new_shape: Any
) -> Tensor:
    import_pillow()
    attrs: dict[str, Any] = {"channels": whole(channels, "channels"), "data_type": as_dtype(dtype)}
    return apply(op, contents, name=name, new_shape=_new_shape(new_shape), **attrs)


def decode_png(
    contents: Any,
    channels: int = 0,
    dtype: DTypeLike = "uint8",
    name: str | None = None,
    new_shape: Sequence[int] | None = None,
) -> Tensor:
    """The pixels of a PNG file's bytes as `[height, width, channels]`, from 0 to 255.

    `channels` is 1 for grey, 3 for RGB, and 0 or 4 for RGBA. `new_shape`, `[height, width]`,
    resamples bilinearly.
    """
    return _decode("decode_png", contents, channels, dtype, name, new_shape)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    dtype: DTypeLike = "uint8",
    name: str | None = None,
    new_shape: Sequence[int] | None = None,
) -> Tensor:
    """Like `decode_png`, for JPEG. `channels` is 0 or 3 for RGB, or 1 for a grey file."""
    return _decode("decode_jpg", contents, channels, dtype, name, new_shape)


def _decoded_shape(contents: Spec, channels: int = 0) -> Dims:
    shapes.require_rank(contents.dims, 0, "the contents")
    if channels not in (0, 1, 3, 4):
        raise errors.ValueError(f"channels must be 0, 1, 3 or 4, not {channels}")
    return None, None, channels or None


def _decode_image(ctx: Lowering, contents: Value, channels: int = 0) -> Value:
    pixels, stored = _read(contents, "PNG", "JPEG", "BMP")
    if (channels or stored) == 2:
        return pixels[..., ::3]
    if (channels or stored) == 1:
        return (pixels[..., :3] * _LIBPNG_LUMA).sum(-1, keepdims=True) // 2**15
    return pixels[..., : channels or stored]


define(
    "decode_image",
    _decode_image,
    kind=Kind.HOST,
    dtype=lambda contents, **_: _text(contents) and Types.uint8,
    shape=_decoded_shape,
)


def decode_image(contents: Any, channels: int = 0, *, name: str | None = None) -> Tensor:
    """The uint8 pixels of a PNG, JPEG or BMP file's bytes, as `[height, width, channels]`.

    `channels` is 1 for grey, 3 for RGB, 4 for RGBA, or 0 for those that the file has.
    """
    import_pillow()
    return apply("decode_image", contents, channels=whole(channels, "channels"), name=name)


def _encoded_dtype(image: Spec, **_: Any) -> Types:
    _pixels(image)
    return Types.string


def _encoded_shape(
    image: Spec, new_shape: Any = None, resample_method: Any = None, **_: Any
) -> Dims:
    _area(new_shape)
    if resample_method not in (None, "bilinear", "nearest_neighbor"):
        raise errors.ValueError(
            f"resample_method {resample_method!r} is not 'bilinear' or 'nearest_neighbor'"
        )
    if shapes.require_rank(image.dims, 3, "an image")[2] not in (None, 1, 3, 4):
        raise errors.ValueError(f"an image has 1, 3 or 4 channels, not shape {show(image.dims)}")
    return ()


def png_bytes(pixels: HostArray, compression: int = -1) -> bytes:
    file = io.BytesIO()
    picture = import_pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    picture.save(file, "PNG", compress_level=compression)
    return file.getvalue()


def _encode_png(
    ctx: Lowering,
    image: Value,
    compression: int = -1,
    new_shape: Any = None,
    resample_method: Any = None,
) -> bytes:
    if image.max(initial=0) > 255:
        raise errors.InvalidArgumentError(f"pixels range from 0 to 255, but one is {image.max()}")
    if not image.size:
        raise errors.InvalidArgumentError(f"an image of shape {show(image.shape)} has no pixels")
    pixels = _resized(image, new_shape, resample_method or "bilinear").astype(np.uint8)
    return png_bytes(pixels, compression)


define("encode_png", _encode_png, kind=Kind.HOST, dtype=_encoded_dtype, shape=_encoded_shape)


def encode_png(
    contents: Any,
    compression: int = -1,
    name: str | None = None,
    new_shape: Sequence[int] | None = None,
    resample_method: str | None = None,
) -> Tensor:
    """The bytes of a PNG file for `[height, width, channels]` pixels from 0 to 255.

    `compression` is zlib's level. `new_shape` resamples, by `"bilinear"` or `"nearest_neighbor"`.
    """
    import_pillow()
    level = whole(compression, "compression")
    if not -1 <= level <= 9:
        raise errors.ValueError(f"compression is from 0 to 9, or -1 for the default, not {level}")
    attrs: dict[str, Any] = {"new_shape": _new_shape(new_shape), "resample_method": resample_method}
    pixels = convert_to_tensor(contents, None if hasattr(contents, "dtype") else Types.uint8)
    return apply("encode_png", pixels, compression=level, name=name, **attrs)
