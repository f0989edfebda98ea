"""Mirroring an image of `[height, width, channels]`, or each of a batch."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import composite, convert_to_tensor
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.array.gathering import where
from tensorstream_jax._ops.array.measuring import rank, shape
from tensorstream_jax._ops.array.reshaping import reverse
from tensorstream_jax._ops.control.debugging import assert_equal
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.random import random_uniform

_HEIGHT, _WIDTH = -3, -2
_RANKS = "an image has rank 3, and a batch of them rank 4"


def _images(image: Any) -> Tensor:
    x = convert_to_tensor(image)
    if x.rank is None:  # A matrix would be mirrored along the wrong axis without a word.
        check = assert_equal((rank(x) > 2) & (rank(x) < 5), True, [shape(x)], message=_RANKS)
        with x.graph.control_dependencies([check]):
            return identity(x)
    if x.rank not in (3, 4):
        raise errors.ValueError(f"{_RANKS}, but got {x!r}")
    return x


def _flip(image: Any, axis: int, name: str) -> Tensor:
    with composite(name, image):
        x = _images(image)
    return reverse(x, [axis], name)


def _random_flip(image: Any, axis: int, seed: int | None, name: str) -> Tensor:
    with composite(name, image):
        x = _images(image)
        chosen, flipped = random_uniform(shape(x)[:_HEIGHT], seed=seed) < 0.5, reverse(x, [axis])
    return where(chosen, flipped, x, name)


def flip_left_right(image: Any) -> Tensor:
    """An image, or each of a batch, with its columns in the opposite order."""
    return _flip(image, _WIDTH, "flip_left_right")


def flip_up_down(image: Any) -> Tensor:
    """An image, or each of a batch, with its rows in the opposite order."""
    return _flip(image, _HEIGHT, "flip_up_down")


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """`flip_left_right` half of the time. Each image of a batch has its own draw."""
    return _random_flip(image, _WIDTH, seed, "random_flip_left_right")


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """`flip_up_down` half of the time. Each image of a batch has its own draw."""
    return _random_flip(image, _HEIGHT, seed, "random_flip_up_down")
