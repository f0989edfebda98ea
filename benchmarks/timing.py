"""Timing on a machine whose speed drifts: take turns, and compare only neighbouring samples."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def seconds_taken(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(samplers: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Draw one sample from each sampler per round."""
    samples: dict[str, list[T]] = {name: [] for name in samplers}
    order = list(samplers)
    for _ in range(rounds):
        for name in order:
            samples[name].append(samplers[name]())
        order.reverse()  # So that none always inherits the same neighbour's caches and threads.
    return samples


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """The median of the ratios within each round."""
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    """`function(*arguments)`, away from this process's caches and peak memory."""
    # Not "spawn": on Linux its children start with this process's peak as their own.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()
