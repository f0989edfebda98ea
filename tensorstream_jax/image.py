"""Decoding and encoding images. Needs Pillow."""

from tensorstream_jax._ops.images import (
    decode_jpeg as decode_jpeg,
    decode_png as decode_png,
    encode_png as encode_png,
)

__all__ = [name for name in dir() if not name.startswith("_")]
