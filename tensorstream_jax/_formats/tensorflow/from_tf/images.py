"""TensorFlow's ops that decode images, or move blocks of pixels to the batch or the channels."""

import math
from collections.abc import Sequence
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dims import require_rank
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.from_tf.table import known, op_type
from tensorstream_jax._graph.build import apply
from tensorstream_jax._graph.tensor import Tensor, dims_of, spec_of
from tensorstream_jax._ops import images  # noqa: F401
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.measuring import shape
from tensorstream_jax._ops.array.reshaping import pad, reshape, transpose
from tensorstream_jax._ops.nn.convolution import with_channels_last


@op_type("DecodeJpeg", "DecodePng", "DecodeBmp")
def _decode(contents: Tensor, *, channels: int = 0, dtype: Types = Types.uint8) -> Tensor:
    if dtype != Types.uint8:
        raise errors.NotImplementedError(f"images are decoded to uint8, not {dtype}")
    return apply("decode_image", contents, channels=channels)


def _sizes(x: Tensor, rank: int | None = None) -> list[Any]:
    """Each as a number if it is known, so that what is made of them has a static shape."""
    dims = dims_of(x) if rank is None else require_rank(dims_of(x), rank, "the images")
    if dims is None:
        raise errors.NotImplementedError("the rank of the images must be known")
    return [shape(x)[axis] if size is None else size for axis, size in enumerate(dims)]


def _pairs(margins: Tensor, count: int) -> list[list[Any]]:
    if spec_of(margins).value is not None:
        return list(known(margins, "the margins"))
    return [[cast(margins[axis, end], Types.int32) for end in (0, 1)] for axis in range(count)]


def _rearranged(x: Tensor, split: Sequence[Any], order: Sequence[int], joined: list[Any]) -> Tensor:
    return reshape(transpose(reshape(x, list(split)), list(order)), joined)


def _spatial_axes(blocks: Sequence[int]) -> list[int]:
    """The order that takes `[batch, rows, block, ..., rest]` to `[*blocks, batch, *rows, rest]`."""
    end = 2 * len(blocks) + 1
    return [*range(2, end, 2), 0, *range(1, end, 2)]


def _space_to_batch(x: Tensor, blocks: Sequence[int], paddings: Tensor) -> Tensor:
    count, (batch, *sizes) = len(blocks), _sizes(x)
    margins, rest = _pairs(paddings, count), sizes[count:]
    padded = pad(x, [[0, 0], *margins, *[[0, 0]] * len(rest)])
    rows = [(size + sum(pair)) // block for size, pair, block in zip(sizes, margins, blocks)]
    split = [batch, *(size for pair in zip(rows, blocks) for size in pair), *rest]
    order = [*_spatial_axes(blocks), *range(2 * count + 1, len(split))]
    return _rearranged(padded, split, order, [batch * math.prod(blocks), *rows, *rest])


def _batch_to_space(x: Tensor, blocks: Sequence[int], crops: Tensor) -> Tensor:
    count, (total, *sizes) = len(blocks), _sizes(x)
    batch, rest = total // math.prod(blocks), sizes[count:]
    split, forward = [*blocks, batch, *sizes], _spatial_axes(blocks)
    order = [*map(forward.index, range(len(forward))), *range(len(forward), len(split))]
    area = [size * block for size, block in zip(sizes, blocks)]
    kept = [slice(start, size - cut) for size, (start, cut) in zip(area, _pairs(crops, count))]
    return _rearranged(x, split, order, [batch, *area, *rest])[(slice(None), *kept)]


def _batching(name: str, function: Any) -> None:
    op_type(name)(lambda x, margins, *, block_size: function(x, [block_size] * 2, margins))
    op_type(f"{name}ND")(lambda x, sizes, margins: function(x, known(sizes, "the blocks"), margins))


_batching("SpaceToBatch", _space_to_batch)
_batching("BatchToSpace", _batch_to_space)


def _deepening(name: str, deepens: bool) -> None:
    @op_type(name)
    def make(x: Tensor, *, block_size: int, data_format: str = "NHWC") -> Tensor:
        def rearrange(pixels: Tensor, _: str | None) -> Tensor:
            (batch, height, width, depth), side = _sizes(pixels, 4), block_size
            if deepens:
                split = [batch, height // side, side, width // side, side, depth]
                joined = [batch, height // side, width // side, depth * side**2]
            else:
                split = [batch, height, width, side, side, depth // side**2]
                joined = [batch, height * side, width * side, depth // side**2]
            return _rearranged(pixels, split, [0, 1, 3, 2, 4, 5], joined)

        return with_channels_last(rearrange, x, data_format, None)


_deepening("SpaceToDepth", True)
_deepening("DepthToSpace", False)
