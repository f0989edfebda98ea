"""Random floats of any shape, to the bit as JAX draws them, from one program per distribution.

Element `i` of a draw depends only on the key and on `i`. So NumPy makes the random bits, and XLA,
whose rounding must be kept, turns them into numbers in chunks of one size.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.random import define_prng_impl

from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._core.registry import Value, no_lowering
from tensorstream_jax._runtime.compilation.effort import MODERATE
from tensorstream_jax._runtime.compilation.jit import jit

CHUNK = 1 << 14  # Small enough for the processor's cache.
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def can_draw(dtype: Any) -> bool:
    return dtype in (np.float32, np.float64) and bool(jax.threefry_partitionable.value)


def draw(
    sample: Callable[..., Value],
    key: HostArray,
    shape: tuple[int, ...],
    dtype: Any,
    numbers: Sequence[float],
) -> HostArray:
    """`sample(key, shape, dtype, *numbers)`, for two bounds, or a mean and a deviation."""
    settings = np.array(numbers, dtype)
    # XLA drops a term of 0 or a factor of 1, and merges the constants that then meet.
    unscaled = 1 in (settings[1], settings[1] - settings[0])
    program = _program(sample, dtype, tuple(n if unscaled or n == 0 else None for n in numbers))
    result = np.empty(math.prod(shape), dtype)
    for start in range(0, result.size, CHUNK):
        part, words = result[start : start + CHUNK], np.zeros((2, CHUNK), np.uint32)
        _threefry(key, start, words[:, : part.size])
        part[:] = to_host(program(words, settings))[: part.size]
    return result.reshape(shape)


def _threefry(key: HostArray, start: int, words: HostArray) -> None:
    """Fill two rows of words with Threefry-2x32 (Salmon et al., 2011) of consecutive counters."""
    keys = np.array([*key, key[0] ^ key[1] ^ 0x1BD11BDA], np.uint32)
    a, b = words
    a[:] = keys[0]
    b[:] = np.arange(start, start + b.size, dtype=np.uint32) + keys[1]
    for count in range(1, 6):
        for distance in _ROTATIONS[(count - 1) % 2]:
            a += b
            carried = b >> (32 - distance)
            b <<= distance
            b |= carried
            b ^= a
        a += keys[count % 3]
        b += keys[(count + 1) % 3]
        b += count


def _bits(words: Value, width: int, _: object) -> Value:
    if width == 32:
        return words[0] ^ words[1]
    return words[0].astype(np.uint64) << 32 | words[1].astype(np.uint64)


# A generator whose "key" is the very bits that it is to give.
_GIVEN_BITS = define_prng_impl(
    key_shape=(2, CHUNK),
    random_bits=_bits,
    seed=no_lowering,
    split=no_lowering,
    fold_in=no_lowering,
)


@functools.lru_cache(64)
def _program(
    sample: Callable[..., Value], dtype: Any, constants: tuple[float | None, ...]
) -> Callable[..., Any]:
    def draw_chunk(words: Value, settings: Value) -> Value:
        numbers = (settings[i] if number is None else number for i, number in enumerate(constants))
        return sample(jax.random.wrap_key_data(words, impl=_GIVEN_BITS), (CHUNK,), dtype, *numbers)

    return jit(draw_chunk, None, compiler_options=MODERATE)
