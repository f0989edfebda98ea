"""Seeded chains of ops, which XLA would like to merge. Each op must round as if it ran alone."""

import itertools
import random

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import sampled
from tests.differential.cases import Case, softmax
from tests.differential.inputs import (
    DTYPES,
    assert_none,
    disagreement,
    flushed,
    inputs,
    working_dtype,
)
from tests.differential.running import build, compiled, op_by_op

# Ops with one right answer. Each takes a module, the value so far, a fed array, a fed scalar, and a
# function that makes a constant.
LINKS = {
    "a + y": lambda m, a, y, s, c: a + y,
    "a - y": lambda m, a, y, s, c: a - y,
    "a * y": lambda m, a, y, s, c: a * y,
    "a / y": lambda m, a, y, s, c: a / y,
    "y / a": lambda m, a, y, s, c: y / a,
    "a * s": lambda m, a, y, s, c: a * s,
    "a / s": lambda m, a, y, s, c: a / s,
    "a + 6e4": lambda m, a, y, s, c: a + c(6e4),
    "a - 6e4": lambda m, a, y, s, c: a - c(6e4),
    "a * 0.3": lambda m, a, y, s, c: a * c(0.3),
    "a * 0": lambda m, a, y, s, c: a * c(0),
    "a / 0.07": lambda m, a, y, s, c: a / c(0.07),
    "3 / a": lambda m, a, y, s, c: c(3) / a,
    "a - a": lambda m, a, y, s, c: a - a,
    "square": lambda m, a, y, s, c: m.square(a),
    "sqrt": lambda m, a, y, s, c: m.sqrt(a),
    "reciprocal": lambda m, a, y, s, c: m.reciprocal(a),
    "negative": lambda m, a, y, s, c: m.negative(a),
    "floor": lambda m, a, y, s, c: m.floor(a),
}
# Ops that may end a chain, here and in NumPy.
ENDS = {
    "identity": (ts.identity, lambda a: a),
    "log": (ts.log, np.log),
    "rsqrt": (ts.rsqrt, lambda a: 1 / np.sqrt(a)),
    "softmax": (
        lambda a: ts.nn.softmax(ts.stack([a, a], 1)),
        lambda a: softmax(np.stack([a, a], 1)),
    ),
}


def chain(names, end, dtype):
    def use(m, x, y, s):
        for name in names:
            x = LINKS[name](m, x, y, s, float)
        return ENDS[end][0](x)

    def reference(x, y, s):
        narrow, wide = x.dtype.type, working_dtype(dtype)
        for name in names:
            exact = LINKS[name](np, wide(x), wide(y), wide(s), lambda c: wide(narrow(c)))
            x = flushed(flushed(exact).astype(narrow))
        return ENDS[end][1](wide(x))

    return Case(use, reference, 0 if end == "identity" else 4)


def chains(dtype, count):
    choices = random.Random(f"{dtype} {count}")
    drawn = ((choices.choices(list(LINKS), k=4), choices.choice(list(ENDS))) for _ in range(count))
    return {", ".join([*names, end]): chain(names, end, dtype) for names, end in drawn}


def assert_numpys(cases, arrays, *ways):
    program = build(ts, cases, arrays, differentiate=False)
    with np.errstate(all="ignore"):
        expected = {k: case.reference(arrays.x, arrays.y, arrays.s) for k, case in cases.items()}
    for way in ways:
        found = way(*program)
        assert_none({k: disagreement(found[k, "value"], expected[k], cases[k].ulps) for k in cases})


@pytest.mark.parametrize("size", sampled(["small", "large"], 2))
@pytest.mark.parametrize("dtype", sampled(DTYPES, 4))
@pytest.mark.cpu_only("only the CPU's rounding is promised")
def test_random_chains(dtype, size):
    ways = (compiled, op_by_op) if size == "small" else (compiled,)
    cases = chains(dtype, 30 if size == "small" else 20)
    assert_numpys(cases, inputs(dtype, size), *ways)


@pytest.mark.slow
@pytest.mark.cpu_only("only the CPU's rounding is promised")
def test_every_pair():
    pairs = itertools.product(LINKS, repeat=2)
    cases = {", ".join(pair): chain(pair, "identity", "float32") for pair in pairs}
    assert_numpys(cases, inputs("float32", "small"), compiled)


@pytest.mark.slow
@pytest.mark.cpu_only("only the CPU's rounding is promised")
def test_gradients_are_those_op_by_op():
    arrays = inputs("float32", "small")
    program = build(ts, chains("float32", 8), arrays)
    fused, stepwise = compiled(*program), op_by_op(*program)
    # The factors of a gradient may be regrouped, so that others overflow.
    ordinary = np.all([(abs(v) > 1e-3) & (abs(v) < 1e3) for v in (arrays.x, arrays.y)], 0)
    assert_none(
        {
            key: disagreement(value, stepwise[key], 1000, 1, ~ordinary)
            for key, value in fused.items()
            if key[1] in ("x", "y")
        }
    )
