"""On edge values, every op that TensorFlow has gives its values and gradients."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.differential.cases import CASES, OURS_ALONE
from tests.differential.inputs import Inputs, assert_none, disagreement, inputs, working_dtype
from tests.differential.running import build, results

tensorflow = pytest.importorskip("tensorflow")
tf = tensorflow.compat.v1

SHARED = {name: case for name, case in CASES.items() if name not in OURS_ALONE}
# Of rows with an infinity, TensorFlow's kernels make something finite. Ours follow NumPy.
FINITE_THERE = {"softmax", "norm", "max_pool"}
# TensorFlow's own result has few right digits: it sums in order, or takes `exp(x) - 1`.
ROUGH_THERE = {"cumsum": (1000, 0), "nn.elu": (8, 1)}


@pytest.mark.parametrize(
    ("dtype", "size", "part"),
    [
        ("float32", "large", slice(None)),
        ("float64", "small", slice(None)),
        ("float16", "large", slice(0, None, 3)),
        ("bfloat16", "small", slice(1, None, 2)),
    ],
)
def test_values_and_gradients(dtype, size, part, monkeypatch):
    monkeypatch.setattr(tf.nn, "gelu", tensorflow.nn.gelu, raising=False)  # Newer than 1.x.
    cases = dict(list(SHARED.items())[part])
    if dtype == "float64":
        del cases["in_top_k"], cases["nn.gelu"]  # TensorFlow's take, or compute with, float32.
    # What TensorFlow does with NaN depends on the kernel, so that is left to the tests with NumPy.
    arrays = Inputs(*(np.where(a != a, a.dtype.type(1), a) for a in inputs(dtype, size)))
    ours = results(ts.session(), *build(ts, cases, arrays))
    with tf.Graph().as_default():
        wide = Inputs(*(array.astype(working_dtype(dtype)) for array in arrays))
        theirs = results(tf.Session(), *build(tf, cases, wide))
    # Twice the largest finite input overflows, so there the order of a gradient's factors decides.
    largest = wide.x[np.isfinite(wide.x)].max()
    at_the_limit = (abs(wide.x) == largest) | (abs(wide.y) == largest)
    found = {}
    for (name, key), expected in theirs.items():
        actual, (ulps, floor) = ours[name, key], cases[name].tolerance(key)
        ignored = expected != expected  # We have a value in some places where TensorFlow has none.
        if name in FINITE_THERE:
            ignored |= ~np.isfinite(actual)
        if key in ("x", "y"):
            ignored |= at_the_limit
        tolerance = ROUGH_THERE.get(name, (max(ulps, 4), floor))
        found[name, key] = disagreement(actual, expected, *tolerance, ignored)
    assert_none(found)
