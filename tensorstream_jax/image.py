"""Resizing, flipping, decoding and encoding images. The last two need Pillow."""

from tensorstream_jax._ops.images import (
    decode_image as decode_image,
    decode_jpeg as decode_jpeg,
    decode_png as decode_png,
    encode_png as encode_png,
)
from tensorstream_jax._ops.nn.flipping import (
    flip_left_right as flip_left_right,
    flip_up_down as flip_up_down,
    random_flip_left_right as random_flip_left_right,
    random_flip_up_down as random_flip_up_down,
)
from tensorstream_jax._ops.nn.resizing import (
    ResizeMethod as ResizeMethod,
    resize as resize,
    resize_bilinear as resize_bilinear,
    resize_images as resize_images,
    resize_nearest_neighbor as resize_nearest_neighbor,
)

__all__ = [name for name in dir() if not name.startswith("_")]
