"""Random floats of any shape, to the bit as JAX draws them, from one program per distribution.

Element `i` of a draw depends only on the key and on `i`. So NumPy makes the random bits, and XLA,
whose rounding must be kept, turns them into numbers in chunks of one size.
"""

import functools
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl

from tensorstream_jax._core.literals import HostArray, to_host
from tensorstream_jax._core.registry import OpDef, Value, no_lowering
from tensorstream_jax._runtime.compilation.effort import MODERATE
from tensorstream_jax._runtime.compilation.jit import jit

CHUNK = 1 << 14  # Small enough for the processor's cache.
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def can_draw(dtype: Any) -> bool:
    return dtype in (np.float32, np.float64) and bool(jax.threefry_partitionable.value)


class Step(NamedTuple):
    """An op of two inputs, of which a draw is the one at `position` and `number` the other."""

    op: OpDef
    position: int
    number: float | None

    def apply(self, drawn: Value, number: Value) -> Value:
        lowering = SimpleNamespace(xp=jnp, dtype=drawn.dtype)
        return self.op.lower(lowering, *(drawn, number)[:: -1 if self.position else 1])


class Draw(NamedTuple):
    """`sample(key, shape, dtype, *numbers)`, for two bounds, or a mean and a deviation."""

    sample: Callable[..., Value]
    key: HostArray
    shape: tuple[int, ...]
    dtype: Any
    numbers: Sequence[float]
    then: Step | None = None

    def values(self) -> HostArray:
        settings = np.array([*self.numbers, self.then.number if self.then else 0], self.dtype)
        program = _program(self.sample, self.dtype, *self._constants(settings))
        result = np.empty(math.prod(self.shape), self.dtype)
        for start in range(0, result.size, CHUNK):
            part, words = result[start : start + CHUNK], np.zeros((2, CHUNK), np.uint32)
            _threefry(self.key, start, words[:, : part.size])
            part[:] = to_host(program(words, settings))[: part.size]
        return result.reshape(self.shape)

    def _constants(self, settings: HostArray) -> tuple[tuple[float | None, ...], Step | None]:
        """The numbers and the step, with None for what can be an argument and round the same.

        XLA drops a term of 0 or a factor of 1, and merges the constants that then meet.
        """
        then, unscaled = self.then, 1 in (settings[1], settings[1] - settings[0])
        if then is not None and not (then.op.name == "mul" and unscaled):
            return tuple(self.numbers), then
        numbers = tuple(n if unscaled or n == 0 else None for n in self.numbers)
        return numbers, then and then._replace(number=None)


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
    sample: Callable[..., Value], dtype: Any, constants: tuple[float | None, ...], then: Step | None
) -> Callable[..., Any]:
    def draw_chunk(words: Value, settings: Value) -> Value:
        numbers = (settings[i] if number is None else number for i, number in enumerate(constants))
        key = jax.random.wrap_key_data(words, impl=_GIVEN_BITS)
        drawn = sample(key, (CHUNK,), dtype, *numbers)
        if then is None:
            return drawn
        return then.apply(
            drawn, settings[2] if then.number is None else np.array(then.number, dtype)
        )

    return jit(draw_chunk, None, compiler_options=MODERATE)
