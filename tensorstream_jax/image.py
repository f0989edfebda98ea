"""Decoding and encoding images. Needs Pillow."""

from tensorstream_jax._ops.images import decode_jpeg, decode_png, encode_png

__all__ = [
    "decode_jpeg",
    "decode_png",
    "encode_png",
]
