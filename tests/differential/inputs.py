"""Seeded edge values, and comparing what becomes of them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

import tensorstream_jax as ts

DTYPES = ("float32", "float16", "bfloat16", "float64")
ROWS = 16
# The length of a row. XLA hands 4,096 elements and more to other kernels.
SIZES = {"small": 6, "large": 4200, "empty": 0}


class Inputs(NamedTuple):
    """Arrays, or the tensors that they are fed to."""

    x: Any  # With `y`, every pair of edge values, and then ordinary numbers.
    y: Any
    r: Any  # Rows of ordinary numbers, each with its own kind of edge.
    p: Any  # Rows like those, of zeros and positive numbers that sum to 1.
    s: Any  # The scalar 41, whose reciprocal is rounded down.


def numpy_dtype(dtype):
    return ts.Types(dtype).as_numpy_dtype


def working_dtype(dtype):
    return np.float64 if dtype == "float64" else np.float32


def inputs(dtype, size):
    random, limits = np.random.default_rng(0), jnp.finfo(numpy_dtype(dtype))
    huge, tiny, length = 0.6 * float(limits.max), 3 * float(limits.tiny), SIZES[size]
    positive = [0, 1, 0.1, 0.5, 2, 3, 41, 82, 100, huge, tiny, 2 * huge**0.5, tiny**0.5 / 4, np.inf]
    edges = np.array([np.nan, *positive, *np.negative(positive)])
    pairs = np.reshape(np.meshgrid(edges, edges), (2, -1))
    x, y = np.hstack([pairs, random.normal(0, 3, (2, length * ROWS))]) if length else pairs[:, :0]
    r = random.integers(1, 17, (ROWS, length)) / 8
    p = random.integers(0, 2, r.shape) * 1.0
    if length:
        r[:7] = np.array([np.nan, -np.inf, 0, 41, -huge / length / 2, tiny**0.5 * 8, 2])[:, None]
        r[6, 0] = p[:, 0] = 0
        r[7:13, 0] = np.nan, np.inf, -np.inf, 0, huge**0.5 / 2, -41
        r[13, -1], r[14, length // 2] = -np.nan, np.inf
        p[:, 1] = 1
        p /= p.sum(1, keepdims=True)
    return Inputs(*(np.asarray(value).astype(numpy_dtype(dtype)) for value in (x, y, r, p, 41)))


def flushed(x):
    """`x` with its denormals as zeros, as XLA has them. Those of float16 are normal in float32."""
    if x.dtype == np.float16:
        return x
    return np.where(abs(x) < jnp.finfo(x.dtype).tiny, x * x.dtype.type(0), x)


def disagreement(actual, expected, ulps, floor=0.0, ignored=False):
    """Where two arrays differ by over `ulps` roundings, in words; None if nowhere.

    A number smaller than `floor` is allowed the error of one of that size.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, not {expected.shape}"
    if jnp.issubdtype(actual.dtype, jnp.floating):
        limits = jnp.finfo(actual.dtype)
        # Half precision is computed in float32, and rounded once or twice.
        error = float(limits.eps) * (min(ulps, 4) if limits.bits == 16 else ulps)
        with np.errstate(all="ignore"):
            expected = expected.astype(actual.dtype)
            is_flushed = flushed(expected) == 0
            expected, actual = np.float64(expected), np.float64(actual)
        slack = error * floor + float(limits.tiny) * bool(ulps)
        agree = np.isclose(actual, expected, error, slack, equal_nan=True)
        agree |= (actual == 0) & is_flushed
    else:
        agree = actual == expected
    wrong = np.argwhere(~(agree | ignored))
    if not len(wrong):
        return None
    shown = (f"{actual[*at]}, not {expected[*at]}, at {at.tolist()}" for at in wrong[:3])
    return f"{len(wrong)} times: {'; '.join(shown)}"


def assert_none(disagreements):
    """Report all of them at once, since the program that gave them is slow to compile."""
    found = [f"{key}: {text}" for key, text in disagreements.items() if text]
    assert disagreements
    assert not found, "\n".join(found)
