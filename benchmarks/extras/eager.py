"""An eager element-wise op on a small tensor, against the same `jax.numpy` call."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

import tensorstream_jax as ts
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns

_CALLS_PER_SAMPLE = 500


def measure(quick: bool) -> Iterator[Row]:
    values = np.linspace(0, 1, 16, dtype=np.float32)
    array = jnp.asarray(values)
    with ts.eager.Context().as_default():
        x = ts.constant(values)
        for name, ours, theirs in [
            ("add(x, x)", partial(ts.add, x, x), partial(jnp.add, array, array)),
            ("add(x, 1.0)", partial(ts.add, x, 1.0), partial(jnp.add, array, 1.0)),
            ("x * x", lambda: x * x, lambda: array * array),
            ("2.0 * x", lambda: 2.0 * x, lambda: 2.0 * array),
            ("tanh(x)", partial(ts.tanh, x), partial(jnp.tanh, array)),
            ("relu(x)", partial(ts.nn.relu, x), partial(jnp.maximum, array, 0.0)),
        ]:
            samplers = {"ours": _sampler(ours), "jax": _sampler(theirs)}
            samples = take_turns(samplers, rounds=9 if quick else 61)
            ratio = paired_ratio(samples["ours"], samples["jax"])
            yield Row(f"eager {name}, time / jax.numpy's", ratio, at_most(2))


def _sampler(op: Callable[[], Any]) -> Callable[[], float]:
    def work() -> None:
        for _ in range(_CALLS_PER_SAMPLE):
            op()
        np.asarray(op())  # Waits for the device.

    work()
    return partial(seconds_taken, work)
