"""Pairs of steps, for `Dataset.apply`."""

from collections.abc import Callable
from typing import Any

from tensorstream_jax._v1.data.dataset import AUTOTUNE, Dataset

__all__ = ["AUTOTUNE", "map_and_batch", "shuffle_and_repeat"]

Transformation = Callable[[Dataset], Dataset]


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    return lambda dataset: dataset.map(map_func).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)
