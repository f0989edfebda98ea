"""Random tensors. They have TensorFlow's distributions, but not its numbers for a seed."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._ops import random
from tensorstream_jax._v1.core.calls import op
from tensorstream_jax._v1.core.dtypes import as_dtype, float32

__all__ = ["multinomial", "random_normal", "random_shuffle", "random_uniform", "truncated_normal"]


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


@op("random_uniform")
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
    return random.random_uniform(shape, None, dtype, minval, maxval, seed)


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
