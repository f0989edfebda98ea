"""The larger models' steps against the machine's limit, and against the plain lowering's memory."""

import importlib
import math
import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.backends import OURS, is_installed
from benchmarks.models import MODELS, Model
from benchmarks.rows import Row, at_most
from benchmarks.timing import paired_ratio, seconds_taken, take_turns
from benchmarks.training import QUICK, THOROUGH, sampler
from benchmarks.worker import Bench, Worker

_SIDE = 1536
_LARGER = {name: model for name, model in MODELS.items() if model.serves}


def measure(quick: bool) -> Iterator[Row]:
    if not is_installed("jax"):
        return
    effort, rates = QUICK if quick else THOROUGH, []
    with Worker(OURS) as ours, Worker("jax") as plain:
        for name, model in _LARGER.items():
            ours.call(Bench.load, model)
            samplers = {
                "product": sampler(partial(plain.call, _time_products), effort, 2 * _SIDE**3),
                "step": sampler(
                    partial(ours.call, Bench.time_steps), effort, plain.call(_operations, model)
                ),
            }
            seconds = take_turns(samplers, effort.rounds)
            rates += seconds["product"]
            yield Row(f"{name}, rate of products / the machine's", paired_ratio(*seconds.values()))
    yield Row("the machine's rate on a large product, in GFLOP/s", 1e-9 / median(rates))
    for name, model in _LARGER.items():
        ratio = _memory(OURS, model) / _memory("jax", model)
        yield Row(f"{name}, a step's memory / JAX's", ratio, at_most(1.5))


def _time_products(_: Bench, calls: int) -> float:
    matrix = importlib.import_module("jax.numpy").ones((_SIDE, _SIDE), np.float32)
    return seconds_taken(lambda: [(matrix @ matrix).block_until_ready() for _ in range(calls)])


def _operations(_: Bench, model: Model) -> int:
    """The multiplications and additions in the products of one step, done the direct way."""
    backend, jax = map(importlib.import_module, ("benchmarks.backends.plain_jax", "jax"))
    inputs, labels = (array[0] for array in model.data())
    gradient = jax.grad(
        lambda weights: backend.cross_entropy(model, weights, inputs, labels, None)[0]
    )
    return sum(_products(jax.make_jaxpr(gradient)(model.initial_weights())))


def _products(jaxpr: Any) -> Iterator[int]:
    for step in jaxpr.eqns:
        yield from (
            count for p in step.params.values() if hasattr(p, "eqns") for count in _products(p)
        )
        shapes = [operand.aval.shape for operand in step.invars]
        if step.primitive.name == "dot_general":
            summed = math.prod(shapes[0][axis] for axis in step.params["dimension_numbers"][0][0])
            yield 2 * summed * step.outvars[0].aval.size
        elif step.primitive.name == "conv_general_dilated":
            features = shapes[1][step.params["dimension_numbers"].rhs_spec[0]]
            yield 2 * math.prod(shapes[1]) // features * step.outvars[0].aval.size


def _memory(backend: str, model: Model) -> int:
    """The bytes that XLA assigns to the arguments and intermediate values of a step."""
    with tempfile.TemporaryDirectory() as folder:
        dumping = mock.patch.dict(os.environ, XLA_FLAGS=f"--xla_dump_to={folder}")
        with dumping, Worker(backend) as worker:
            worker.call(Bench.load, model)
        reports = "".join(map(Path.read_text, Path(folder).glob("*memory-usage-report.txt")))
    return max(map(int, re.findall(r"Total bytes[ \w]*: (\d+)", reports)))
