"""Random tensors. They have TensorFlow's distributions, but not its numbers for a seed."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._graph.build import convert_to_tensor, integers
from tensorstream_jax._ops import random
from tensorstream_jax._ops.array import measuring, slicing
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.math.binary import maximum
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype, float32, int32

__all__ = [
    "multinomial", "random_crop", "random_normal", "random_shuffle", "random_uniform",
    "truncated_normal",
]  # fmt: skip


@op("random_normal")
def random_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    seed: int | None = None,
    name: Any = None,
) -> Any:
    return random.random_normal(shape, dtype, mean, stddev, seed)


@op("truncated_normal")
def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    seed: int | None = None,
    name: Any = None,
) -> Any:
    return random.truncated_normal(shape, dtype, mean, stddev, seed)


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = float32,
    seed: int | None = None,
    name: Any = None,
) -> Any:
    if maxval is None and as_dtype(dtype).is_integer:
        raise errors.ValueError("to draw integers, random_uniform needs maxval")
    label = None  # TensorFlow leaves out the steps that change nothing, and so their names.
    if as_dtype(dtype).is_floating and type(minval) is int and minval == 0:
        is_plain = maxval is None or (type(maxval) is int and maxval == 1)
        label = "RandomUniform" if is_plain else "Mul"
    named = op("random_uniform", label)(random.random_uniform)
    return named(shape, name, dtype, minval, maxval, seed)


@op("RandomShuffle")
def random_shuffle(value: Any, seed: int | None = None, name: Any = None) -> Any:
    return random.random_shuffle(value, seed)


@op("multinomial", result="Multinomial")
def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: Any = None,
    output_dtype: Any = None,
) -> Any:
    return random.multinomial(logits, num_samples, seed, output_dtype=output_dtype)


@op("categorical", result="Multinomial")
def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: Any = None
) -> Any:
    return random.multinomial(logits, num_samples, seed, output_dtype=dtype)


@op("random_crop")
def random_crop(value: Any, size: Any, seed: int | None = None, name: Any = None) -> Any:
    x, sizes = convert_to_tensor(value), cast(integers(size), int32)
    room = maximum(measuring.shape(x) - sizes, 0)  # Where there is none, the slice says so.
    draws = random.random_uniform(measuring.shape(sizes), None, int32, 0, int32.max, seed)
    return slicing.slice(x, draws % (room + 1), sizes)
