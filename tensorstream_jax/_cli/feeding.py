"""What the VALUE of `--feed NAME=VALUE` stands for."""

import io
import json
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, compatible, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.literals import HostArray, to_array
from tensorstream_jax._core.support import import_extra
from tensorstream_jax._formats.disk import read_bytes
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of
from tensorstream_jax._ops.images import in_eight_bits

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def read_feed(placeholder: Operation, text: str, scale_pixels: bool) -> HostArray:
    dtype = value_dtype(placeholder)
    try:
        value = _value(text, dtype, dims_of(placeholder), scale_pixels)
        return to_array(value, dtype, exact=dtype.is_integer)
    # Decoders have many ways to object to a file.
    except (ValueError, OSError, EOFError, SyntaxError, RecursionError, MemoryError) as error:
        source = reprlib.repr(text)
        raise errors.ValueError(f"cannot feed {source} to {placeholder.name!r}: {error}") from None


def _value(text: str, dtype: Types, dims: Dims, scale_pixels: bool) -> Any:
    path = Path(text)
    suffix = path.suffix.lower()
    if suffix in (".json", ".npy", *_IMAGES):
        content = read_bytes(path.expanduser())  # Shells leave a `~` after `=` alone.
        if suffix == ".json":
            return json.loads(content)
        if suffix == ".npy":
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        if dtype == Types.string:
            return content  # The graph decodes it.
        return _pixels(content, dims) / 255 if scale_pixels else _pixels(content, dims)
    try:
        value = json.loads(text)
    except ValueError as error:
        if dtype == Types.string:
            return text
        cause = f"it is neither JSON ({error}) nor the name of a .csv, .npy, .json or image file"
        raise errors.ValueError(cause) from None
    return text if dtype == Types.string and not isinstance(value, str | list) else value


def _pixels(content: bytes, dims: Dims) -> HostArray:
    """An image in the first layout that fits `dims`, with its own channels if possible."""
    pillow, operations = (
        import_extra(f"PIL.{name}", package="pillow", purpose="feeding an image")
        for name in ("Image", "ImageOps")
    )
    try:
        image = operations.exif_transpose(pillow.open(io.BytesIO(content)))
    except pillow.UnidentifiedImageError:
        raise errors.ValueError("it is not an image") from None
    except pillow.DecompressionBombError as error:
        raise errors.ValueError(str(error)) from None
    image = in_eight_bits(image)
    grey = pillow.getmodebase(image.mode) == "L"
    for mode in (
        "L" if grey else "RGBA" if image.has_transparency_data else "RGB",
        "RGB",
        "L",
        "RGBA",
    ):
        pixels = np.asarray(image.convert(mode))
        for shape in (pixels.shape, np.atleast_3d(pixels).shape, (pixels.size,)):
            for layout in (shape, (1, *shape)):
                if compatible(dims, layout):
                    return pixels.reshape(layout)
    raise errors.ValueError(f"{image.width}×{image.height} pixels do not fit shape {show(dims)}")
