"""Decoding and encoding, which need Pillow. As in TensorFlow, each decoder reads every format."""

from typing import Any

from tensorstream_jax._ops import images
from tensorstream_jax._v1.core.calls import op, unsupported
from tensorstream_jax._v1.core.dtypes import uint8
from tensorstream_jax._v1.image.colours import convert_image_dtype

__all__ = ["decode_image", "decode_jpeg", "decode_png", "encode_png"]


@op("decode_image", result="DecodeImage")
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = uint8,
    name: Any = None,
    expand_animations: bool = True,
) -> Any:
    return convert_image_dtype(images.decode_image(contents, channels or 0), dtype)


@op("DecodePng")
def decode_png(contents: Any, channels: int = 0, dtype: Any = uint8, name: Any = None) -> Any:
    unsupported("decode_png", dtype=uint8 != dtype)
    return images.decode_image(contents, channels or 0)


@op("DecodeJpeg")
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Any = None,
) -> Any:
    """The pixels are those of TensorFlow's `"INTEGER_ACCURATE"` method."""
    unsupported(
        "decode_jpeg",
        ratio=ratio != 1,
        fancy_upscaling=not fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        dct_method=dct_method not in ("", "INTEGER_ACCURATE"),
    )
    return images.decode_image(contents, channels or 0)


@op("EncodePng")
def encode_png(image: Any, compression: int = -1, name: Any = None) -> Any:
    return images.encode_png(image, compression)
